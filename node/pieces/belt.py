"""Tells what lies on a belt from the belt itself, in a small copy of each picture."""

import cv2
import numpy as np

from engines.arrays import Array, Floats, Image
from engines.vision.images import ImageError

# Of the small copy. At this size a belt's grain and a camera's noise are averaged away.
LONGEST_SIDE_PX = 192
# What differs from the belt by less than this, in any colour, is belt. So is what its own grain explains.
LEAST_DIFFERENCE_LEVELS = 12.0
GRAINS = 5.0
_FITS = 4
# The share of a change in the light that each picture takes over.
_DRIFT = 0.02
_SPECK, _GAP = np.ones((2, 2), np.uint8), np.ones((5, 5), np.uint8)


class Belt:
    """Most of the first picture's border must be belt. It may hold pieces, and parts of the machine."""

    def __init__(self, first: Image) -> None:
        self._shape = first.shape
        self._shrink = max(1, round(max(first.shape[:2]) / LONGEST_SIDE_PX))
        small = self._small(first)
        self._look, self._tolerance = _bare_look(small)
        _, parts = cv2.connectedComponents((differs := self._differs(small)).view(np.uint8))
        # Rails and guides: what reaches the border at first, for as long as no belt has shown there.
        self._fixed = differs & np.isin(parts, _border_of(parts))

    @property
    def rim(self) -> Array:
        """Where a piece may go on out of sight."""
        rim = np.asarray(cv2.dilate(self._fixed.view(np.uint8), _GAP), bool)
        rim[:2] = rim[-2:] = rim[:, :2] = rim[:, -2:] = True
        return rim

    def covered(self, image: Image) -> Array:
        """Which of the small copy's pixels are not belt, as uint8. Give it each picture in turn."""
        if image.shape != self._shape:
            raise ImageError("it is of another size or colour than the first")
        differs = self._differs(small := self._small(image))
        self._fixed &= differs
        bare = ~np.asarray(cv2.dilate(differs.view(np.uint8), _GAP), bool)
        self._look[bare] += _DRIFT * (small[bare] - self._look[bare])
        closed = cv2.morphologyEx((differs & ~self._fixed).view(np.uint8), cv2.MORPH_CLOSE, _GAP)
        return np.asarray(closed * (cv2.dilate(cv2.erode(closed, _SPECK), _GAP) > 0), np.uint8)

    def _small(self, image: Image) -> Floats:
        size = max(1, image.shape[1] // self._shrink), max(1, image.shape[0] // self._shrink)
        return np.atleast_3d(cv2.resize(image, size, interpolation=cv2.INTER_AREA)).astype(np.float32)

    def _differs(self, small: Floats) -> Array:
        return np.asarray(np.abs(small - self._look).max(axis=2) > self._tolerance)


def _border_of(picture: Array) -> Array:
    return np.concatenate([picture[0], picture[-1], picture[:, 0], picture[:, -1]])


def _bare_look(small: Floats) -> tuple[Floats, float]:
    """The belt as if bare, and its tolerance: a smooth surface, grown inwards from the border's colour."""
    rows, columns, colours = small.shape
    y, x = (each.ravel() for each in np.mgrid[-1 : 1 : rows * 1j, -1 : 1 : columns * 1j])
    terms = np.stack([np.ones_like(x), x, y, x * x, y * y], axis=1)
    pixels = small.reshape(-1, colours)
    look = np.median(_border_of(small), axis=0)
    for _ in range(_FITS):
        apart = np.abs(pixels - look).max(axis=1)
        grain = float(np.median(_border_of(apart.reshape(rows, columns))))
        is_belt = apart <= max(LEAST_DIFFERENCE_LEVELS, 2 * grain)
        look = terms @ np.linalg.lstsq(terms[is_belt], pixels[is_belt], rcond=None)[0]
    return look.reshape(small.shape).astype(np.float32), max(LEAST_DIFFERENCE_LEVELS, GRAINS * grain)
