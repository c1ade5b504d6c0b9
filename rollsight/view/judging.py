"""What the view shows of one picture, for any kind of engine."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from msgspec import Struct

from engines.arrays import Image
from engines.bundle import Engine
from engines.pieces import material_of, own_mm_per_px
from engines.pieces.flaws import mask_of
from engines.pieces.hides import HOLE
from engines.pieces.judge import PieceJudge
from engines.predict import Predictor
from engines.references import prove
from engines.vision.cascade import USUAL_MM_PER_PX
from engines.vision.heat_map import where_strong
from engines.vision.tiling import within
from protocol.piece.areas import Areas, counts, measure
from protocol.piece.grading import Verdict, grade_hide
from protocol.piece.judgement import Hide, Judgement, Ring
from protocol.recipe import Sensitivity
from protocol.records import UNCLASSIFIED
from protocol.roll.profile import Profile


class Result(Struct, frozen=True):
    """As the page and a snapshot's JSON give it."""

    verdict: Verdict
    reason: str
    # The number of flaws of each class that has any.
    flaws: dict[str, int] = {}
    # For leather.
    areas: Areas | None = None
    # From a classifier: each class's chance.
    chances: dict[str, float] | None = None


@dataclass(frozen=True)
class Reading:
    result: Result
    # The picture's size: 0 where nothing was found, else 1 + the index in the judge's `classes`.
    mask: Image
    # Of a hide.
    outline: Ring | None = None

    @classmethod
    def uninspected(cls, image: Image, reason: str) -> "Reading":
        return cls(Result("uninspected", reason), np.zeros(image.shape[:2], np.uint8))


class Judge(Protocol):
    classes: Sequence[str]

    def read(self, image: Image) -> Reading: ...


def judge_for(engine: Engine, sensitivity: Sensitivity, profile: Profile, mm_per_px: float | None) -> Judge:
    kind = LeatherJudge if material_of(engine.manifest) == "leather" else PictureJudge
    return kind(engine, sensitivity, profile, mm_per_px)


class LeatherJudge:
    """Judges as a line does. With no pixel size there are no mm², and no grade, whose margins are in mm."""

    def __init__(
        self, engine: Engine, sensitivity: Sensitivity, profile: Profile, mm_per_px: float | None
    ) -> None:
        spec = engine.manifest.segmenter
        assert spec is not None
        assumed_mm_per_px = own_mm_per_px(engine.manifest) or USUAL_MM_PER_PX
        self._judge = PieceJudge(prove(engine), sensitivity, mm_per_px or assumed_mm_per_px)
        self._profile, self._mm_per_px = profile, mm_per_px
        self.classes: Sequence[str] = tuple(dict.fromkeys((*spec.classes, HOLE, UNCLASSIFIED)))

    def read(self, image: Image) -> Reading:
        judged = self._judge.judge(image)
        if (hide := judged.judgement.hide) is None:
            return Reading.uninspected(image, judged.judgement.uninspected_reason or "no leather in view")
        mask = mask_of(judged.marks, image.shape, self.classes)
        return Reading(self._result(judged.judgement, hide), mask, hide.outline)

    def _result(self, judgement: Judgement, hide: Hide) -> Result:
        flaws = dict(Counter(flaw.flaw_class for flaw in hide.flaws))
        if judgement.uninspected_reason is not None:
            return Result("uninspected", judgement.uninspected_reason, flaws)
        grade = grade_hide(hide, self._profile)
        px_by_class = {name: area.px for name, area in grade.by_class.items()}
        areas = measure(px_by_class, hide.area_px, self._mm_per_px, self._profile)
        limit = f"{'within' if areas.passed else 'over'} the limit of {self._profile.most_flawed_percent:g}%"
        is_good, reasons = areas.passed, [f"{areas.flawed.percent:.2f}% is flawed, {limit}"]
        if self._mm_per_px:
            is_good = grade.is_good
            reasons.append(f"grade {grade.letter}, with {grade.cuttable_percent:.2f}% cuttable")
        if judgement.label and not judgement.label.is_good:
            is_good = False
            reasons.append(f"classed as {judgement.label.name}")
        return Result("good" if is_good else "bad", "; ".join(reasons), flaws, areas)


class PictureJudge:
    """Cloth and zippers, as `predict` judges them. A picture with any flaw that counts fails."""

    def __init__(
        self, engine: Engine, sensitivity: Sensitivity, profile: Profile, mm_per_px: float | None
    ) -> None:
        self._predictor, self._profile = Predictor(engine, sensitivity, mm_per_px), profile
        classifier = engine.manifest.classifier
        good = classifier and classifier.good_class
        self.classes: Sequence[str] = [name for name in self._predictor.classes if name != good]

    def read(self, image: Image) -> Reading:
        prediction = self._predictor.predict(image)
        mask = np.zeros(image.shape[:2], np.uint8)
        for defect in reversed(prediction.defects):
            mask[within(defect.box)] = 1 + self.classes.index(defect.flaw_class)
        names = [defect.flaw_class for defect in prediction.defects]
        if prediction.heat is not None and names == [prediction.label]:
            mask *= where_strong(prediction.heat, image)
        flaws = dict(Counter(names))
        if prediction.uninspected_reason is not None:
            return Reading(Result("uninspected", prediction.uninspected_reason, flaws), mask)
        # As at a gate, a classifier's word stands whatever the profile ignores.
        counted = [name for name in flaws if counts(name, self._profile) or name == prediction.label]
        reason = (
            f"found: {', '.join(counted)}" if counted else "no flaw that counts" if flaws else "no flaw found"
        )
        return Reading(
            Result("bad" if counted else "good", reason, flaws, None, prediction.probabilities), mask
        )
