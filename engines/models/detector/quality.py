"""How well detections fit labelled boxes: average precision, and the best cut-off."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from engines.arrays import Array, Image
from engines.data.labelled import LabelledImage
from engines.models.detector.boxes import overlaps
from engines.models.detector.infer import Detection, Detector

# Low enough to trace the whole curve of precision against recall.
CURVE_MIN_SCORE = 0.001
# The first gives mAP50, and the mean over all gives mAP50-95.
OVERLAPS = np.linspace(0.5, 0.95, 10)
RECALL_STEPS = np.linspace(0, 1, 101)


class Matches(NamedTuple):
    """The detections in one image or many, and the labels that they were matched to."""

    # (detections,) each, and (detections, overlaps): whether it is right at each of OVERLAPS.
    classes: Array
    scores: Array
    right: Array
    # (labels,)
    label_classes: Array


def match(detections: Sequence[Detection], label_classes: Sequence[str], label_boxes: Array) -> Matches:
    """As COCO does it: the strongest detection first, and each label at most once."""
    detections = sorted(detections, key=lambda detection: -detection.score)
    classes, wanted = np.array([one.flaw_class for one in detections], str), np.array(label_classes, str)
    fits = overlaps(np.array([one.box for one in detections]).reshape(-1, 4), label_boxes)
    fits *= classes[:, None] == wanted
    right = np.zeros((len(detections), len(OVERLAPS)), bool)
    taken = np.zeros((len(OVERLAPS), len(wanted)), bool)
    for index in np.flatnonzero(fits.any(axis=1)):
        free_fits = fits[index] * ~taken
        right[index] = free_fits.max(axis=1) >= OVERLAPS
        taken[right[index], free_fits.argmax(axis=1)[right[index]]] = True
    return Matches(classes, np.array([one.score for one in detections]), right, wanted)


def detect_and_match(detector: Detector, image: LabelledImage, pixels: Image) -> Matches:
    return match(detector.detect(pixels, CURVE_MIN_SCORE), *image.located(*pixels.shape[:2]))


def pooled(images: Sequence[Matches]) -> Matches:
    """With the detections in falling score, as the functions below need them."""
    classes, scores, right, label_classes = (np.concatenate(parts) for parts in zip(*images, strict=True))
    order = np.argsort(-scores, kind="stable")
    return Matches(classes[order], scores[order], right[order], label_classes)


def precision_curves(matches: Matches) -> dict[str, Array]:
    """For each labelled class, (overlaps, recall steps): the best precision at that recall or more."""
    curves = {}
    for name, label_count in zip(*np.unique(matches.label_classes, return_counts=True), strict=True):
        needed = np.ceil(RECALL_STEPS * label_count - 1e-9).clip(1).astype(int)
        precisions = np.zeros((len(OVERLAPS), label_count))
        for row, right in zip(precisions, matches.right[matches.classes == name].T, strict=True):
            ranks = np.flatnonzero(right) + 1
            row[: len(ranks)] = np.arange(1, len(ranks) + 1) / ranks
        curves[str(name)] = np.maximum.accumulate(precisions[:, ::-1], axis=1)[:, ::-1][:, needed - 1]
    return curves


def mean_average_precision(matches: Matches) -> Array:
    """(overlaps,): the mean over the labelled classes."""
    return np.asarray(np.mean(list(precision_curves(matches).values()), axis=(0, 2)))


def best_cut_off(matches: Matches) -> float | None:
    """The score with the best F1, taken midway to the next one down. None if nothing is ever right."""
    if not matches.right.any():
        return None
    found = matches.right[:, 0].cumsum()
    best = int(np.argmax(found / (np.arange(1, len(found) + 1) + len(matches.label_classes))))
    return float(matches.scores[best : best + 2].mean())
