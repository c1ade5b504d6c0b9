"""The steps of `learn`, in order, and what it tells the user."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from importlib import resources

from engines.arrays import Image
from engines.bundle import Engine
from engines.cores import usable_cores
from engines.data.flaws import Form
from engines.learn.lesson import Frames, Lesson
from engines.learn.probe import Faintest, describe, faintest_flaws
from engines.learn.reviewed import Reviewed
from engines.models.detector.infer import with_starter_detector
from engines.models.screener.descent import OnStep
from engines.models.screener.examples import Swatch
from engines.models.screener.infer import SCREENER_NAME
from engines.pieces.close_ups import close_ups
from engines.references import SIDE_PX, with_references
from engines.vision.cascade import USUAL_MM_PER_PX, FirstStage
from engines.vision.regions import Region, cut_region, flaw_peaks
from engines.vision.scorer import Scored, Scorer
from protocol.errors import InputError
from protocol.recipe import Sensitivity

LINE_OUTPUTS = (int(Form.STREAK), int(Form.CURVE))
# With more flaws than this, good material shows a pattern that the screener cannot tell from them.
_MOST_FLAWS, _MOST_FLAWS_PER_MPX = 8, 4


@dataclass(frozen=True)
class Learned:
    engine: Engine
    # What the user should know, a line each.
    notes: list[str]
    # What looked like flaws in the good material and was left out, with the name of its frame.
    flaws: list[tuple[str, Region]]


def starter_screener() -> bytes:
    return (resources.files("engines") / "starters" / SCREENER_NAME).read_bytes()


def screener_of(engine: Engine | None) -> bytes:
    """The engine's own screener network, if it has one, or else the starter."""
    is_ours = engine and engine.manifest.screener and engine.manifest.screener.line_outputs == LINE_OUTPUTS
    return engine.files[SCREENER_NAME] if engine and is_ours else starter_screener()


def good_swatches(frames: Frames) -> list[Swatch]:
    """An article's cloth to train on, less the flaws that the starter finds in it."""
    with ThreadPoolExecutor(usable_cores()) as pool:
        lesson = Lesson(frames, Engine.empty(), pool)
        lesson.take_in(starter_screener(), LINE_OUTPUTS, None, note_camera=True)
        lesson.calibrate()
    return lesson.swatches()


def learn(
    frames: Frames,
    mm_per_px: float | None,
    *,
    second_look: bool = True,
    inspecting_same_frames: bool = False,
    quick: bool = False,
    progress: Callable[[str], None] = lambda _: None,
    into: Engine | None = None,
    screener: bytes | None = None,
    baseline: bool = False,
    reviewed: Sequence[Reviewed] = (),
    on_step: OnStep | None = None,
) -> Learned:
    """An engine from named frames of one article, which may hold a few flaws.

    With `inspecting_same_frames`, a fixed line is left to be reported, since it may be the cloth's.
    `quick` calibrates the screener as it is. `into` gives the detector and screener to start from, unless
    `screener` does. A `baseline` is any other stage-1 graph: it is only calibrated, and kept even if blind.
    The screener also learns from the `reviewed` pictures which marks are flaws and which are harmless.
    """
    engine = into if into and into.manifest.detector else with_starter_detector(into or Engine.empty())
    with ThreadPoolExecutor(usable_cores()) as pool:
        lesson = Lesson(close_ups(frames), engine, pool)
        progress("Measuring the cloth, the light and the camera")
        graph, line_outputs = screener or screener_of(into), () if baseline else LINE_OUTPUTS
        lesson.take_in(graph, line_outputs, mm_per_px, note_camera=not inspecting_same_frames)
        lesson.calibrate()
        if not (quick or baseline):
            progress("Adapting the screener")
            lesson.adapt(reviewed, on_step)
            lesson.calibrate()
        if not baseline:
            lesson.quantise()
        if second_look:
            progress("Fitting the second look")
            lesson.fit_second_look(reviewed)

    threshold = FirstStage(lesson.engine, Sensitivity(), mm_per_px or USUAL_MM_PER_PX).upper_threshold
    flaws = [
        (name, cut_region(frame, peak))
        for (name, _), frame in zip(lesson.frames, lesson.scored, strict=True)
        for peak in flaw_peaks(frame.scores, threshold)
    ]
    faintest = faintest_flaws(Scorer(lesson.engine), lesson.scored, threshold)
    if not baseline:
        _refuse_if_blind(faintest, 0 if inspecting_same_frames else len(flaws), lesson.megapixels)
    engine = with_references(lesson.engine, _reference_picture(lesson.scored))
    return Learned(engine, lesson.notes + describe(faintest, mm_per_px), flaws)


def _reference_picture(frames: Sequence[Scored]) -> Image | None:
    frame = min(frames, key=lambda frame: float(frame.scores.max()))
    grey = frame.cloth.grey[:, frame.cloth.edges.inner]
    top, left = ((size - SIDE_PX) // 2 for size in grey.shape)
    return grey[top : top + SIDE_PX, left : left + SIDE_PX] if min(top, left) >= 0 else None


def _refuse_if_blind(faintest: Faintest, flaws: int, mpx: float) -> None:
    """An engine that sees nothing would pass every roll."""
    if sum(darker_by is not None for darker_by in faintest.values()) < 2:
        cause = "even black spots and lines painted on it were not found"
    elif flaws > _MOST_FLAWS + _MOST_FLAWS_PER_MPX * mpx:
        cause = f"{flaws} places in the good material look like flaws"
    else:
        return
    raise InputError(
        f"This article cannot be inspected: {cause}. A print or a large pattern does that, and so do "
        "frames of several articles."
    )
