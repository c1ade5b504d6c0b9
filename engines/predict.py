"""Judges single images, through the same stages as a roll."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from engines.arrays import Array, Floats, Image
from engines.bundle import Engine
from engines.models.detector.infer import Detection, DetectorError
from engines.models.segmenter.infer import Segmentation
from engines.pieces import own_mm_per_px
from engines.pieces.fitness import unfit_reason
from engines.pieces.flaws import blobs, mask_of
from engines.pieces.judge import Judged, PieceJudge
from engines.pieces.outline import Leather, find_leather
from engines.pieces.patches import LEAST_NAMED_SHARE, broad_patches
from engines.references import prove, prove_classifier, prove_detector, prove_segmenter
from engines.runtimes.device import DeviceError
from engines.vision.cascade import USUAL_MM_PER_PX, FirstStage, Outcome, SecondStage
from engines.vision.health import UnfitFrameError, check_not_blank
from engines.vision.heat_map import where_strong
from engines.vision.survey import grey_of
from engines.vision.tiling import within
from protocol.geometry import PixelBox
from protocol.recipe import Sensitivity
from protocol.records import UNCLASSIFIED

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
    # Why a picture in which flaws were found may hold more. Whatever their area, it does not pass.
    doubt: str | None = None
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
        manifest = engine.manifest
        self._min_score, self._has_screener = min_score, manifest.screener is not None
        # None if it is not known.
        self.mm_per_px = mm_per_px or own_mm_per_px(manifest)
        assumed_mm_per_px = self.mm_per_px or USUAL_MM_PER_PX
        self._smallest_px = sensitivity.smallest_flaw_mm / assumed_mm_per_px
        if self._has_screener:
            self._first = FirstStage(engine, sensitivity, assumed_mm_per_px)
            self._second = SecondStage(engine, min_score)
        self._hides = PieceJudge(engine, sensitivity, assumed_mm_per_px) if manifest.segmenter else None
        self._segmenter = prove_segmenter(engine) if manifest.segmenter else None
        self._classifier = prove_classifier(engine) if manifest.classifier else None
        has_other = self._segmenter or self._classifier
        # With a screener, the detector sees only what that flags.
        detects = not self._has_screener and (manifest.detector or not has_other)
        self._detector = prove_detector(engine) if detects else None
        naming = [manifest.segmenter] if manifest.segmenter else [manifest.detector, manifest.classifier]
        names = [name for spec in naming if spec for name in spec.classes]
        # As a mask numbers them, from 1.
        self.classes = tuple(dict.fromkeys((*names, UNCLASSIFIED)))

    def predict(self, image: Image) -> Prediction:
        try:
            prediction = self._of_leather(image) if self._segmenter else self._boxed(image)
            # A classifier of leather knows close-ups, and can say nothing of a whole hide.
            if self._classifier and not (prediction.uninspected_reason or prediction.leather_px):
                prediction = self._with_class(image, prediction)
        except (DetectorError, DeviceError, UnfitFrameError) as error:
            return Prediction(None, uninspected_reason=str(error))
        return prediction

    def _boxed(self, image: Image) -> Prediction:
        if self._has_screener:
            return self._cascade(image)
        return self._detect(image) if self._detector else Prediction(0.0)

    def _of_leather(self, image: Image) -> Prediction:
        assert self._hides is not None
        check_not_blank(grey_of(image))
        leather = find_leather(image)
        if leather.fills_picture or leather.is_cut_off:
            return self._close_up(image, leather)
        return self._whole_hide(image, self._hides.judge(image))

    def _whole_hide(self, image: Image, judged: Judged) -> Prediction:
        hide, reason = judged.judgement.hide, judged.judgement.uninspected_reason
        if reason or hide is None:
            return Prediction(None, uninspected_reason=reason)
        marks = sorted(judged.marks, key=lambda mark: -mark.score)
        return Prediction(
            marks[0].score if marks else 0.0,
            tuple(Detection(mark.flaw_class, mark.score, mark.box) for mark in marks),
            mask=mask_of(marks, image.shape, self.classes),
            leather_px=hide.area_px,
        )

    def _close_up(self, image: Image, leather: Leather) -> Prediction:
        """Scores are the segmenter's chances, and 1 for a flaw that it left out."""
        assert self._segmenter is not None
        boxed, patches = self._boxed(image), broad_patches(leather)
        found = self._segmenter.segment(image, self.mm_per_px)
        defects, mask = list(_flaws_in(found, self.classes, self._smallest_px)), found.mask
        doubt = unfit_reason(leather, patches, self._segmenter.spec, self.mm_per_px)
        doubt = doubt or boxed.uninspected_reason
        if doubt and not (defects or boxed.defects):
            raise UnfitFrameError(doubt)
        for box, pixels in _left_out(mask, boxed.defects, leather, patches):
            indexes = mask[within(box)]
            indexes[pixels & (indexes == 0)] = 1 + self.classes.index(UNCLASSIFIED)
            defects.append(Detection(UNCLASSIFIED, 1.0, box))
        defects.sort(key=lambda defect: -defect.score)
        score = defects[0].score if defects else float(found.flawed.max())
        return Prediction(score, tuple(defects), forwarded_px=boxed.forwarded_px, mask=mask, doubt=doubt)

    def _with_class(self, image: Image, earlier: Prediction) -> Prediction:
        """A flaw that only the classifier found is boxed where its Grad-CAM is strong."""
        assert self._classifier is not None
        try:
            found = self._classifier.classify(image)
        except UnfitFrameError as unfit:
            if not earlier.defects:
                raise
            return replace(earlier, doubt=earlier.doubt or str(unfit))
        prediction = replace(earlier, label=found.label, probabilities=found.probabilities, heat=found.heat)
        is_good = found.label == self._classifier.spec.good_class
        if earlier.defects:
            return replace(prediction, score=1.0, label=None if is_good else found.label)
        if is_good:
            return replace(prediction, score=found.score)
        left, top, width, height = cv2.boundingRect(where_strong(found.heat, image).view(np.uint8))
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


def _left_out(
    mask: Image, boxed: Sequence[Detection], leather: Leather, patches: Array
) -> Iterator[tuple[PixelBox, Array]]:
    """The broad patches and the other stages' flaws that a mask misses, and which pixels of their boxes."""
    if patches.any():
        for box, pixels in blobs(leather.pixels_of(patches.view(np.uint8))):
            if np.mean(mask[within(box)][pixels] > 0) <= LEAST_NAMED_SHARE:
                yield box, pixels
    for box in (defect.box for defect in boxed):
        if not mask[within(box)].any():
            yield box, mask[within(box)] == 0


def _flaws_in(found: Segmentation, classes: tuple[str, ...], smallest_px: float) -> Iterator[Detection]:
    """Each connected patch of one class, scored by its likeliest pixel. Those too small leave the mask."""
    for index in np.unique(found.mask[found.mask > 0]):
        _, numbers, statistics, _ = cv2.connectedComponentsWithStats((found.mask == index).astype(np.uint8))
        for number, (left, top, width, height, _) in enumerate(statistics[1:].tolist(), start=1):
            box = PixelBox(left, top, left + width, top + height)
            own = numbers[within(box)] == number
            if max(width, height) < smallest_px:
                found.mask[within(box)][own] = 0
            else:
                yield Detection(classes[index - 1], float(found.flawed[within(box)][own].max()), box)
