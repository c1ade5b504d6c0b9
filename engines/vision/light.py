"""Evens out the light, so that the screener sees the same cloth whatever the lamps and the lens do."""

import math
from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np

from engines.arrays import Array, Floats

QUARTER = 4
LIGHT_CELL_PX = 32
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


def quartered(picture: Array) -> Floats:
    """A quarter of the size each way, smoothed enough that a fine weave leaves no pattern."""
    return np.asarray(cv2.pyrDown(cv2.pyrDown(picture).astype(np.float32)), np.float32)


def _grain(evened_quarter: Array) -> float:
    departures = np.abs(evened_quarter - cv2.blur(evened_quarter, (9, 9))).ravel()
    # An odd stride meets every column, and a few thousand samples fix a median.
    sample = departures[:: departures.size // 4000 * 2 + 1]
    return max(_LEAST_GRAIN, 1.48 * float(np.partition(sample, len(sample) // 2)[len(sample) // 2]))


def grain_of(cloth: Array) -> float:
    """The spread of unevenness 8 to 36 px across, in cloth whose mean is 1. Flaws barely move it."""
    return _grain(quartered(cloth))


@lru_cache(maxsize=64)
def _parabola_fitter(length: int) -> Floats:
    powers = np.vander(np.linspace(-1, 1, length), min(3, 1 + length // 4))
    return np.asarray(powers @ np.linalg.pinv(powers), np.float32)


def smooth_part(grid: Array) -> Floats:
    """The best fit to `grid` that is a parabola along every row and column, as lamps and lenses give."""
    return np.asarray(_parabola_fitter(grid.shape[0]) @ grid @ _parabola_fitter(grid.shape[1]), np.float32)


def measure_light(quarter: Floats) -> Light:
    """From the quartered picture of cloth alone."""
    rows, columns = (max(1, round(size * QUARTER / LIGHT_CELL_PX)) for size in quarter.shape)
    side = LIGHT_CELL_PX // QUARTER
    whole_cells = cv2.resize(quarter, (columns * side, rows * side))
    cells = np.log(cv2.resize(whole_cells, (columns, rows), interpolation=cv2.INTER_AREA) + 1)
    rough = smooth_part(cells)
    # A second fit, with flaws clipped, keeps a dark stain from bending the first.
    lighting = smooth_part(np.clip(cells, rough - 0.06, rough + 0.06))
    unexplained = np.asarray(cells - lighting, np.float32)
    folds = cv2.GaussianBlur(cv2.medianBlur(unexplained, 5), (0, 0), 1.5)
    level = np.maximum(np.exp(lighting + folds) - 1, 1).astype(np.float32)
    return Light(level, unexplained, _grain(quarter / cv2.resize(level, quarter.shape[::-1])))


def evened(grey: Array, light: Light, grain: float) -> Floats:
    """Each pixel's departure from good cloth, in grains."""
    rows, columns = grey.shape
    # Light changes slowly enough for a few rows to share their gains.
    together = math.gcd(rows, QUARTER)
    gains = cv2.resize(1 / (light.level * grain), (columns, rows // together))
    picture = grey.astype(np.float32, order="C")
    groups = picture.reshape(-1, together, columns)
    groups *= gains[:, None]
    picture -= 1 / grain
    return picture
