"""An engine as it is being learned, and the steps that change it."""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from typing import Any, TypeVar

import numpy as np
from msgspec.structs import replace

from engines.arrays import Array, Image
from engines.bundle import Engine
from engines.calibrate import calibrate, megapixels
from engines.data.flaws import Form
from engines.learn.integers import with_integer_screener
from engines.learn.look import (
    measure_limits,
    measure_look,
    measure_pattern,
    measure_selvedge_handicap,
    measure_selvedge_px,
    with_hue,
)
from engines.learn.reviewed import Reviewed, corrections_of, harmless_windows
from engines.learn.swatches import good_swatch
from engines.manifest import ScreenerSpec, Tail
from engines.models.screener.adapt import adapt
from engines.models.screener.correct import correct
from engines.models.screener.descent import OnStep
from engines.models.screener.examples import Swatch
from engines.models.screener.infer import INT8_SCREENER_NAME, SCREENER_NAME
from engines.models.second_look.fit import with_second_look
from engines.models.second_look.infer import STATISTICS_NAME
from engines.models.second_look.weights import NoWeightsError
from engines.vision.camera_pattern import PATTERN_NAME
from engines.vision.cloth import find_cloth
from engines.vision.health import UnfitFrameError
from engines.vision.regions import is_clear_of_selvedge, peaks_above
from engines.vision.scorer import Scored, Scorer
from engines.vision.survey import grey_of
from protocol.errors import InputError

LEAST_MEGAPIXELS = 0.25
# What a dismissed mark is to score at most, and a confirmed flaw at least. The usual threshold is near 8.
_CORRECTED_SCORES = (0.0, 14.0)

Frames = Sequence[tuple[str, Image]]
_Result = TypeVar("_Result")


class Lesson:
    def __init__(self, frames: Frames, engine: Engine, pool: Executor) -> None:
        self.engine = engine
        # Those still fit to learn from; how the engine scores each now; and the cells of each that are flaws.
        self.frames = list(frames)
        self.scored: list[Scored] = []
        self._flawed: list[Array] = []
        # Those that a correction aimed at. Its marks would come back under lower thresholds.
        self._least_tails: Sequence[Tail] = ()
        self.notes: list[str] = []
        self._pool = pool

    @property
    def spec(self) -> ScreenerSpec:
        assert self.engine.manifest.screener is not None
        return self.engine.manifest.screener

    @property
    def megapixels(self) -> float:
        return megapixels([frame.scores for frame in self.scored])

    def _each_frame(self, work: Callable[[Image], _Result]) -> list[_Result]:
        """A frame that the work finds unfit is dropped for good, with a note."""
        pending = [(frame, self._pool.submit(work, frame[1])) for frame in self.frames]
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

    def _change(self, step: str, files: dict[str, bytes], spec: ScreenerSpec, **fields: Any) -> None:
        self.engine = self.engine.changed(step, files, screener=spec, **fields)
        self.scored = []
        self.scored = self._each_frame(Scorer(self.engine).score)

    def take_in(
        self, graph: bytes, line_outputs: tuple[int, ...], mm_per_px: float | None, *, note_camera: bool
    ) -> None:
        """Starts a new stage 1, and measures the article and the camera for it."""
        cloths = self._each_frame(lambda image: find_cloth(grey_of(image)))
        files = {SCREENER_NAME: graph}
        if note_camera and (pattern := measure_pattern(cloths)):
            files[PATTERN_NAME] = pattern.to_bytes()
            self.notes += pattern.describe()
        spec = ScreenerSpec(measure_look(cloths), mm_per_px, line_outputs=line_outputs)
        self.engine = self.engine.without(INT8_SCREENER_NAME, PATTERN_NAME, STATISTICS_NAME)
        self._change(f"learned from {len(cloths)} frames", files, spec, second_look=None)
        if self.megapixels < LEAST_MEGAPIXELS:
            raise InputError(
                f"{self.megapixels:.2f} megapixels of cloth is too little to learn from. "
                f"Give {LEAST_MEGAPIXELS} or more."
            )
        selvedge_px = measure_selvedge_px(self.scored)
        if selvedge_px != spec.look.selvedge_px:
            self._change(
                "selvedge measured", {}, replace(spec, look=replace(spec.look, selvedge_px=selvedge_px))
            )

    def calibrate(self) -> None:
        selvedge_px = self.spec.look.selvedge_px
        found = calibrate(
            [np.where(frame.cloth.margin_cells(selvedge_px), -np.inf, frame.raw) for frame in self.scored],
            self._least_tails,
        )
        shade_limit, colour_limit = measure_limits(self.scored, selvedge_px)
        look = replace(
            with_hue(self.spec.look, self.scored),
            selvedge_handicap=measure_selvedge_handicap(self.scored, found.tails, selvedge_px),
            shade_limit=shade_limit,
            colour_limit=colour_limit,
        )
        spec = replace(self.spec, look=look, tails=found.tails, block_scores=found.block_scores)
        self._change(f"calibrated on {self.megapixels:.1f} megapixels", {}, spec)
        self._flawed = found.flawed

    def swatches(self) -> list[Swatch]:
        pairs = zip(self.scored, self._flawed, strict=True)
        return [good_swatch(frame, cells, self.spec.look.selvedge_px) for frame, cells in pairs]

    def adapt(self, reviewed: Sequence[Reviewed] = (), on_step: OnStep | None = None) -> None:
        """The screener must be calibrated again after this."""
        corrections, notes = corrections_of(Scorer(self.engine), reviewed)
        self.notes += notes
        graph, step = self.engine.files[SCREENER_NAME], "screener adapted"
        if corrections:
            self._least_tails, tails = self.spec.tails, self.spec.tails[: len(Form)]
            quiet, sure = ([tail.zero + tail.scale * score for tail in tails] for score in _CORRECTED_SCORES)
            graph = correct(graph, self.swatches(), corrections, quiet, sure, on_step)
            step = f"screener corrected by {len(corrections)} reviews"
        else:
            graph = adapt(graph, self.swatches(), on_step)
        self._change(step, {SCREENER_NAME: graph}, self.spec)

    def quantise(self) -> None:
        """Last of the screener's steps."""
        if faster := with_integer_screener(self.engine, self.swatches()):
            self.engine = faster
        else:
            self.notes.append("On this cloth the screener needs full precision, which is a third slower.")

    def fit_second_look(self, reviewed: Sequence[Reviewed] = ()) -> None:
        peaks = [
            (frame, peak)
            for frame, cells in zip(self.scored, self._flawed, strict=True)
            for peak in peaks_above(np.where(cells, -np.inf, frame.scores), -np.inf)
            if is_clear_of_selvedge(peak, frame, self.spec.look.selvedge_px)
        ]
        harmless = harmless_windows(Scorer(self.engine), reviewed)
        try:
            self.engine = with_second_look(self.engine, peaks, self.megapixels, self._pool, harmless)
        except NoWeightsError as error:
            self.notes.append(f"{error} This engine has no second look, and misses fainter flaws.")
