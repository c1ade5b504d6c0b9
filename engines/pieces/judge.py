"""Judges one piece from its picture, in two halves, between which stage 2 may run on another machine."""

import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import cv2
import numpy as np
from msgspec.structs import replace

from engines.arrays import Floats, Image
from engines.bundle import Engine
from engines.pieces import material_of
from engines.pieces.findings import heat_of
from engines.pieces.flaws import Mark
from engines.pieces.hides import HideJudge, HideLook
from engines.runtimes.device import DeviceError
from engines.vision.cascade import SecondStage
from engines.vision.health import UnfitFrameError, check_size
from engines.vision.regions import Crop
from protocol.errors import InputError
from protocol.examining import MOST_CROP_BYTES, Finding
from protocol.geometry import Lens, PixelBox
from protocol.piece.judgement import Judgement, Label
from protocol.recipe import Sensitivity

NO_LABEL = "no answer from the classifier"

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Looked:
    """What stage 1 made of a picture."""

    # For stage 2: the segmenter's, and last the classifier's.
    crops: list[Crop] = field(default_factory=list)
    hide: HideLook | None = None
    # Why nothing at all can be said of it.
    unfit_reason: str | None = None


@dataclass(frozen=True)
class Judged:
    judgement: Judgement
    # The classifier's Grad-CAM: a coarse grid, 0 to 1, to be stretched over the picture.
    heat: Floats | None = None
    # A hide's flaws to the pixel, which its record has no room for.
    marks: Sequence[Mark] = ()


def _whole_crop(image: Image) -> Crop:
    """Made smaller only if it would not fit in a request."""
    share = math.sqrt(MOST_CROP_BYTES / image.size)
    size = [max(1, int(side_px * min(1, share))) for side_px in image.shape[1::-1]]
    pixels = np.asarray(cv2.resize(image, size, interpolation=cv2.INTER_AREA), np.uint8)
    return Crop(pixels, PixelBox(0, 0, *size), task="classify")


class PieceJudge:
    """Takes a proven engine. Threads may share one."""

    def __init__(
        self, engine: Engine, sensitivity: Sensitivity, mm_per_px: float, lens: Lens | None = None
    ) -> None:
        if material_of(engine.manifest) == "cloth":
            raise InputError(
                "This engine cannot judge pieces, since it has no segmenter and no classifier. "
                "Add one with `rollsight train segmenter --into` or `rollsight train classifier --into`."
            )
        if engine.manifest.screener and not engine.manifest.segmenter:
            log.warning("With no segmenter, the classifier alone judges pieces. The screener is not used.")
        self._hides = HideJudge(engine, sensitivity, mm_per_px, lens) if engine.manifest.segmenter else None
        self._classifier = engine.manifest.classifier
        self._second = SecondStage(engine)

    def look(self, image: Image) -> Looked:
        try:
            check_size(image.shape)
            hide = self._hides.look(image) if self._hides else None
        except UnfitFrameError as unfit:
            return Looked(unfit_reason=str(unfit))
        crops = list(hide.crops) if hide else []
        # A classifier of leather knows close-ups, and can say nothing of a whole hide.
        if self._classifier and (hide is None or hide.surface.leather.fills_picture):
            crops.append(_whole_crop(image))
        return Looked(crops, hide)

    def conclude(self, looked: Looked, findings: Sequence[Finding | None]) -> Judged:
        """`findings` are in the order of the crops, with None for each that got no answer."""
        judged, masks = Judged(Judgement(looked.unfit_reason)), len(looked.hide.crops) if looked.hide else 0
        if self._hides and looked.hide:
            try:
                judgement, marks = self._hides.conclude(looked.hide, findings[:masks])
            except UnfitFrameError as unfit:
                return Judged(Judgement(str(unfit)))
            judged = Judged(judgement, marks=marks)
        return self._labelled(judged, findings[masks]) if len(looked.crops) > masks else judged

    def _labelled(self, judged: Judged, finding: Finding | None) -> Judged:
        assert self._classifier is not None
        judgement, marks = judged.judgement, judged.marks
        name, chance = (finding.flaw_class, finding.bad_chance) if finding else (None, None)
        if finding is None or name not in self._classifier.classes or chance is None or not 0 <= chance <= 1:
            reason = judgement.uninspected_reason or (finding and finding.unfit_reason) or NO_LABEL
            return Judged(replace(judgement, uninspected_reason=reason), None, marks)
        label = Label(str(name), name == self._classifier.good_class, chance)
        return Judged(replace(judgement, label=label), heat_of(finding), marks)

    def judge(self, image: Image) -> Judged:
        """Both halves, with stage 2 in this process."""
        looked = self.look(image)
        try:
            findings = self._second.examine(looked.crops)
        except DeviceError as error:
            return Judged(Judgement(str(error)))
        return self.conclude(looked, findings)
