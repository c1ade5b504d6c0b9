"""Evens out the light, so that the screener sees the same cloth whatever the lamps and the lens do."""

import math
from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np

from engines.arrays import Array, Floats, Image
from engines.vision.medians import MAD_TO_SPREAD, middle_value

# What good cloth is in an evened picture, and what stands in for all that is not cloth.
GOOD_LEVEL = 128
QUARTER = 4
LIGHT_CELL_PX = 32
_ROWS_TOGETHER = 4
# What rounding to 8 bits leaves on perfectly even cloth.
_LEAST_GRAIN = 0.003


@dataclass(frozen=True)
class Light:
    """Grids of 32 px cells over the cloth."""

    # The grey level that good cloth has there.
    level: Floats
    # The log of the cloth's brightness over what smooth lighting explains. Broad flaws show here.
    unexplained: Floats
    grain: float

    @property
    def mean_level(self) -> float:
        return float(self.level.sum()) / self.level.size


def halved(picture: Array) -> Array:
    """OpenCV is many times as fast at exactly half as at any other scale."""
    rows, columns = len(picture) // 2, picture.shape[1] // 2
    return cv2.resize(picture[: 2 * rows, : 2 * columns], (columns, rows), interpolation=cv2.INTER_AREA)


def quartered(picture: Array) -> Floats:
    """A quarter of the size each way, smoothed enough that a fine weave leaves no pattern."""
    return np.asarray(cv2.pyrDown(halved(picture).astype(np.float32)), np.float32)


def _grain(quarter: Array) -> float:
    # An odd stride meets every column, and a few thousand samples fix a median.
    sample = np.s_[:: quarter.size // 4000 * 2 + 1]
    around = cv2.blur(quarter, (9, 9)).ravel()[sample] + 1e-3
    return max(_LEAST_GRAIN, MAD_TO_SPREAD * middle_value(np.abs(quarter.ravel()[sample] / around - 1)))


def grain_of(cloth: Array) -> float:
    """The spread of unevenness 8 to 36 px across, as a share of the brightness. Flaws barely move it."""
    return _grain(quartered(cloth))


@lru_cache(maxsize=64)
def _parabolas(length: int) -> Floats:
    """(length, 3 at most): orthonormal columns, of which every parabola is a sum."""
    powers = np.vander(np.linspace(-1, 1, length), min(3, 1 + length // 4))
    return np.asarray(np.linalg.qr(powers).Q, np.float32)


def smooth_part(grid: Array) -> Floats:
    """The best fit to `grid` that is a parabola along every row and column, as lamps and lenses give."""
    down, across = map(_parabolas, grid.shape)
    return np.asarray(down @ (down.T @ grid @ across) @ across.T, np.float32)


def measure_light(quarter: Floats) -> Light:
    """From the quartered picture of cloth alone."""
    rows, columns = (max(1, round(size * QUARTER / LIGHT_CELL_PX)) for size in quarter.shape)
    side = LIGHT_CELL_PX // QUARTER
    whole_cells = cv2.resize(quarter, (columns * side, rows * side))
    cells = np.log(cv2.resize(whole_cells, (columns, rows), interpolation=cv2.INTER_AREA) + 1)
    rough = smooth_part(cells)
    # A second fit, with flaws clipped, keeps a dark stain from bending the first.
    lighting = smooth_part(np.minimum(np.maximum(cells, rough - 0.06), rough + 0.06))
    unexplained = np.asarray(cells - lighting, np.float32)
    folds = cv2.GaussianBlur(cv2.medianBlur(unexplained, 5), (0, 0), 1.5)
    level = np.maximum(np.exp(lighting + folds) - 1, 1).astype(np.float32)
    return Light(level, unexplained, _grain(quarter))


def to_levels(values: Array) -> Image:
    """Rounded, and clipped to 0 to 255."""
    return np.asarray(cv2.convertScaleAbs(np.maximum(values, 0)), np.uint8)


def evened(grey: Image, light: Light, contrast: float, column_gains: Floats | None = None) -> Image:
    """Good cloth becomes GOOD_LEVEL, and black `contrast` less, which is at most that."""
    rows, columns = grey.shape
    # Light changes slowly enough for a few rows to share their gains, and so no whole frame is in floats.
    gains: Array = cv2.resize(contrast / light.level, (columns, math.ceil(rows / _ROWS_TOGETHER)))
    if column_gains is not None:
        gains *= column_gains
    picture, products = np.empty((rows, columns), np.uint8), np.empty_like(gains)
    for first in range(_ROWS_TOGETHER):
        given = grey[first::_ROWS_TOGETHER]
        part = products[: len(given)]
        part[:] = given
        part *= gains[: len(given)]
        cv2.convertScaleAbs(part, picture[first::_ROWS_TOGETHER], beta=GOOD_LEVEL - contrast)
    return picture
