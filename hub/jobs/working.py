"""What every kind of work shares: reading its pictures, telling its progress, and leaving its engine."""

from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import fmean, median

import cv2
import msgspec
import numpy as np

from engines.bundle import Engine
from engines.learn import Reviewed
from engines.vision.images import read_image
from hub.jobs.execution import RESULT_NAME
from hub.jobs.words import Advanced, Event, Finished, Picture, Said
from protocol.geometry import PixelBox

STEPS_TO_A_POINT = 10
# Pixel sizes closer than this are taken as the same.
SAME_SIZE_WITHIN = 0.05
NOTHING_TO_JUDGE = "No held-out picture is at a pixel size that the engines can judge."


def emit(event: Event) -> None:
    print(msgspec.json.encode(event).decode(), flush=True)


class Progress:
    """Training's steps fill the bar from a tenth to seven tenths."""

    def __init__(self) -> None:
        self._step, self._share = "", 0.0
        self._losses: list[float] = []

    def begin(self, step: str) -> None:
        self._step, self._share = step, self._share + 0.05
        emit(Advanced(self._share, step))

    def on_step(self, share: float, loss: float) -> None:
        self._losses.append(loss)
        if len(self._losses) == STEPS_TO_A_POINT:
            self._share = 0.1 + 0.6 * share
            emit(Advanced(self._share, self._step, fmean(self._losses)))
            self._losses.clear()


def loaded(folder: Path, pictures: Sequence[Picture], mm_per_px: float | None) -> list[Reviewed]:
    """At one pixel size, whatever camera took them and however a photo was shrunk."""
    sizes = [picture.mm_per_px for picture in pictures if picture.mm_per_px]
    mm_per_px = mm_per_px or (median(sizes) if sizes else None)
    read = []
    for picture in pictures:
        image = read_image(folder / picture.sha256)
        zoom = picture.mm_per_px / mm_per_px if picture.mm_per_px and mm_per_px else 1.0
        name = picture.name or f"a photo of roll {picture.roll}"
        if not 1 / 4 <= zoom <= 4:
            emit(Said(f"Left out {name}: its pixel size is too far from the engine's."))
            continue
        if abs(zoom - 1) < SAME_SIZE_WITHIN:
            zoom = 1.0
        else:
            method = cv2.INTER_AREA if zoom < 1 else cv2.INTER_CUBIC
            image = np.asarray(cv2.resize(image, None, fx=zoom, fy=zoom, interpolation=method), np.uint8)
        flaws, harmless = (
            tuple(PixelBox(*(round(edge * zoom) for edge in box)) for box in boxes)
            for boxes in ([box for _, box in picture.flaws], picture.harmless)
        )
        read.append(Reviewed(name, image, flaws, harmless, tuple(name for name, _ in picture.flaws)))
    return read


def gate_progress(runs: str) -> Callable[[float], None]:
    reported = set()

    def progress(share: float) -> None:
        if (rounded := round(0.9 * share, 1)) not in reported:
            reported.add(rounded)
            emit(Advanced(rounded, f"Running both engines on the held-out {runs}"))

    return progress


def made(engine: Engine, notes: Sequence[str], folder: Path) -> Finished:
    for note in notes:
        emit(Said(note))
    engine.save(folder / RESULT_NAME)
    return Finished()
