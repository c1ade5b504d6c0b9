"""Generated leather with known flaws: close-ups of it, and whole hides on a belt."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from engines.arrays import Array, Floats, Image
from engines.data.belt import belt, laid_on, photographed
from engines.data.leather_flaws import CLASSES, REACH_PX, paint_flaw
from engines.data.noise import Rng, blurred, log_uniform, smooth_noise, standardised

__all__ = [
    "CLASSES",
    "MM_PER_PX",
    "Finish",
    "generated_hide",
    "hide_shape",
    "leather_swatch",
    "random_finish",
]

MM_PER_PX = 0.5
# A skin's neck, four legs and tail: the direction of each in turns, its length and its breadth.
_LIMBS = (
    (0.0, 0.22, 0.04),
    (0.125, 0.5, 0.026),
    (0.385, 0.52, 0.03),
    (0.5, 0.12, 0.016),
    (0.615, 0.52, 0.03),
    (0.875, 0.5, 0.026),
)
_OUTLINE_CORNERS = 720


@dataclass(frozen=True)
class Finish:
    """One article of leather."""

    bgr: tuple[float, float, float] = (58, 86, 138)
    # The size of a pebble of its grain, and how much the pebbles vary the brightness.
    pebble_px: float = 9.0
    relief: float = 0.06


TAN = Finish()


def random_finish(rng: Rng) -> Finish:
    """Half are some shade of brown, as half of all leather is."""
    tint = np.sort(rng.uniform(0.35, 1, 3)) if rng.random() < 0.5 else rng.uniform(0.45, 1, 3)
    blue, green, red = (tint / tint.max() * rng.uniform(70, 210)).tolist()
    return Finish((blue, green, red), log_uniform(rng, 5, 22), log_uniform(rng, 0.03, 0.1))


def _grain(finish: Finish, shape: tuple[int, int], rng: Rng) -> Floats:
    """Brightness around 1: pebbles parted by creases, lit from the top left."""
    is_bare = rng.random(shape, np.float32) > finish.pebble_px**-2
    slope = np.minimum(cv2.distanceTransform(is_bare.view(np.uint8), cv2.DIST_L2, 5), finish.pebble_px)
    # Where two pebbles meet, the distance from their middles has a ridge.
    creases = standardised(np.minimum(cv2.Laplacian(blurred(slope, 0.9), -1), 0))
    lit = standardised(cv2.filter2D(blurred(creases, 1.0), -1, np.diag(np.array([-1, 0, 1], np.float32))))
    pores, mottle = smooth_noise(rng, shape, 1.6), smooth_noise(rng, shape, 70)
    return np.asarray(1 + finish.relief * (0.6 * creases + 0.65 * lit + 0.4 * pores) + 0.008 * mottle)


def _leather(finish: Finish, shape: tuple[int, int], rng: Rng) -> Floats:
    return np.asarray(_grain(finish, shape, rng)[..., None] * np.array(finish.bgr, np.float32), np.float32)


def _plant(scene: Floats, room: Array, count: int, rng: Rng) -> Image:
    """Paints flaws, apart from each other while `room` lasts, and returns the mask of their classes."""
    mask, free = np.zeros(room.shape, np.uint8), room.copy()
    for index in (rng.integers(len(CLASSES)) + np.arange(count)) % len(CLASSES):
        places = np.argwhere((free if free[::8, ::8].any() else room)[::8, ::8])
        row, column = (8 * rng.choice(places)).tolist()
        paint_flaw(scene, mask, CLASSES[index], (column, row), rng)
        cv2.circle(free, (column, row), 2 * REACH_PX, [0], -1)
    return mask


def leather_swatch(
    seed: int, side_px: int = 256, flaws: int = 0, finish: Finish = TAN
) -> tuple[Image, Image]:
    """A BGR picture that is all leather, and its mask, in which `CLASSES[i]` is i + 1."""
    rng = np.random.default_rng([seed, 0])
    scene = _leather(finish, (side_px, side_px), rng)
    mask = _plant(scene, np.pad(np.ones((side_px - 48,) * 2, np.uint8), 24), flaws, rng)
    return photographed(scene, rng), mask


def hide_shape(seed: int, width_px: int = 1600, height_px: int = 1200) -> Image:
    """1 where `generated_hide` has leather, and 0 where it has belt."""
    rng = np.random.default_rng([seed, 1])
    turns = np.arange(_OUTLINE_CORNERS) / _OUTLINE_CORNERS
    radius = np.ones(_OUTLINE_CORNERS)
    for direction, length, breadth in _LIMBS:
        away = (turns - direction - rng.normal(0, 0.006) + 0.5) % 1 - 0.5
        radius += length * rng.uniform(0.8, 1.15) * np.exp(-(np.abs(away / breadth) ** 2.6))
    for waves in range(2, 60):
        radius += rng.normal(0, 0.05 / waves) * np.cos(2 * math.pi * (waves * turns + rng.random()))
    corners = radius[:, None] * np.column_stack([np.cos(2 * math.pi * turns), np.sin(2 * math.pi * turns)])
    share = rng.uniform(0.84, 0.92)
    corners = (corners - corners.min(0)) / np.ptp(corners, axis=0) * share + (1 - share) / 2
    shape = np.zeros((height_px, width_px), np.uint8)
    cv2.fillPoly(shape, [np.rint(corners * (width_px, height_px)).astype(np.int32)], [1])
    return shape


def generated_hide(
    seed: int, width_px: int = 1600, height_px: int = 1200, flaws: int = 6, finish: Finish = TAN
) -> tuple[Image, Image]:
    """A BGR picture of a whole skin on the belt, under uneven light, and its mask as a swatch has one."""
    rng = np.random.default_rng([seed, 2])
    shape = hide_shape(seed, width_px, height_px)
    leather = _leather(finish, (height_px, width_px), rng)
    inset_px = min(REACH_PX // 2, width_px // 8, height_px // 8)
    mask = _plant(leather, cv2.erode(shape, np.ones((2 * inset_px,) * 2, np.uint8)), flaws, rng) * shape
    scene = belt((height_px, width_px), rng)
    laid_on(scene, leather, blurred(shape.astype(np.float32), 0.7))
    down, across = (np.linspace(-1, 1, size, dtype=np.float32) for size in shape.shape)
    scene *= (rng.uniform(0.97, 1.1) - 0.07 * down[:, None] ** 2 - 0.1 * across**2)[..., None]
    return photographed(scene, rng), mask
