"""One roll or lot through the node's own pipeline and worker, in one process and with no hub."""

import itertools
import math
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from threading import Event

from msgspec.structs import replace

from engines.bundle import Engine
from engines.cores import usable_cores
from engines.vision.cascade import SecondStage
from node.conveyor import Conveyor
from node.dispatch import Dispatcher
from node.lanes import own_worker
from node.marks import Marks
from node.mount import Mount
from node.pieces.pipeline import PiecePipeline
from node.pipeline import Pipeline
from node.recorder import Recorder
from node.screening import Setup
from node.sources.frame import Source
from node.sources.replay import Replay
from node.watches import Watches
from protocol.errors import InputError
from protocol.geometry import UM_PER_M
from protocol.recipe import Recipe
from protocol.records import Piece, Record, RollEnded, RollStarted, Segment

# Files can wait, and a worker in this process is slow only when the whole machine is.
WORKER_TIMEOUT_S = 300.0


@dataclass(frozen=True)
class InspectedRoll:
    started: RollStarted
    ended: RollEnded
    segments: list[Segment]
    frames: int
    megapixels: float
    seconds: float


def inspect_roll(
    source: Source,
    engine: Engine,
    recipe: Recipe,
    mm_per_px: float,
    photo_folder: Path | None = None,
    progress: Callable[[float], None] = lambda metres: None,
    *,
    store: Callable[[Record, Mapping[str, bytes]], None] | None = None,
    on_verdict: Callable[[], None] = lambda: None,
    mounts: Sequence[Mount] = (),
) -> InspectedRoll:
    """Photos go to `photo_folder` as they are made, named by their hashes, and to `store` with each record.

    With neither, none are made. `on_verdict` is called as each frame is recorded, in order.
    A source with several cameras needs their `mounts`, unless it is a tape.
    """
    records: list[Record] = []

    def write(record: Record, photos: Mapping[str, bytes], _bookmark: bytes) -> None:
        records.append(record)
        if photo_folder is not None:
            for name, jpeg in photos.items():
                (photo_folder / name).write_bytes(jpeg)
        if store is not None:
            store(record, photos)
        progress(recorder.odometer_um / UM_PER_M)

    tape = source if isinstance(source, Replay) else None
    mounts = tape.head.mounts if tape else mounts or [Mount("camera", mm_per_px)]
    setup = Setup.of(recipe, engine, [mount.mm_per_px for mount in mounts])
    marks = Marks(write, new_epoch=itertools.count().__next__)
    marks.now = replace(marks.now, at_um=tape.head.from_um if tape else 0)
    recorder = Recorder(
        mounts,
        marks,
        simulated=source.simulated,
        with_photos=bool(photo_folder or store),
        on_verdict=on_verdict,
    )
    seconds = _run_alone(partial(Pipeline, source, lambda: setup), recorder, SecondStage(engine))
    [started] = (record for record in records if isinstance(record, RollStarted))
    [ended] = (record for record in records if isinstance(record, RollEnded))
    if tape and tape.to_um is not None:
        ended = replace(ended, at_um=tape.to_um)
    segments = [record for record in records if isinstance(record, Segment)]
    megapixels = recorder.frames * math.prod(source.shape[:2]) / 1e6
    return InspectedRoll(started, ended, segments, recorder.frames, megapixels, seconds)


def inspect_lot(
    source: Source,
    engine: Engine,
    recipe: Recipe,
    mm_per_px: float,
    take: Callable[[Piece, Mapping[str, bytes]], None],
    *,
    with_photos: bool,
) -> tuple[RollStarted, float]:
    """`take` gets each piece in turn, with its photos. Gives the lot's start mark and the seconds taken."""
    starts: list[RollStarted] = []

    def write(record: Record, photos: Mapping[str, bytes], _bookmark: bytes) -> None:
        if isinstance(record, Piece):
            take(record, photos)
        elif isinstance(record, RollStarted):
            starts.append(record)

    setup, second_stage = Setup.of(recipe, engine, [mm_per_px]), SecondStage(engine)
    second_stage.load()
    marks = Marks(write, new_epoch=itertools.count().__next__)
    recorder = Recorder([Mount("camera", mm_per_px)], marks, simulated=source.simulated)
    pipeline = partial(PiecePipeline, source, lambda: setup, with_photos=with_photos)
    seconds = _run_alone(pipeline, recorder, second_stage)
    return starts[0], seconds


def _run_alone(
    pipeline: Callable[[Dispatcher, Recorder, Event, Watches], Conveyor],
    recorder: Recorder,
    second_stage: SecondStage,
) -> float:
    """Gives the seconds that it took."""
    failed = Event()
    refusals: list[InputError] = []

    def on_failure(error: Exception) -> None:
        # An engine that cannot run here ends the run. One crop that fails costs only its frame.
        if isinstance(error, InputError):
            refusals.append(error)
            failed.set()

    dispatcher, watches = Dispatcher(WORKER_TIMEOUT_S), Watches()
    started_s = time.perf_counter()
    with own_worker(dispatcher, lambda _: second_stage, on_failure, failed, watches, usable_cores()):
        pipeline(dispatcher, recorder, failed, watches).run()
    if refusals:
        raise refusals[0]
    return time.perf_counter() - started_s
