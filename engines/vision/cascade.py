"""The two stages that every frame goes through, and the rule that joins their answers."""

import math
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from enum import Enum
from functools import cache, partial
from typing import TypeVar

import numpy as np

from engines.arrays import Image
from engines.bundle import Engine
from engines.pieces.findings import classified, segmented
from engines.references import prove_classifier, prove_detector, prove_second_look, prove_segmenter
from engines.runtimes.device import DeviceError
from engines.vision.edges import true_edges_px
from engines.vision.health import FLAGGED_ALL_OVER, SMUDGED, UnfitFrameError
from engines.vision.hue import WRONG_COLOUR, hue_of, is_other_hue
from engines.vision.regions import BLOCK_CELLS, Crop, Region, cut_region, is_clear_of_selvedge, peaks_above
from engines.vision.scorer import TURNS, Scored, Scorer
from protocol.examining import Finding
from protocol.geometry import PixelBox
from protocol.recipe import Sensitivity
from protocol.records import UNCLASSIFIED, Signs

__all__ = ["Crop", "Decision", "FirstStage", "Outcome", "Region", "Screened", "SecondStage", "thresholds"]

# More flaws than this, and as many again for each megapixel, say more about the picture than the cloth.
MOST_FLAWS = 24
# Every selvedge looks odd to the second look, so it sees only those that the screener suspects.
_SUSPECT_SELVEDGE_SCORE = 2.0
# Stands in where neither the user nor the engine gives a pixel size.
USUAL_MM_PER_PX = 0.25
_MM2_PER_100_M2 = 1e8

_Model = TypeVar("_Model")


class Outcome(Enum):
    DEFECT = "defect"
    REJECTED = "rejected"
    UNINSPECTED = "uninspected"


@dataclass(frozen=True)
class Decision:
    outcome: Outcome
    flaw_class: str
    score: float


@dataclass(frozen=True)
class Screened:
    """What stage 1 made of a frame. An uninspected frame may still have regions."""

    uninspected_reason: str | None
    left_px: int = 0
    right_px: int = 0
    shade: float = 0.0
    # The frame's highest, whether or not anything was flagged.
    score: float = -math.inf
    regions: list[Region] = field(default_factory=list)
    signs: Signs | None = None
    is_other_weave: bool = False


def thresholds(
    scorer: Scorer, sensitivity: Sensitivity, mm_per_px: float, *, can_confirm: bool
) -> tuple[float, float]:
    """The scores above which a region goes to stage 2, and above which it counts whatever that says."""
    mpx_per_100_m2 = _MM2_PER_100_M2 / (mm_per_px / scorer.zoom) ** 2 / 1e6
    percent = sensitivity.second_look_percent if can_confirm else 0
    # The screener alone and stage 2 each get half of the false alarms that are allowed.
    upper = math.log(mpx_per_100_m2 * (2 if percent else 1) / sensitivity.false_alarms_per_100_m2)
    return (min(upper, _forwarding(scorer, percent)) if percent else upper), upper


def _forwarding(scorer: Scorer, percent: float) -> float:
    """The score that this share of good cloth exceeds."""
    if percent >= 100:
        return -math.inf
    percents, scores = zip(*scorer.spec.block_scores, strict=True)
    # Below the table, each step of 1 in the score makes it e times as rare.
    rarer = max(0.0, math.log(percents[0] / percent))
    return float(np.interp(math.log(percent), np.log(percents), scores)) + rarer


