"""The generated belt that generated pieces lie on, and the generated camera above it."""

import cv2
import numpy as np

from engines.arrays import Array, Floats, Image
from engines.data.noise import Rng, smooth_noise

BELT_BGR = (176, 186, 168)
_NOISE_LEVELS = 1.3


def belt(shape: tuple[int, int], rng: Rng) -> Floats:
    """(rows, columns, 3) levels of a pale, slightly worn belt."""
    wear = 1 + 0.008 * smooth_noise(rng, shape, 90, 12)
    return np.asarray(wear[..., None] * np.array(BELT_BGR, np.float32), np.float32)


def laid_on(scene: Floats, piece: Array, cover: Array) -> None:
    """Lays levels over the scene, as far as `cover`, 0 to 1, says."""
    scene += (piece - scene) * cover[..., None]


def photographed(scene: Floats, rng: Rng) -> Image:
    scene += _NOISE_LEVELS * rng.standard_normal((*scene.shape[:2], 1), np.float32)
    return np.asarray(cv2.convertScaleAbs(np.maximum(scene, 0, out=scene)), np.uint8)


def empty_belt(seed: int, width_px: int, height_px: int) -> Image:
    rng = np.random.default_rng(seed)
    return photographed(belt((height_px, width_px), rng), rng)
