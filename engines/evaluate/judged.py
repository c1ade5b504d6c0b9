"""One labelled image beside what the engine made of it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from engines.arrays import Array
from engines.data.labelled import LabelledImage
from engines.models.detector.boxes import areas, shared_areas
from engines.predict import Prediction

# A reported box finds a flaw if it touches it, and this much of it lies on the flaw or within the margin.
LEAST_SHARE_ON_FLAW = 0.25
MARGIN_PX = 32


@dataclass(frozen=True)
class Judged:
    image: LabelledImage
    prediction: Prediction
    # Rows and columns; zeros if the file could not be read.
    shape: tuple[int, int] = (0, 0)
    # The mean width of the cloth in it.
    cloth_px: int = 0

    @property
    def flawed(self) -> bool:
        return bool(self.image.labels)

    @property
    def inspected(self) -> bool:
        return self.prediction.uninspected_reason is None

    @property
    def flagged(self) -> bool:
        return self.inspected and bool(self.prediction.defects)

    @property
    def located(self) -> bool:
        """Whether the labels say where every flaw is, so that anything else is a false alarm."""
        return all(label.box is not None for label in self.image.labels)

    @cached_property
    def _boxes(self) -> tuple[Array, Array]:
        reported = np.array([defect.box for defect in self.prediction.defects], float).reshape(-1, 4)
        return self.image.located(*self.shape)[1], reported

    @property
    def false_alarms(self) -> int:
        labelled, reported = self._boxes
        return int((~shared_areas(labelled, reported).any(axis=0)).sum())

    def names_given(self) -> list[tuple[str, str | None]]:
        """For each flaw with a box: its class, and that of the strongest defect that finds it, if any."""
        labelled, reported = self._boxes
        near = shared_areas(labelled + np.array([-1, -1, 1, 1]) * MARGIN_PX, reported)
        finds = (shared_areas(labelled, reported) > 0) & (near >= LEAST_SHARE_ON_FLAW * areas(reported))
        return [
            (name, self.prediction.defects[row.argmax()].flaw_class if self.inspected and row.any() else None)
            for name, row in zip(self.image.located(*self.shape)[0], finds, strict=True)
        ]
