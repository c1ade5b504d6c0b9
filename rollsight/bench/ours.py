"""rollsight's side: the node's own pipeline and worker, from the source to the outbox on disk."""

import os
import tempfile
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from functools import cache
from pathlib import Path

import cv2
import numpy as np

from engines.bundle import Engine
from engines.models.screener.infer import Screener
from engines.references import prove
from engines.vision.cascade import FirstStage, SecondStage
from engines.vision.scorer import Scorer
from engines.vision.tiles import score_in_tiles
from node.outbox import Outbox
from node.sources.frame import Frame
from node.standalone import inspect_roll
from protocol.errors import InputError
from protocol.recipe import Recipe, Sensitivity
from rollsight.bench.material import MM_PER_PX, ONE_FLAWED_IN, Form, Material
from rollsight.bench.peers import Load, loads
from rollsight.timed_roll import TimedRoll

_OUTBOX_BYTES = 100_000_000
# One lap. Stage 2 loads during it, once for a whole shift, so it is not timed.
_WARM_UP_FRAMES = ONE_FLAWED_IN


def _laps(
    frames: Sequence[Load], seconds: float, period_s: float, captured_s: list[float]
) -> Iterator[Frame]:
    """Whole laps for about `seconds` after the warm-up, at most one frame each `period_s`."""
    yield from (Frame("warm-up", load) for load in frames)
    if period_s:
        # The warm-up's frames must be through, or the first timed ones would queue behind them.
        time.sleep(1)
    started_s = time.perf_counter()
    while time.perf_counter() < started_s + seconds:
        for load in frames:
            # A frame that waits for room has been captured all the same.
            captured_s.append(started_s + len(captured_s) * period_s)
            if (early_s := captured_s[-1] - time.perf_counter()) > 0:
                time.sleep(early_s)
            yield Frame("timed", load)


@cache
def _engine(material: Material) -> Engine:
    return prove(Engine.load(material.engine_path))


def _run(
    material: Material, form: Form, seconds: float, period_s: float = 0
) -> tuple[list[float], list[float]]:
    """When each timed frame was captured, and when every frame had its verdict."""
    engine, frames = _engine(material), loads(material, form)
    captured_s, judged_s = list[float](), list[float]()
    source = TimedRoll(frames[0]().shape, lambda _: _laps(frames, seconds, period_s, captured_s))
    with (
        tempfile.TemporaryDirectory() as folder,
        closing(Outbox(Path(folder) / "outbox", _OUTBOX_BYTES)) as outbox,
    ):
        roll = inspect_roll(
            source,
            engine,
            Recipe("bench", 1, engine.id),
            MM_PER_PX,
            store=outbox.write,
            on_verdict=lambda: judged_s.append(time.perf_counter()),
        )
    for segment in roll.segments:
        if segment.uninspected_reason:
            raise InputError(
                f"No speed can be stated, as some cloth was uninspected: {segment.uninspected_reason}."
            )
    return captured_s, judged_s


def whole_pipeline(material: Material, form: Form, seconds: float) -> float:
    """Mpx/s."""
    times_s = _run(material, form, seconds)[1][_WARM_UP_FRAMES - 1 :]
    return (len(times_s) - 1) * material.case.megapixels / (times_s[-1] - times_s[0])


def on_one_core(material: Material, form: Form, seconds: float) -> float:
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    return whole_pipeline(material, form, seconds)


def latencies_ms(material: Material, mpx_per_s: float, seconds: float) -> list[float]:
    """The median and the 99th percentile, from each frame's capture to its verdict, at this steady rate."""
    captured_s, judged_s = _run(material, Form.MEMORY, seconds, material.case.megapixels / mpx_per_s)
    waits_s = np.subtract(judged_s[_WARM_UP_FRAMES:], captured_s)
    return [float(wait_s) * 1000 for wait_s in np.quantile(waits_s, [0.5, 0.99])]


def peak_memory_mb() -> float:
    # The peak that getrusage gives includes the parent's.
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 1000


def precision(material: Material) -> str:
    return _engine(material).device.name


def forwarded_percent(material: Material) -> float:
    """The share of the clean frames that stage 2 is shown."""
    stage, clean = FirstStage(_engine(material), Sensitivity(), MM_PER_PX), loads(material, Form.MEMORY)[1:]
    crops = [region.crop.pixels for load in clean for region in stage.screen(load()).regions]
    return (
        100
        * sum(crop.shape[0] * crop.shape[1] for crop in crops)
        / (len(clean) * material.case.megapixels * 1e6)
    )


def stage_shares(material: Material) -> dict[str, float]:
    """Each stage's share of the processor's time, from JPEG files on one thread."""
    engine, spent_ns = _engine(material), Counter[str]()
    first, second = FirstStage(engine, Sensitivity(), MM_PER_PX), SecondStage(engine)
    scorer, network = Scorer(engine), Screener(engine)
    second.load()

    @contextmanager
    def timed(stage: str) -> Iterator[None]:
        started_ns = time.thread_time_ns()
        yield
        spent_ns[stage] += time.thread_time_ns() - started_ns

    cv2.setNumThreads(1)
    for load in loads(material, Form.JPEG):
        with timed("decoding"):
            image = load()
        picture = scorer.score(image).picture
        with timed("network"):
            score_in_tiles(network, picture, scorer.spec.reach_px)
        with timed("rest of stage 1"):
            regions = first.screen(image).regions
        with timed("stage 2"):
            second.examine([region.crop for region in regions])
    spent_ns["rest of stage 1"] -= spent_ns["network"]
    return {stage: spent / spent_ns.total() for stage, spent in spent_ns.items()}
