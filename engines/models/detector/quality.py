"""How well detections fit labelled boxes: average precision, and the best cut-off."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from engines.arrays import Array
from engines.models.detector.boxes import overlaps
from engines.models.detector.infer import Detection

# Low enough to trace the whole curve of precision against recall.
CURVE_MIN_SCORE = 0.001
# The first gives mAP50, and the mean over all gives mAP50-95.
OVERLAPS = np.linspace(0.5, 0.95, 10)
RECALL_STEPS = np.linspace(0, 1, 101)


@dataclass
class BoxTally:
    """Detections matched to labels as COCO does it: strongest first, and each label at most once."""

    labels: Counter[str] = field(default_factory=Counter)
    # For each detection: its class, its score, and whether it is right at each of OVERLAPS.
    _detections: list[tuple[str, float, Array]] = field(default_factory=list)

    def add(self, detections: Sequence[Detection], classes: Sequence[str], boxes: Array) -> None:
        """One image, with its labels' classes and boxes (n, 4)."""
        self.labels.update(classes)
        taken = np.zeros((len(OVERLAPS), len(classes)), bool)
        for detection in sorted(detections, key=lambda each: -each.score):
            right = np.zeros(len(OVERLAPS), bool)
            if detection.flaw_class in classes:
                same_class = np.array(classes) == detection.flaw_class
                free_overlaps = overlaps(np.array([detection.box]), boxes) * same_class * ~taken
                right = free_overlaps.max(axis=1) >= OVERLAPS
                taken[right, free_overlaps.argmax(axis=1)[right]] = True
            self._detections.append((detection.flaw_class, detection.score, right))

    def ranked(self, flaw_class: str | None = None) -> tuple[Array, Array]:
        """Scores (n,), falling, and how many so far are right (n, overlaps); for one class or all."""
        rows = [row for row in self._detections if flaw_class in (None, row[0])]
        rows.sort(key=lambda row: -row[1])
        right = np.array([row[2] for row in rows]).reshape(-1, len(OVERLAPS))
        return np.array([row[1] for row in rows]), right.cumsum(axis=0)

    def precision_curves(self, flaw_class: str) -> Array:
        """(overlaps, recall steps): the best precision at that recall or more."""
        scores, right = self.ranked(flaw_class)
        precision = right / np.arange(1, len(scores) + 1)[:, None]
        reached = right[..., None] / self.labels[flaw_class] >= RECALL_STEPS - 1e-9
        curves: Array = (precision[..., None] * reached).max(axis=0, initial=0)
        return curves

    def mean_average_precision(self) -> Array:
        """(overlaps,): the mean over the classes that have labels."""
        return np.array([self.precision_curves(name).mean(axis=1) for name in self.labels]).mean(axis=0)

    def best_cut_off(self) -> float | None:
        """The score with the best F1, taken midway to the next one down. None if nothing is ever right."""
        scores, right = self.ranked()
        if not right.any():
            return None
        best = int(np.argmax(right[:, 0] / (np.arange(1, len(scores) + 1) + self.labels.total())))
        return float(scores[best : best + 2].mean())
