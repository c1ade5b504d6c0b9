"""A missing end or pick can be too faint to call at any one place. It is given away by never stopping."""

import cv2
import numpy as np

from engines.arrays import Floats

LEAST_LENGTH_CELLS = 25
_ALONG = np.ones((LEAST_LENGTH_CELLS, 1), np.uint8)
# A line may stray by a cell to either side.
_ACROSS = np.ones((1, 3), np.uint8)


def _lasting(scores: Floats) -> Floats:
    """The level that each column of scores keeps up for 200 px."""
    widened = cv2.blur(cv2.dilate(scores, _ACROSS), (1, 5))
    return np.asarray(
        cv2.morphologyEx(widened, cv2.MORPH_OPEN, _ALONG, borderType=cv2.BORDER_REFLECT), np.float32
    )


def with_lines(raw: Floats, line_outputs: tuple[int, ...], body: slice) -> Floats:
    """Adds two outputs to (outputs, rows, columns): what lasts along the roll, and what lasts across it.

    Only the columns in `body` count, since a selvedge is made of lasting lines.
    """
    if not line_outputs:
        return raw
    scores = raw[list(line_outputs), :, body].max(0)
    lines = np.full((2, *raw.shape[1:]), scores.min(), np.float32)
    lines[:, :, body] = _lasting(scores), _lasting(np.ascontiguousarray(scores.T)).T
    return np.concatenate([raw, lines])
