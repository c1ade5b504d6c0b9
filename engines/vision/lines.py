"""A missing end or pick can be too faint to call at any one place. It is given away by never stopping."""

from functools import reduce

import cv2
import numpy as np

from engines.arrays import Array, Floats

LEAST_LENGTH_CELLS = 25
_ALONG = np.ones((LEAST_LENGTH_CELLS, 1), np.uint8)
# A line may stray by a cell to either side.
_ACROSS = np.ones((1, 3), np.uint8)
_MEAN_OF_FIVE = np.full((5, 1), 1 / 5, np.float32)


def _lasting(scores: Array) -> Array:
    """The level that each column of scores keeps up for 200 px."""
    widened = cv2.filter2D(cv2.dilate(scores, _ACROSS), -1, _MEAN_OF_FIVE)
    return cv2.morphologyEx(widened, cv2.MORPH_OPEN, _ALONG, borderType=cv2.BORDER_REFLECT)


def with_lines(raw: Floats, line_outputs: tuple[int, ...], body: slice) -> Floats:
    """Adds two outputs to (outputs, rows, columns): what lasts along the roll, and what lasts across it.

    Only the columns in `body` count, since a selvedge is made of lasting lines.
    """
    if not line_outputs:
        return raw
    scores = reduce(np.maximum, (raw[output, :, body] for output in line_outputs))
    both = np.empty((len(raw) + 2, *raw.shape[1:]), np.float32)
    both[:-2], both[-2:] = raw, scores.min()
    both[-2, :, body] = _lasting(scores)
    both[-1, :, body] = cv2.transpose(_lasting(cv2.transpose(scores)))
    return both
