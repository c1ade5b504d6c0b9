"""Fits how rarely good cloth scores high, so that a threshold can be set for a rate too low to be seen."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from engines.arrays import Array, Floats
from engines.manifest import Tail
from engines.vision.regions import BLOCK_CELLS, block_scores
from engines.vision.scorer import on_common_scale
from engines.vision.tiles import CELL_PX

# The tail is fitted to the highest peaks: this many a megapixel, within these bounds.
_PEAKS_PER_MPX = 6
_FEWEST_PEAKS, _MOST_PEAKS = 40, 200
# A peak is a flaw, not the tail, if a sample of this size would show it less often than this.
_FLAW_CHANCE = 0.01
_USUAL_THRESHOLD_SCORE = 8.0
_TABLE_PERCENTS = (0.3, 1, 3, 10, 30, 60, 100)
_PEAK_SURROUND = np.ones((7, 7), np.uint8)


def megapixels(score_maps: Sequence[Floats]) -> float:
    return sum(scores.size for scores in score_maps) * CELL_PX**2 / 1e6


def _highest(values: Array, mpx: float) -> Array:
    count = int(np.clip(_PEAKS_PER_MPX * mpx, _FEWEST_PEAKS, _MOST_PEAKS))
    return np.sort(values)[::-1][: count + 1]


def flaw_level(values: Array, mpx: float) -> float:
    """The value above which a peak cannot belong to the tail of the others. It rests on their median."""
    highest = _highest(values, mpx)
    scale = (np.median(highest) - highest[-1]) / math.log(2)
    return float(highest[-1] + scale * math.log(len(highest) / _FLAW_CHANCE))


def fit_tail(values: Array, mpx: float) -> Tail:
    """From the peaks of `mpx` megapixels of good cloth, of which a few may be flaws."""
    highest = _highest(values[values <= flaw_level(values, mpx)], mpx)
    count = max(1, len(highest) - 1)
    # One standard error more: a threshold that is too low costs far more than one as much too high.
    scale = float((highest - highest[-1]).sum()) / count * (1 + count**-0.5)
    return Tail(float(highest[-1]), max(scale, 1e-6), count / mpx)


def local_peaks(score_maps: Sequence[Floats]) -> Array:
    """The height of each peak. A flat top counts once."""
    tops = (scores[scores == cv2.dilate(scores, _PEAK_SURROUND)] for scores in score_maps)
    peaks = np.concatenate([np.unique(heights) for heights in tops])
    return np.asarray(peaks[np.isfinite(peaks)])


def _patch_peaks(scores: Floats, level: float) -> tuple[Array, Array]:
    """The patches of cells near scores above `level`, as labels, and the highest score in each."""
    count, labels = cv2.connectedComponents(
        cv2.dilate((scores > level).view(np.uint8), np.ones((5, 5), np.uint8))
    )
    peaks = np.full(count, -np.inf)
    np.maximum.at(peaks, labels[labels > 0].astype(int), scores[labels > 0])
    return labels, peaks


def find_flaws(score_maps: Sequence[Floats]) -> list[Array]:
    """For each map of supposedly good cloth, the cells that belong to flaws.

    A long flaw has many peaks, and one that runs through every frame has enough to pass for the tail. So the
    level is first taken from much further down, where no flaw has a say.
    """
    mpx, peaks = megapixels(score_maps), local_peaks(score_maps)
    middle, high = np.quantile(peaks, [0.5, 0.85])
    level = float(high + (high - middle))
    patches = [_patch_peaks(scores, level) for scores in score_maps]
    heights = np.concatenate([peaks[peaks <= level], *(heights[1:] for _, heights in patches)])
    flawed = min(flaw_level(heights, mpx), level + 12 * float(high - middle))
    return [(heights > flawed)[labels] for labels, heights in patches]


def block_table(score_maps: Sequence[Floats]) -> tuple[tuple[float, float], ...]:
    """The scores that given percentages of good cloth's blocks exceed, from the fitted tail down."""
    highest = np.concatenate([block_scores(scores).max(2).ravel() for scores in score_maps])
    highest = highest[np.isfinite(highest)]
    once_a_mpx_percent = 100 * (BLOCK_CELLS * CELL_PX) ** 2 / 1e6
    rows = [
        (percent, min(0.0, float(np.quantile(highest, 1 - percent / 100)))) for percent in _TABLE_PERCENTS
    ]
    return ((once_a_mpx_percent, 0.0), *rows)


def _usual_threshold(tail: Tail) -> float:
    return tail.zero + tail.scale * _USUAL_THRESHOLD_SCORE


class Calibration(NamedTuple):
    tails: tuple[Tail, ...]
    block_scores: tuple[tuple[float, float], ...]
    # For each frame, the cells that were left out as flaws.
    flawed: list[Array]


def calibrate(raws: Sequence[Floats], least: Sequence[Tail] = ()) -> Calibration:
    """From a stage-1 model's (outputs, rows, columns) on each frame of good cloth.

    An output keeps its tail in `least`, if that gives the higher threshold.
    """
    mpx = megapixels([raw[0] for raw in raws])
    by_output = [find_flaws(maps) for maps in zip(*raws, strict=True)]
    flawed = [np.any(cells, axis=0) for cells in zip(*by_output, strict=True)]
    good = [np.where(cells, -np.inf, raw) for raw, cells in zip(raws, flawed, strict=True)]
    tails = [fit_tail(local_peaks(maps), mpx) for maps in zip(*good, strict=True)]
    # Each output has its own chance to cry wolf, so each is held to its share of the rate.
    # An output with a tail much thinner than the others' has only not met its kind of oddity yet.
    usual_scale = float(np.median([tail.scale for tail in tails]))
    shared = tuple(
        Tail(tail.anchor, max(tail.scale, usual_scale), tail.peaks_per_mpx * len(tails)) for tail in tails
    )
    if least:
        shared = tuple(max(pair, key=_usual_threshold) for pair in zip(shared, least, strict=True))
    return Calibration(shared, block_table([on_common_scale(raw, shared) for raw in good]), flawed)
