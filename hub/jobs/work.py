"""A job's own process. It reads an order and its files from a folder, and prints its events."""

import logging
import os
import sys
from collections.abc import Sequence
from pathlib import Path

import msgspec

from engines.bundle import Engine
from engines.gate.compare import compare
from engines.learn import Frames, Reviewed, learn
from engines.learn.naming import with_better_names
from engines.predict import Predictor
from hub.jobs import piece_work
from hub.jobs.execution import ORDER_NAME
from hub.jobs.words import Failed, Finished, Order, Said
from hub.jobs.working import NOTHING_TO_JUDGE, Progress, emit, gate_progress, loaded, made
from protocol.errors import InputError

# The console and the lines come first, where they share a machine with a job.
NICENESS = 5
LEAST_UNFLAGGED_SHARE, LEAST_UNFLAGGED_PX = 0.2, 1_000_000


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
    progress = Progress()
    learned = learn(
        _clean(loaded(folder, order.pictures, order.mm_per_px)),
        order.mm_per_px,
        second_look=not order.quick,
        quick=order.quick,
        progress=progress.begin,
        on_step=progress.on_step,
    )
    return made(learned.engine, learned.notes, folder)


def _train(order: Order, folder: Path) -> Finished:
    parent, progress = Engine.load(folder / str(order.current_engine_id)), Progress()
    pictures = loaded(folder, order.pictures, _mm_per_px(parent))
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
    return made(engine, [*learned.notes, note], folder)


def _evaluate(order: Order, folder: Path) -> Finished:
    current, candidate = (Engine.load(folder / engine_id) for engine_id in order.engine_ids)
    pictures = loaded(folder, order.pictures, _mm_per_px(current))
    if not pictures:
        raise InputError(NOTHING_TO_JUDGE)
    return Finished(compare(current, candidate, order.sensitivity, pictures, gate_progress("rolls")))


def main(folder: Path) -> None:
    os.nice(NICENESS)
    logging.basicConfig(format="%(message)s")
    logging.getLogger("engines").setLevel(logging.INFO)
    order = msgspec.json.decode((folder / ORDER_NAME).read_bytes(), type=Order)
    of_cloth = {"learn": _learn, "train": _train, "evaluate": _evaluate}
    of_pieces = {"train": piece_work.train, "evaluate": piece_work.evaluate}
    try:
        emit((of_cloth if order.material == "cloth" else of_pieces)[order.kind](order, folder))
    except InputError as error:
        emit(Failed(str(error)))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
