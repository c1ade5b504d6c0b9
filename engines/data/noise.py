"""Random fields and draws that the generator is built from."""

import math

import cv2
import numpy as np

from engines.arrays import Array, Floats

Rng = np.random.Generator


def log_uniform(rng: Rng, low: float, high: float) -> float:
    return math.exp(rng.uniform(math.log(low), math.log(high)))


def sign(rng: Rng, chance_of_plus: float = 0.5) -> int:
    return 1 if rng.random() < chance_of_plus else -1


def blurred(picture: Array, sigma_px: float, sigma_across_px: float | None = None) -> Floats:
    across_px = sigma_across_px or sigma_px
    return np.asarray(cv2.GaussianBlur(picture, (0, 0), sigmaX=across_px, sigmaY=sigma_px), np.float32)


def standardised(field: Array) -> Floats:
    return np.asarray((field - field.mean()) / (field.std() + 1e-6), np.float32)


def smooth_noise(rng: Rng, shape: tuple[int, ...], along_px: float, across_px: float | None = None) -> Floats:
    """Noise of about unit spread whose features are this many pixels long and wide."""
    rows, columns = shape
    along_px, across_px = max(along_px, 1), max(across_px or along_px, 1)
    knots = rng.standard_normal((int(rows / along_px) + 3, int(columns / across_px) + 3), np.float32)
    size = (round(knots.shape[1] * across_px), round(knots.shape[0] * along_px))
    field = cv2.resize(knots, size, interpolation=cv2.INTER_CUBIC)
    top, left = int(along_px * rng.uniform(0.5, 1.5)), int(across_px * rng.uniform(0.5, 1.5))
    return np.asarray(field[top : top + rows, left : left + columns], np.float32)
