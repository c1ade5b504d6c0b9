"""Figures for each class of flaw, and for a detector's boxes."""

import math
from collections.abc import Sequence

from msgspec import Struct

from engines.arrays import Array
from engines.evaluate.images import scores_of
from engines.evaluate.judged import Judged
from engines.evaluate.statistics import Estimate, Share, auroc, resampled, share
from engines.models.detector.quality import Matches, mean_average_precision, pooled, precision_curves


class ClassFigures(Struct, frozen=True):
    images_flagged: Share
    # Of the flaws that have a box or a mask.
    flaws_found: Share
    # Of those found; none if the engine does not know this class.
    named_right: Share
    # Its images against the good ones.
    auroc: Estimate | None


class BoxFigures(Struct, frozen=True):
    """The detector alone, on whole images."""

    map50: Estimate
    map50_95: float
    ap50: dict[str, float]
    # For each class, the precision at recalls of 0, 0.01, ... 1.
    precision: dict[str, list[float]]


def class_figures(judged: Sequence[Judged], known_classes: Sequence[str]) -> dict[str, ClassFigures]:
    good_scores = scores_of(judged, flawed=False)
    all_given = [pair for one in judged for pair in one.names_given()]
    figures = {}
    for name in sorted({label.flaw_class for one in judged for label in one.image.labels}):
        images = [one for one in judged if any(label.flaw_class == name for label in one.image.labels)]
        given = [found_as for flaw_class, found_as in all_given if flaw_class == name]
        found = len(given) - given.count(None)
        figures[name] = ClassFigures(
            images_flagged=share(sum(one.flagged for one in images), len(images)),
            flaws_found=share(found, len(given)),
            named_right=share(given.count(name), found if name in known_classes else 0),
            auroc=auroc(scores_of(images, flawed=True), good_scores),
        )
    return figures


def box_figures(images: Sequence[Matches]) -> BoxFigures:
    def map50(indexes: Array) -> float:
        some = pooled([images[index] for index in indexes])
        return float(mean_average_precision(some)[0]) if len(some.label_classes) else math.nan

    matches = pooled(images)
    curves = precision_curves(matches)
    return BoxFigures(
        map50=resampled(map50, len(images)),
        map50_95=float(mean_average_precision(matches).mean()),
        ap50={name: float(curve[0].mean()) for name, curve in curves.items()},
        precision={name: curve[0].round(4).tolist() for name, curve in curves.items()},
    )