class FirstStage:
    """Screens frames, and judges their regions once stage 2 has answered. Threads may share one."""

    def __init__(self, engine: Engine, sensitivity: Sensitivity, mm_per_px: float) -> None:
        self._scorer = Scorer(engine, mm_per_px)
        self._second_look = engine.manifest.second_look if sensitivity.second_look_percent else None
        self._smallest_px = sensitivity.smallest_flaw_mm / mm_per_px
        self.lower_threshold, self.upper_threshold = thresholds(
            self._scorer, sensitivity, mm_per_px, can_confirm=self._second_look is not None
        )

    def screen(self, image: Image) -> Screened:
        try:
            scored = self._scorer.score(image)
        except (UnfitFrameError, DeviceError) as error:
            return Screened(str(error))
        with TURNS:
            return self._screened(scored, len(image))

    def _screened(self, scored: Scored, rows_px: int) -> Screened:
        zoom, edges = self._scorer.zoom, scored.cloth.edges
        peaks = [
            peak
            for peak in peaks_above(scored.scores, self.lower_threshold)
            if peak.score > min(self.upper_threshold, _SUSPECT_SELVEDGE_SCORE)
            or is_clear_of_selvedge(peak, scored, self._scorer.spec.look.selvedge_px)
        ]
        most = round(MOST_FLAWS * (1 + scored.picture.size / 1e6))
        sure = [peak.box for peak in peaks if peak.score > self.upper_threshold]
        flooded = len(sure) > most
        regions = (
            cut_region(scored, peak, zoom, self._least_oddness(peak.score))
            for peak in (peaks[:most] if flooded else peaks)
        )
        score = float(scored.scores.max())
        doubtful_percent = 100 * (len(peaks) - len(sure)) * BLOCK_CELLS**2 / scored.scores.size
        left_px, right_px = true_edges_px(scored.cloth.grey, edges)
        return Screened(
            left_px=round(left_px / zoom),
            right_px=round(right_px / zoom),
            uninspected_reason=FLAGGED_ALL_OVER if flooded else self._doubt(scored, sure),
            shade=scored.cloth.light.mean_level,
            score=score,
            signs=Signs(score, doubtful_percent, scored.focus.share),
            is_other_weave=scored.is_other_weave,
            regions=[region for region in regions if self._is_large_enough(region.box, rows_px)],
        )

    def _doubt(self, scored: Scored, flaws: Sequence[PixelBox]) -> str | None:
        """Why a frame that was scored is not inspected all the same. Its flaws still count."""
        look, cloth = self._scorer.spec.look, scored.cloth
        if look.hue and is_other_hue(hue_of(scored.image, cloth.edges.inner), look.hue, look.hue_limit):
            return WRONG_COLOUR
        # A hole has no texture either.
        smudges = (smudge.moved(-cloth.columns.start, 0) for smudge in scored.focus.smudges)
        return SMUDGED if any(not any(map(smudge.is_near, flaws)) for smudge in smudges) else None

    def _least_oddness(self, score: float) -> float | None:
        if self._second_look is None or score > self.upper_threshold:
            return None
        tail = self._second_look.tail
        return (tail.zero + tail.scale * self.upper_threshold - score) / self._second_look.oddness_weight

    def _is_large_enough(self, box: PixelBox, rows: int) -> bool:
        # One that the frame cuts may go on in the next.
        return max(box.width, box.height) >= self._smallest_px or box.y0 == 0 or box.y1 >= rows - 1

    def decide(self, region: Region, finding: Finding | None) -> Decision:
        """Stage 2 can confirm and name a flaw, but never hide one that the screener is sure of."""
        flaw_class = (finding and finding.flaw_class) or UNCLASSIFIED
        oddness = finding.oddness if finding else None
        score, answered = region.score, False
        if self._second_look and oddness is not None and math.isfinite(oddness):
            together = region.score + self._second_look.oddness_weight * oddness
            tail = self._second_look.tail
            score, answered = max(score, (together - tail.zero) / tail.scale), True
        if score > self.upper_threshold:
            return Decision(Outcome.DEFECT, flaw_class, score)
        return Decision(Outcome.REJECTED if answered else Outcome.UNINSPECTED, flaw_class, score)


class SecondStage:
    """Examines crops. Each model loads, and proves itself, when first needed. Threads may share one."""

    def __init__(self, engine: Engine, min_score: float | None = None) -> None:
        self._manifest, self._min_score = engine.manifest, min_score
        self._second_look = _once(partial(prove_second_look, engine))
        self._detector = _once(partial(prove_detector, engine))
        self._segmenter = _once(partial(prove_segmenter, engine))
        self._classifier = _once(partial(prove_classifier, engine))

    def load(self) -> None:
        """Loads and proves now every model that the engine has."""
        for spec, model in (
            (self._manifest.second_look, self._second_look),
            (self._manifest.detector, self._detector),
            (self._manifest.segmenter, self._segmenter),
            (self._manifest.classifier, self._classifier),
        ):
            if spec:
                model()

    def examine(self, crops: Sequence[Crop]) -> list[Finding]:
        doubtful = [(crop.pixels, crop.focus) for crop in crops if crop.least_oddness is not None]
        oddnesses = iter(self._second_look().oddness(doubtful) if doubtful else ())
        return [
            self._finding(crop, None if crop.least_oddness is None else next(oddnesses)) for crop in crops
        ]

    def _finding(self, crop: Crop, oddness: float | None) -> Finding:
        if crop.task == "segment":
            return segmented(self._segmenter(), crop.pixels)
        if crop.task == "classify":
            return classified(self._classifier(), crop.pixels)
        is_flaw = oddness is None or crop.least_oddness is None or oddness > crop.least_oddness
        return self._named(crop, oddness) if is_flaw else Finding(oddness)

    def _named(self, crop: Crop, oddness: float | None) -> Finding:
        detections = self._detector().detect(crop.pixels, self._min_score) if self._manifest.detector else []
        best = next((found for found in detections if found.box.is_near(crop.focus)), None)
        return Finding(oddness, best.flaw_class, best.score) if best else Finding(oddness)


def _once(load: Callable[[], _Model]) -> Callable[[], _Model]:
    """Like `functools.cache`, but threads that ask together wait for one load."""
    lock, cached = threading.Lock(), cache(load)

    def loaded() -> _Model:
        with lock:
            return cached()

    return loaded
