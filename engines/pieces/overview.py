"""A whole picture made small enough to reason about at once, and the way back to its pixels."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from engines.arrays import Array, Floats, Image
from engines.vision.detail import detail_of
from engines.vision.light import halved
from protocol.geometry import PixelBox

_LONGEST_CELLS = 1024
# Keeps noise in the dark from looking like colour.
DARK_LEVELS = 16
_SAMPLES = 2500
_FITS = 3
# A sample this many times as far from a fit as the usual one has no say in the next.
_OUTLIER = 3.0


@dataclass(frozen=True)
class Overview:
    """Grids of square cells, `step_px` a side."""

    whole: PixelBox
    step_px: int
    # (rows, columns, 1 or 3) mean levels.
    levels: Floats
    # See `engines.vision.detail`.
    detail: Floats

    @property
    def shape(self) -> tuple[int, ...]:
        return self.levels.shape[:2]

    @cached_property
    def logs(self) -> Floats:
        """Light adds to these, where it multiplies the levels. The grain is smoothed away."""
        return np.asarray(np.log(self.smoothed(self.levels, 3) + DARK_LEVELS), np.float32)

    def smoothed(self, grid: Array, sigma_px: float) -> Floats:
        return np.asarray(cv2.GaussianBlur(grid, (0, 0), sigma_px / self.step_px), np.float32).reshape(
            grid.shape
        )

    def depth_px(self, cells: Array) -> Floats:
        """How far each of these cells is from the nearest other one. The picture's sides do not count."""
        depth = cv2.distanceTransform(cells.astype(np.uint8), cv2.DIST_L2, 3)
        return np.asarray(np.minimum(depth, sum(self.shape)) * self.step_px, np.float32)

    def enlarged(self, grid: Array, box: PixelBox) -> Array:
        """A grid's values at each pixel of `box`."""
        x, y = ((edge + 0.5) / self.step_px - 0.5 for edge in box[:2])
        to_grid = np.array([[1 / self.step_px, 0, x], [0, 1 / self.step_px, y]])
        flags, size = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, (box.width, box.height)
        return cv2.warpAffine(grid, to_grid, size, flags=flags, borderMode=cv2.BORDER_REPLICATE)

    def sampled(self, cells: Array) -> tuple[Array, Array]:
        """The rows and columns of an even spread of these cells."""
        stride = max(1, round((np.count_nonzero(cells) / _SAMPLES) ** 0.5))
        rows, columns = np.nonzero(cells[::stride, ::stride])
        return rows * stride, columns * stride

    def terms(self, rows: Array, columns: Array) -> Floats:
        """(..., 6): what a smooth light is a sum of, at these cells. The first is constant."""
        y, x = np.broadcast_arrays(
            *(
                (2 * at / size - 1).astype(np.float32)
                for at, size in zip((rows, columns), self.shape, strict=True)
            )
        )
        return np.stack([np.ones_like(x), x, y, x * x, x * y, y * y], axis=-1)

    def surface(self, weights: Array) -> Floats:
        """(rows, columns, channels): the sum of `terms` with these weights, at every cell."""
        return np.asarray(self.terms(*np.indices(self.shape, sparse=True)) @ weights, np.float32)


def fitted(terms: Array, values: Array, misses: Array) -> tuple[Floats, float]:
    """The weights of terms that best give most of the values, and the usual miss. `misses` are a guess's."""
    for _ in range(_FITS):
        kept = misses <= _OUTLIER * np.median(misses)
        some = terms[kept].astype(float)
        weights = np.linalg.lstsq(some.T @ some, some.T @ values[kept], rcond=1e-8)[0]
        misses = np.linalg.norm(values - terms @ weights, axis=1)
    return np.asarray(weights, np.float32), float(np.median(misses))


def overview_of(image: Image) -> Overview:
    small, step_px = halved(image), 2
    while max(small.shape[:2]) > _LONGEST_CELLS and min(small.shape[:2]) >= 64:
        small, step_px = halved(small), 2 * step_px
    detail = np.asarray(cv2.resize(detail_of(image), small.shape[1::-1]), np.float32)
    whole = PixelBox(0, 0, image.shape[1], image.shape[0])
    return Overview(whole, step_px, np.atleast_3d(small).astype(np.float32), detail)
