"""Training and the gate, for leather and zippers."""

from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from engines.bundle import Engine
from engines.gate.pieces import compare_on_pieces
from engines.pieces.retraining import retrained
from engines.pieces.reviewed import Outlined
from hub.jobs.piece_sets import flaw_numbers_of
from hub.jobs.words import Finished, Order
from hub.jobs.working import NOTHING_TO_JUDGE, Progress, gate_progress, loaded, made
from protocol.errors import InputError


def train(order: Order, folder: Path) -> Finished:
    parent, progress = Engine.load(folder / str(order.current_engine_id)), Progress()
    pictures = list(_outlined(order, folder, parent))
    progress.begin(f"Training on {len(pictures)} pictures")
    return made(retrained(parent, pictures, order.naming_minutes, progress.on_step), [], folder)


def evaluate(order: Order, folder: Path) -> Finished:
    current, candidate = (Engine.load(folder / engine_id) for engine_id in order.engine_ids)
    if not (pictures := list(_outlined(order, folder, current))):
        raise InputError(NOTHING_TO_JUDGE)
    return Finished(compare_on_pieces(current, candidate, pictures, gate_progress("lots")))


def _outlined(order: Order, folder: Path, engine: Engine) -> Iterator[Outlined]:
    """A model that names no pixel size takes each picture as it is."""
    segmenter = engine.manifest.segmenter
    for picture in order.pictures:
        for each in loaded(folder, [picture], segmenter.mm_per_px if segmenter else None):
            size = each.image.shape[1::-1]
            numbers = cv2.resize(flaw_numbers_of(picture), size, interpolation=cv2.INTER_NEAREST_EXACT)
            yield Outlined(**vars(each), flaw_numbers=np.asarray(numbers, np.uint8))
