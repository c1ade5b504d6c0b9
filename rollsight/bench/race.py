"""Runs the contenders in turn, round after round, so that a machine's changing speed falls on all alike."""

import multiprocessing
import os
import statistics
import tempfile
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from engines.arrays import Image
from engines.cores import usable_cores
from rollsight.bench import ours, peers
from rollsight.bench.material import Case, Form, Material, prepare
from rollsight.bench.peer_graphs import AUTOENCODER, PADIM, YOLO, write_peer_graphs

OURS, ONE_CORE, DECODER = "rollsight", "rollsight on one core", "decoding alone"
_FORM_NAMES = {Form.MEMORY: "memory", Form.JPEG: "JPEG", Form.PNG: "PNG"}
# A 99th percentile needs more frames than a rate does.
_LATENCY_ROUNDS = 4


class Spread(Struct):
    median: float
    least: float
    most: float

    @classmethod
    def of(cls, values: Sequence[float]) -> "Spread":
        return cls(*(round(value, 2) for value in (statistics.median(values), min(values), max(values))))


class Entry(Struct):
    contender: str
    frames_from: str
    mpx_per_s: Spread
    # rollsight's rate over this one's, on the same frames in the same round.
    ours_over_this: Spread
    peak_memory_mb: int


class Result(Struct):
    frames: str
    cores: int
    device: str
    entries: list[Entry]
    latency_median_ms: float
    latency_p99_ms: float
    forwarded_percent: float
    stage_shares: dict[str, float]


class _Contender(NamedTuple):
    name: str
    form: Form
    mpx_per_s: Callable[[Material, Form, float], float]


def _contenders(graphs: Path) -> Iterator[_Contender]:
    yield _Contender(OURS, Form.MEMORY, ours.whole_pipeline)
    if hasattr(os, "sched_setaffinity") and usable_cores() > 1:
        yield _Contender(ONE_CORE, Form.MEMORY, ours.on_one_core)
    for name, graph, run in (
        ("YOLOv5n, threaded", YOLO, partial(peers.yolo, graphs, True)),
        ("the paper's cascade", AUTOENCODER, partial(peers.paper_cascade, graphs)),
        ("PaDiM", PADIM, partial(peers.padim, graphs)),
    ):
        if (graphs / graph).exists():
            yield _Contender(name, Form.MEMORY, run)
    for form in (Form.JPEG, Form.PNG):
        yield _Contender(OURS, form, ours.whole_pipeline)
        yield _Contender(DECODER, form, peers.decoder)
        if form is Form.JPEG and (graphs / YOLO).exists():
            yield _Contender("YOLOv5n, threaded", form, partial(peers.yolo, graphs, True))
            yield _Contender("YOLOv5n, sequential", form, partial(peers.yolo, graphs, False))


def _own_process() -> ProcessPoolExecutor:
    """Each contender's memory is then its own, and none inherits another's threads."""
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))


def _race(material: Material, contenders: Sequence[_Contender], rounds: int, seconds: float) -> Result:
    with ExitStack() as stack:
        processes = [stack.enter_context(_own_process()) for _ in contenders]

        def one_round(for_s: float) -> list[float]:
            pairs = zip(contenders, processes, strict=True)
            return [
                process.submit(each.mpx_per_s, material, each.form, for_s).result() for each, process in pairs
            ]

        one_round(seconds / 10)
        rates = list(zip(*(one_round(seconds) for _ in range(rounds)), strict=True))
        our_rates = {each.form: own for each, own in zip(contenders, rates, strict=True) if each.name == OURS}
        entries = [
            Entry(
                each.name,
                _FORM_NAMES[each.form],
                Spread.of(own),
                Spread.of([one / other for one, other in zip(our_rates[each.form], own, strict=True)]),
                round(process.submit(ours.peak_memory_mb).result()),
            )
            for each, own, process in zip(contenders, rates, processes, strict=True)
        ]
        submit = processes[0].submit
        half_load = statistics.median(our_rates[Form.MEMORY]) / 2
        median_ms, p99_ms = submit(ours.latencies_ms, material, half_load, _LATENCY_ROUNDS * seconds).result()
        return Result(
            frames=str(material.case),
            cores=usable_cores(),
            device=submit(ours.precision, material).result(),
            entries=entries,
            latency_median_ms=round(median_ms, 1),
            latency_p99_ms=round(p99_ms, 1),
            forwarded_percent=round(submit(ours.forwarded_percent, material).result(), 3),
            stage_shares=submit(ours.stage_shares, material).result(),
        )


def race(
    cases: Sequence[Case],
    images: Sequence[Image],
    rounds: int,
    seconds: float,
    progress: Callable[[str], None],
) -> Iterator[Result]:
    """With no `images`, on generated cloth."""
    with tempfile.TemporaryDirectory(prefix="rollsight-bench-") as name:
        folder = Path(name)
        progress("Building the peers")
        with _own_process() as process:
            process.submit(write_peer_graphs, folder).result()
        if not (folder / YOLO).exists():
            progress("The peers' networks need torch: install the `train` extra to race them.")
        for case in cases:
            progress(f"Learning {case}")
            with _own_process() as process:
                material = process.submit(prepare, folder, case, images).result()
            progress(f"Timing {case}")
            yield _race(material, list(_contenders(folder)), rounds, seconds)
