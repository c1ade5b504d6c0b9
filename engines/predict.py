"""Judges single images, through the same stages as a roll."""

from dataclasses import dataclass

from engines.arrays import Image
from engines.bundle import Engine
from engines.models.detector.infer import Detection, DetectorError
from engines.references import prove, prove_detector
from engines.runtimes.device import DeviceError
from engines.vision.cascade import USUAL_MM_PER_PX, FirstStage, Outcome, SecondStage
from engines.vision.health import UnfitFrameError, check_not_blank
from engines.vision.survey import grey_of
from protocol.recipe import Sensitivity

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


class Predictor:
    """An engine with a screener runs both stages. One with only a detector runs that on the whole image."""

    def __init__(
        self,
        engine: Engine,
        sensitivity: Sensitivity = Sensitivity(),  # noqa: B008
        mm_per_px: float | None = None,
        min_score: float | None = None,
    ) -> None:
        engine = prove(engine)
        self._min_score = min_score
        if screener := engine.manifest.screener:
            self._first = FirstStage(engine, sensitivity, mm_per_px or screener.mm_per_px or USUAL_MM_PER_PX)
            self._second = SecondStage(engine, min_score)
        self._detector = None if screener else prove_detector(engine)

    def predict(self, image: Image) -> Prediction:
        try:
            return self._detect(image) if self._detector else self._cascade(image)
        except (DetectorError, DeviceError, UnfitFrameError) as error:
            return Prediction(None, uninspected_reason=str(error))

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
