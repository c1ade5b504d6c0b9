"""Lifts dismissed marks off their photos, and lays them on other cloth.

A few dozen photos show a mark only on its own patch of cloth, and never beside a flaw or another mark.
"""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from engines.arrays import Array, Floats
from engines.data.noise import Rng, blurred, log_uniform, sign
from engines.models.screener.examples import CROP_PX

# A mark's pixels depart from the cloth by this many times the cloth's own spread.
_STANDS_OUT = 4.0
_MARKS_IN_A_CROP = 1.5
_CROSSING_SHARE = 0.6
_MOST_STACKED = 1.3
_GAIN = 1.2


class Mark(NamedTuple):
    """How much of each pixel it covers, and the reflectance that it adds there."""

    cover: Floats
    departure: Floats


def lifted(cloth: Floats, box: Array) -> Mark | None:
    """All that stands out and reaches into the pixels of `box`. None for a mark of texture alone."""
    departures = np.abs(blurred(cloth - 1, 1.0))
    stands_out = departures > _STANDS_OUT * 1.48 * np.median(departures)
    _, labels = cv2.connectedComponents(cv2.dilate(stands_out.view(np.uint8), np.ones((5, 5), np.uint8)))
    own = np.isin(labels, labels[box & stands_out])
    if not own.any():
        return None
    cover = blurred(own.astype(np.float32), 0.8)
    x, y, width, height = cv2.boundingRect((cover > 0.01).view(np.uint8))
    around = np.s_[y : y + height, x : x + width]
    return Mark(cover[around], cover[around] * (cloth[around] - 1))


def scattered(marks: Sequence[Mark], rng: Rng) -> Mark:
    """A few of them over one crop, each a little changed, and some across each other."""
    laid = [Mark(*np.zeros((2, CROP_PX, CROP_PX), np.float32))]
    centre_px = rng.uniform(0, CROP_PX, 2)
    for _ in range(rng.poisson(_MARKS_IN_A_CROP) if marks else 0):
        mark = marks[int(rng.integers(len(marks)))]
        size_px = np.array(mark.cover.shape[::-1])
        if rng.random() < _CROSSING_SHARE:
            centre_px = centre_px + rng.uniform(-1, 1, 2) * size_px * rng.uniform(0.3, 1.5)
        else:
            centre_px = rng.uniform(0.08, 0.92, 2) * CROP_PX
        # A sliver at the crop's edge could be anything.
        centre_px = centre_px.clip(0.05 * CROP_PX, 0.95 * CROP_PX)
        turn = cv2.getRotationMatrix2D((0, 0), rng.normal(0, 8), log_uniform(rng, 0.88, 1.14))[:, :2]
        turn = turn * np.array([sign(rng) * log_uniform(rng, 0.9, 1.1) for _ in range(2)])
        move = np.column_stack([turn, centre_px - turn @ size_px / 2])
        cover, departure = (
            cv2.warpAffine(each, move, (CROP_PX, CROP_PX), flags=cv2.INTER_CUBIC) for each in mark
        )
        laid.append(Mark(cover.clip(0, 1), departure * log_uniform(rng, 1 / _GAIN, _GAIN)))
    covers, departures = (np.stack(part) for part in zip(*laid, strict=True))
    # Nobody dismissed a mark of twice the strength.
    least, most = _MOST_STACKED * departures.min(), _MOST_STACKED * departures.max()
    return Mark(covers.max(0), departures.sum(0).clip(least, most))
