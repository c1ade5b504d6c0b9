"""Figures that treat each image as flawed or good: verdicts, the ROC and thresholds."""

from collections.abc import Sequence

import numpy as np
from msgspec import Struct

from engines.arrays import Array
from engines.evaluate.judged import Judged
from engines.evaluate.statistics import Estimate, Share, auroc, share

SWEEP_FALSE_SHARES = (0, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5)


class Verdicts(Struct, frozen=True):
    flawed_flagged: Share
    good_flagged: Share


class SweepRow(Struct, frozen=True):
    # An image is flagged if it scores over this.
    threshold: float
    verdicts: Verdicts


class ImageFigures(Struct, frozen=True):
    # At the engine's own thresholds, which owe nothing to these images.
    verdicts: Verdicts
    # The rest need both flawed and good images.
    auroc: Estimate | None = None
    # With the threshold that just flags every flawed image in one half, applied to the other half.
    recall_first: Verdicts | None = None
    # Thresholds read off these same images, so a choice among them will look better than it is.
    sweep: tuple[SweepRow, ...] = ()
    # Shares of good and of flawed images flagged, at every threshold.
    roc: tuple[tuple[float, float], ...] = ()


def scores_of(judged: Sequence[Judged], *, flawed: bool) -> Array:
    """An image that could not be judged is not found if flawed, and not passed if good."""
    unjudged = -np.inf if flawed else np.inf
    scores = [one.prediction.score for one in judged if one.flawed == flawed]
    return np.array([unjudged if score is None else score for score in scores], float)


def image_figures(judged: Sequence[Judged]) -> ImageFigures:
    verdicts = _verdicts(
        np.array([one.flagged for one in judged if one.flawed]),
        np.array([one.flagged or not one.inspected for one in judged if not one.flawed]),
    )
    flawed, good = scores_of(judged, flawed=True), scores_of(judged, flawed=False)
    if not (len(flawed) and len(good)):
        return ImageFigures(verdicts)
    thresholds = np.unique(np.quantile(good, 1 - np.array(SWEEP_FALSE_SHARES), method="inverted_cdf"))[::-1]
    return ImageFigures(
        verdicts,
        auroc(flawed, good),
        _recall_first(flawed, good),
        tuple(SweepRow(float(at), _verdicts(flawed > at, good > at)) for at in thresholds if np.isfinite(at)),
        roc_curve(flawed, good),
    )


def roc_curve(flawed: Array, good: Array) -> tuple[tuple[float, float], ...]:
    steps = np.unique(np.concatenate([flawed, good]))[::-1]
    shares = ((len(each) - np.sort(each).searchsorted(steps)) / len(each) for each in (good, flawed))
    return (0.0, 0.0), *zip(*(each.tolist() for each in shares), strict=True)


def _verdicts(flawed_flagged: Array, good_flagged: Array) -> Verdicts:
    return Verdicts(*(share(flagged.sum(), len(flagged)) for flagged in (flawed_flagged, good_flagged)))


def _recall_first(flawed: Array, good: Array) -> Verdicts | None:
    """The paper's rule for its threshold, but with no image judged by a threshold that it helped to set."""
    lowest = np.array([half[np.isfinite(half)].min(initial=np.inf) for half in (flawed[1::2], flawed[::2])])
    if not np.isfinite(lowest).all():
        return None
    return _verdicts(*(scores >= lowest[np.arange(len(scores)) % 2] for scores in (flawed, good)))
