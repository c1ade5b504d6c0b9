"""A job's own process. It reads an order and its files from a folder, and prints its events."""

import logging
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean, median

import cv2
import msgspec
import numpy as np

from engines.bundle import Engine
from engines.gate.compare import compare
from engines.learn import Frames, Reviewed, learn
from engines.learn.naming import with_better_names
from engines.predict import Predictor
from engines.vision.images import read_image
from hub.jobs.execution import ORDER_NAME, RESULT_NAME
from hub.jobs.words import Advanced, Event, Failed, Finished, Order, Picture, Said
from protocol.errors import InputError
from protocol.geometry import PixelBox

# The console and the lines come first, where they share a machine with a job.
NICENESS = 5
STEPS_TO_A_POINT = 10
LEAST_UNFLAGGED_SHARE, LEAST_UNFLAGGED_PX = 0.2, 1_000_000
# Pixel sizes closer than this are taken as the same.
SAME_SIZE_WITHIN = 0.05


def emit(event: Event) -> None:
    print(msgspec.json.encode(event).decode(), flush=True)


class _Progress:
    """The screener's steps fill the bar from a tenth to seven tenths."""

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


def _loaded(folder: Path, pictures: Sequence[Picture], mm_per_px: float | None) -> list[Reviewed]:
    """At one pixel size, whatever camera took them and however a photo was shrunk."""
    sizes = [picture.mm_per_px for picture in pictures if picture.mm_per_px]
    mm_per_px = mm_per_px or (median(sizes) if sizes else None)
    loaded = []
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
        loaded.append(Reviewed(name, image, flaws, harmless, tuple(name for name, _ in picture.flaws)))
    return loaded


def _clean(pictures: Sequence[Reviewed]) -> Frames:
    return [(each.name, each.image) for each in pictures if each.is_clean]


def _unflagged(frames: Frames, engine: Engine, order: Order) -> Frames:
    """Frames come as they ran. But if nearly all are flagged, the cloth has changed, and is to be learned."""
    predictor = Predictor(engine, order.sensitivity)
    kept = [frame for frame in frames if not predictor.predict(frame[1]).defects]
    kept_px = sum(image.shape[0] * image.shape[1] for _, image in kept)
    if len(kept) < LEAST_UNFLAGGED_SHARE * len(frames) or kept_px < LEAST_UNFLAGGED_PX:
        return frames
    emit(Said(f"Training on the {len(kept)} of {len(frames)} whole frames in which nothing is flagged."))
    return kept


def _mm_per_px(engine: Engine) -> float | None:
    if engine.manifest.screener is None:
        raise InputError("The article's engine has no screener to retrain. Learn the article again.")
    return engine.manifest.screener.mm_per_px


def _learn(order: Order, folder: Path) -> Finished:
    progress = _Progress()
    learned = learn(
        _clean(_loaded(folder, order.pictures, order.mm_per_px)),
        order.mm_per_px,
        second_look=not order.quick,
        quick=order.quick,
        progress=progress.begin,
        on_step=progress.on_step,
    )
    return _made(learned.engine, learned.notes, folder)


def _train(order: Order, folder: Path) -> Finished:
    parent, progress = Engine.load(folder / str(order.current_engine_id)), _Progress()
    pictures = _loaded(folder, order.pictures, _mm_per_px(parent))
    reviewed = [each for each in pictures if not each.is_clean]
    learned = learn(
        _unflagged(_clean(pictures), parent, order),
        _mm_per_px(parent),
        second_look=parent.manifest.second_look is not None,
        progress=progress.begin,
        into=parent.changed(f"retrained from {parent.id[:12]}", {}),
        reviewed=reviewed,
        on_step=progress.on_step,
    )
    if parent.manifest.second_look and not learned.engine.manifest.second_look:
        raise InputError(next(note for note in learned.notes if "second look" in note))
    progress.begin("Considering the names of flaws")
    engine, note = with_better_names(learned.engine, reviewed, order.naming_minutes, folder)
    return _made(engine, [*learned.notes, note], folder)


def _made(engine: Engine, notes: Sequence[str], folder: Path) -> Finished:
    for note in notes:
        emit(Said(note))
    engine.save(folder / RESULT_NAME)
    return Finished()


def _evaluate(order: Order, folder: Path) -> Finished:
    current, candidate = (Engine.load(folder / engine_id) for engine_id in order.engine_ids)
    reported = set()

    def progress(share: float) -> None:
        if (rounded := round(0.9 * share, 1)) not in reported:
            reported.add(rounded)
            emit(Advanced(rounded, "Running both engines on the held-out rolls"))

    pictures = _loaded(folder, order.pictures, _mm_per_px(current))
    if not pictures:
        raise InputError("No held-out picture is at a pixel size that the engines can judge.")
    return Finished(compare(current, candidate, order.sensitivity, pictures, progress))


def main(folder: Path) -> None:
    os.nice(NICENESS)
    logging.basicConfig(format="%(message)s")
    logging.getLogger("engines").setLevel(logging.INFO)
    order = msgspec.json.decode((folder / ORDER_NAME).read_bytes(), type=Order)
    try:
        emit({"learn": _learn, "train": _train, "evaluate": _evaluate}[order.kind](order, folder))
    except InputError as error:
        emit(Failed(str(error)))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
