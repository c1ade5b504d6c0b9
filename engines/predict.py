"""Judges single images, through the same stages as a roll."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import cv2
import numpy as np

from engines.arrays import Floats, Image
from engines.bundle import Engine
from engines.models.detector.infer import Detection, DetectorError
from engines.models.segmenter.infer import Segmentation
from engines.pieces.judge import Judged, PieceJudge
from engines.pieces.outline import find_leather
from engines.pieces.surface import within
from engines.references import prove, prove_classifier, prove_detector, prove_segmenter
from engines.runtimes.device import DeviceError
from engines.vision.cascade import USUAL_MM_PER_PX, FirstStage, Outcome, SecondStage
from engines.vision.detail import detail_of
from engines.vision.health import SMALLEST_SIDE_PX, UnfitFrameError, check_not_blank
from engines.vision.survey import grey_of
from protocol.geometry import PixelBox
from protocol.recipe import Sensitivity
from protocol.records import UNCLASSIFIED

# A picture with less than this share of the plainest training image's detail is not called sound.
_LEAST_DETAIL_SHARE = 0.35
# A detector's weakest boxes still rank images, below its cut-off.
_RANKING_SCORE = 0.001


@dataclass(frozen=True)
class Prediction:
    # Continuous, and higher for an image more likely flawed. None if it could not be judged.
    score: float | None
    # Strongest first.
    defects: tuple[Detection, ...] = ()
    uninspected_reason: str | None = None
    # The second look's windows that stage 2 was sent.
    forwarded_px: int = 0
    # From a segmenter: 0 for sound leather, else 1 + the index in `Predictor.classes`.
    mask: Image | None = None
    # For a whole hide on a belt. Any other picture is all leather.
    leather_px: int | None = None
    # From a classifier: its class, each class's chance, and its Grad-CAM.
    label: str | None = None
    probabilities: dict[str, float] | None = None
    heat: Floats | None = None


class Predictor:
    """Runs all of an engine's stages. No stage takes away a flaw that another found."""

    def __init__(
        self,
        engine: Engine,
        sensitivity: Sensitivity = Sensitivity(),  # noqa: B008
        mm_per_px: float | None = None,
        min_score: float | None = None,
    ) -> None:
        engine = prove(engine)
        manifest, screener = engine.manifest, engine.manifest.screener
        self._min_score, self._mm_per_px, self._has_screener = min_score, mm_per_px, screener is not None
        self._hides = None
        if screener:
            mm_per_px = mm_per_px or screener.mm_per_px or USUAL_MM_PER_PX
            self._first = FirstStage(engine, sensitivity, mm_per_px)
            self._second = SecondStage(engine, min_score)
            self._hides = PieceJudge(engine, sensitivity, mm_per_px) if manifest.segmenter else None
        self._segmenter = prove_segmenter(engine) if manifest.segmenter else None
        self._classifier = prove_classifier(engine) if manifest.classifier else None
        is_detector_alone = not (screener or self._segmenter or self._classifier)
        self._detector = prove_detector(engine) if is_detector_alone else None
        naming = manifest.segmenter or manifest.detector or manifest.classifier
        # As a mask numbers them, from 1.
        self.classes = (*(naming.classes if naming else ()), UNCLASSIFIED)

    def predict(self, image: Image) -> Prediction:
        try:
            if self._detector:
                return self._detect(image)
            if (
                self._hides
                and min(image.shape[:2]) >= SMALLEST_SIDE_PX
                and not find_leather(image).fills_picture
            ):
                return self._whole_hide(image, self._hides.judge(image))
            prediction = self._cascade(image) if self._has_screener else Prediction(0.0)
            if self._segmenter and not prediction.uninspected_reason:
                prediction = self._with_mask(image, prediction)
            if self._classifier and not prediction.uninspected_reason:
                prediction = self._with_class(image, prediction)
        except (DetectorError, DeviceError, UnfitFrameError) as error:
            return Prediction(None, uninspected_reason=str(error))
        return prediction

    def _whole_hide(self, image: Image, judged: Judged) -> Prediction:
        hide, reason = judged.judgement.hide, judged.judgement.uninspected_reason
        if reason or hide is None:
            return Prediction(None, uninspected_reason=reason)
        mask, defects = np.zeros(image.shape[:2], np.uint8), []
        for mark in sorted(judged.marks, key=lambda mark: -mark.score):
            # A hole through which the belt shows has a name of its own, which a mask may not have.
            index = self.classes.index(mark.flaw_class if mark.flaw_class in self.classes else UNCLASSIFIED)
            mask[within(mark.box)][mark.pixels] = 1 + index
            defects.append(Detection(mark.flaw_class, mark.score, mark.box))
        return Prediction(
            defects[0].score if defects else 0.0, tuple(defects), mask=mask, leather_px=hide.area_px
        )

    def _with_mask(self, image: Image, screened: Prediction) -> Prediction:
        """Scores are the segmenter's chances, and 1 for a flaw that only the screener found."""
        assert self._segmenter is not None
        check_not_blank(grey_of(image))
        found = self._segmenter.segment(image, self._mm_per_px)
        defects, mask = list(_flaws_in(found, self.classes)), found.mask
        for box in (defect.box for defect in screened.defects):
            if not mask[within(box)].any():
                mask[within(box)] = len(self.classes)
                defects.append(Detection(UNCLASSIFIED, 1.0, box))
        least_detail = _LEAST_DETAIL_SHARE * self._segmenter.spec.least_detail
        if not defects and np.median(detail_of(image)) < least_detail:
            raise UnfitFrameError("blank or blurred: far less detail than the segmenter was trained on")
        defects.sort(key=lambda defect: -defect.score)
        score = defects[0].score if defects else float(found.flawed.max())
        return replace(screened, score=score, defects=tuple(defects), mask=mask)

    def _with_class(self, image: Image, earlier: Prediction) -> Prediction:
        """A flaw that only the classifier found is boxed where its Grad-CAM is strong."""
        assert self._classifier is not None
        found = self._classifier.classify(image)
        prediction = replace(earlier, label=found.label, probabilities=found.probabilities, heat=found.heat)
        is_good = found.label == self._classifier.spec.good_class
        if earlier.defects:
            return replace(prediction, score=1.0, label=None if is_good else found.label)
        if is_good:
            return replace(prediction, score=found.score)
        heat = cv2.resize(found.heat, image.shape[1::-1])
        left, top, width, height = cv2.boundingRect((heat >= heat.max() / 2).astype(np.uint8))
        box = PixelBox(left, top, left + width, top + height)
        return replace(prediction, score=found.score, defects=(Detection(found.label, found.score, box),))

    def _detect(self, image: Image) -> Prediction:
        assert self._detector is not None
        check_not_blank(grey_of(image))
        cut_off = self._detector.spec.min_score if self._min_score is None else self._min_score
        found = self._detector.detect(image, min(cut_off, _RANKING_SCORE))
        return Prediction(
            found[0].score if found else 0.0, tuple(one for one in found if one.score >= cut_off)
        )

    def _cascade(self, image: Image) -> Prediction:
        screened = self._first.screen(image)
        findings = self._second.examine([region.crop for region in screened.regions])
        decisions = [self._first.decide(*pair) for pair in zip(screened.regions, findings, strict=True)]
        reason = screened.uninspected_reason
        if any(decision.outcome is Outcome.UNINSPECTED for decision in decisions):
            reason = reason or "no answer from the second look"
        defects = [
            Detection(decision.flaw_class, decision.score, region.box)
            for decision, region in zip(decisions, screened.regions, strict=True)
            if decision.outcome is Outcome.DEFECT
        ]
        return Prediction(
            score=None if reason else max([screened.score, *(decision.score for decision in decisions)]),
            defects=tuple(sorted(defects, key=lambda defect: -defect.score)),
            uninspected_reason=reason,
            forwarded_px=sum(
                region.crop.focus.width * region.crop.focus.height for region in screened.regions
            ),
        )


def _flaws_in(found: Segmentation, classes: tuple[str, ...]) -> Iterator[Detection]:
    """Each connected patch of one class, scored by its likeliest pixel."""
    for index in np.unique(found.mask[found.mask > 0]):
        _, numbers, statistics, _ = cv2.connectedComponentsWithStats((found.mask == index).astype(np.uint8))
        for number, (left, top, width, height, _) in enumerate(statistics[1:].tolist(), start=1):
            place = slice(top, top + height), slice(left, left + width)
            score = float(found.flawed[place][numbers[place] == number].max())
            yield Detection(classes[index - 1], score, PixelBox(left, top, left + width, top + height))
