"""The steps of `learn`, in order."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import dataclass
from importlib import resources
from typing import Any, TypeVar

import numpy as np
from msgspec.structs import replace

from engines.arrays import Array, Image
from engines.bundle import Engine
from engines.calibrate import block_table, find_flaws, fit_tail, local_peaks, megapixels
from engines.learn.look import measure_limits, measure_look, measure_pattern, measure_selvedge_px
from engines.learn.probe import describe, faintest_flaws
from engines.manifest import ScreenerSpec
from engines.models.detector.infer import with_starter_detector
from engines.models.second_look.fit import with_second_look
from engines.models.second_look.weights import NoWeightsError
from engines.references import SIDE_PX, with_references
from engines.vision.camera_pattern import PATTERN_NAME
from engines.vision.cascade import USUAL_MM_PER_PX, FirstStage
from engines.vision.cloth import find_cloth
from engines.vision.health import UnfitFrameError
from engines.vision.regions import Region, cut_region, flaw_peaks, peaks_above
from engines.vision.scorer import SCREENER_NAME, Scored, Scorer
from engines.vision.survey import grey_of
from protocol.errors import InputError
from protocol.recipe import Sensitivity

LEAST_MEGAPIXELS = 0.25
# With more flaws than this, good material shows a pattern that the screener cannot tell from them.
_MOST_FLAWS, _MOST_FLAWS_PER_MPX = 8, 4

Frames = Sequence[tuple[str, Image]]
_Result = TypeVar("_Result")


@dataclass(frozen=True)
class Learned:
    engine: Engine
    # What the user should know, a line each.
    notes: list[str]
    # What looked like flaws in the good material and was left out, with the name of its frame.
    flaws: list[tuple[str, Region]]


class _Lesson:
    """An engine as it is being made, and the frames that are still fit to learn from."""

    def __init__(self, frames: Frames, engine: Engine, pool: Executor) -> None:
        self.frames, self.engine, self.pool = list(frames), engine, pool
        self.notes: list[str] = []

    @property
    def spec(self) -> ScreenerSpec:
        assert self.engine.manifest.screener is not None
        return self.engine.manifest.screener

    def change_spec(self, step: str, **fields: Any) -> None:
        self.engine = self.engine.changed(step, {}, screener=replace(self.spec, **fields))

    def each_frame(self, work: Callable[[Image], _Result]) -> list[_Result]:
        """A frame that the work finds unfit is dropped for good, with a note."""
        pending = [(frame, self.pool.submit(work, frame[1])) for frame in self.frames]
        self.frames, results, reason = [], [], "no frames"
        for frame, future in pending:
            try:
                results.append(future.result())
                self.frames.append(frame)
            except UnfitFrameError as unfit:
                reason = str(unfit)
                self.notes.append(f"Left out {frame[0]}: {reason}.")
        if not results:
            raise InputError(f"There is nothing to learn from: {reason}.")
        return results

    def scored(self) -> list[Scored]:
        return self.each_frame(Scorer(self.engine).score)

    def take_in_look(self, graph: bytes, mm_per_px: float | None, note_camera: bool) -> None:
        cloths = self.each_frame(lambda image: find_cloth(grey_of(image)))
        files = {SCREENER_NAME: graph}
        if note_camera and (pattern := measure_pattern(cloths)):
            files[PATTERN_NAME] = pattern.to_bytes()
            self.notes += pattern.describe()
        spec = ScreenerSpec(measure_look(cloths), mm_per_px)
        self.engine = self.engine.changed(
            f"learned from {len(cloths)} frames", files, screener=spec, second_look=None
        )

        frames = self.scored()
        if (mpx := megapixels([frame.scores for frame in frames])) < LEAST_MEGAPIXELS:
            raise InputError(
                f"{mpx:.2f} megapixels of cloth is too little to learn from. Give {LEAST_MEGAPIXELS} or more."
            )
        selvedge_px = measure_selvedge_px(
            [frame.cloth for frame in frames], [frame.scores for frame in frames]
        )
        self.change_spec("selvedge measured", look=replace(spec.look, selvedge_px=selvedge_px))

    def calibrate(self) -> list[Array]:
        """Returns, for each frame, the cells that were left out as flaws."""
        frames = self.scored()
        flawed = find_flaws([frame.scores for frame in frames])
        good = [np.where(cells, -np.inf, frame.scores) for frame, cells in zip(frames, flawed, strict=True)]
        tail = fit_tail(local_peaks(good), megapixels(good))
        look = self.spec.look
        shade_limit, colour_limit = measure_limits(frames, look.selvedge_px)
        self.change_spec(
            f"calibrated on {megapixels(good):.1f} megapixels",
            look=replace(look, shade_limit=shade_limit, colour_limit=colour_limit),
            tail=tail,
            block_scores=block_table([(scores - tail.zero) / tail.scale for scores in good]),
        )
        return flawed

    def fit_second_look(self, frames: Sequence[Scored], flawed: Sequence[Array]) -> None:
        peaks = [
            (frame, peak)
            for frame, cells in zip(frames, flawed, strict=True)
            for peak in peaks_above(np.where(cells, -np.inf, frame.scores), -np.inf)
        ]
        try:
            self.engine = with_second_look(
                self.engine, peaks, megapixels([frame.scores for frame in frames]), self.pool
            )
        except NoWeightsError as error:
            self.notes.append(f"{error} This engine has no second look, and misses fainter flaws.")


def _reference_picture(frames: Sequence[Scored]) -> Image | None:
    frame = min(frames, key=lambda frame: float(frame.scores.max()))
    grey = frame.cloth.grey[:, frame.cloth.edges.inner]
    top, left = ((size - SIDE_PX) // 2 for size in grey.shape)
    return grey[top : top + SIDE_PX, left : left + SIDE_PX] if min(top, left) >= 0 else None


def starter_screener() -> bytes:
    return (resources.files("engines") / "starters" / SCREENER_NAME).read_bytes()


def learn(
    frames: Frames,
    mm_per_px: float | None,
    *,
    second_look: bool = True,
    inspecting_same_frames: bool = False,
    quick: bool = False,
    progress: Callable[[str], None] = lambda _: None,
    screener: bytes | None = None,
    into: Engine | None = None,
    refuse_blind: bool = True,
) -> Learned:
    """An engine from named frames of one article, which may hold a few flaws.

    With `inspecting_same_frames`, a fixed line is left to be reported, since it may be the cloth's.
    `screener` is a stage-1 graph to use in place of the starter. `into` gives its detector, if it has one.
    """
    engine = into.without(PATTERN_NAME) if into else Engine.empty()
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        lesson = _Lesson(frames, engine if engine.manifest.detector else with_starter_detector(engine), pool)
        progress("Measuring the cloth, the light and the camera")
        lesson.take_in_look(screener or starter_screener(), mm_per_px, note_camera=not inspecting_same_frames)
        progress("Setting the thresholds")
        flawed = lesson.calibrate()
        scored = lesson.scored()
        if second_look:
            progress("Fitting the second look")
            lesson.fit_second_look(scored, flawed)

    threshold = FirstStage(lesson.engine, Sensitivity(), mm_per_px or USUAL_MM_PER_PX).upper_threshold
    flaws = [
        (name, cut_region(frame, peak))
        for (name, _), frame in zip(lesson.frames, scored, strict=True)
        for peak in flaw_peaks(frame.scores, threshold)
    ]
    faintest = faintest_flaws(Scorer(lesson.engine), scored, threshold)
    if refuse_blind:
        _refuse_if_blind(faintest, 0 if inspecting_same_frames else len(flaws), scored)
    engine = with_references(lesson.engine, _reference_picture(scored))
    return Learned(engine, lesson.notes + describe(faintest, mm_per_px), flaws)


def _refuse_if_blind(
    faintest: dict[tuple[int, int], float | None], flaws: int, frames: Sequence[Scored]
) -> None:
    """An engine that sees nothing would pass every roll."""
    if sum(darker_by is not None for darker_by in faintest.values()) < 2:
        cause = "even black spots and lines painted on it were not found"
    elif flaws > _MOST_FLAWS + _MOST_FLAWS_PER_MPX * megapixels([frame.scores for frame in frames]):
        cause = f"{flaws} places in the good material look like flaws"
    else:
        return
    raise InputError(
        f"rollsight cannot inspect this article: {cause}. A print or a large pattern does that, and so do "
        "frames of several articles."
    )
