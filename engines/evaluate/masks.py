"""A segmenter's accuracy, pixel by pixel, in normal and in low light."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from msgspec import Struct

from engines.arrays import Array, Image
from engines.bundle import Engine
from engines.cores import usable_cores
from engines.data.low_light import in_low_light
from engines.data.masked import MaskedImage, MaskedSet
from engines.evaluate.statistics import Estimate, resampled
from engines.predict import Predictor
from protocol.errors import InputError
from protocol.progress import with_progress


class PixelFigures(Struct, frozen=True):
    """Over the pixels of all images together."""

    iou: Estimate
    dice: float
    # None if no pixel was given this class.
    precision: float | None
    recall: float


class MaskFigures(Struct, frozen=True):
    # Over the flaws that the images show. Sound leather is not one of them.
    mean_iou: Estimate
    classes: dict[str, PixelFigures]
    # Pixels by true class (rows) and by the class given (columns), with sound leather first.
    confusion: list[list[int]]
    # Images that could not be judged. All of their flaws count as missed.
    uninspected: int


class MaskReport(Struct, frozen=True):
    engine_id: str
    notes: list[str]
    images: int
    classes: tuple[str, ...]
    normal_light: MaskFigures
    low_light: MaskFigures


def evaluate_masks(engine: Engine, masked: MaskedSet, mm_per_px: float | None = None) -> MaskReport:
    """On the test part, or else the valid part; never on the part that is for training."""
    tested = masked.of_parts("test" if masked.of_parts("test").images else "valid", None)
    predictor = Predictor(engine, mm_per_px=mm_per_px)
    tested = tested.numbered_as(predictor.classes)
    if not any(each.mask.any() for each in tested.images):
        raise InputError("No mask outside the part for training shows a flaw, so there is no IoU to measure.")
    notes = ["These figures hold only if the engine was made without these images."]
    if unknown := tested.classes[len(predictor.classes) :]:
        notes.append(f"The segmenter has no class named {', '.join(unknown)}, which scores 0.")
    normal, dim = (mask_figures(tested, confusions(predictor, tested, low)) for low in (False, True))
    return MaskReport(engine.id, notes, len(tested.images), tested.classes, normal, dim)


def confusions(predictor: Predictor, masked: MaskedSet, low_light: bool) -> list[Array | None]:
    """One for each image, or None where it could not be judged."""

    def confusion(number: int, each: MaskedImage) -> Array | None:
        image = in_low_light(each.image, np.random.default_rng(number)) if low_light else each.image
        mask = predictor.predict(image).mask
        return None if mask is None else confusion_of(each.mask, mask, len(masked.classes))

    with ThreadPoolExecutor(usable_cores()) as pool:
        tables = pool.map(confusion, range(len(masked.images)), masked.images)
        doing = "Judging images in low light" if low_light else "Judging images"
        return list(with_progress(tables, doing, len(masked.images)))


def confusion_of(truth: Image, given: Image, class_count: int) -> Array:
    side = 1 + class_count
    pairs = truth.astype(np.uint16) * side + given
    return np.bincount(pairs.ravel(), minlength=side**2).reshape(side, side)


def mask_figures(masked: MaskedSet, by_image: Sequence[Array | None]) -> MaskFigures:
    """`by_image` is as `confusions` gives it."""
    tables = np.stack(
        [
            confusion_of(each.mask, np.zeros_like(each.mask), len(masked.classes)) if table is None else table
            for each, table in zip(masked.images, by_image, strict=True)
        ]
    )
    # Each is (images, classes).
    shared, given, true = tables.diagonal(0, 1, 2)[:, 1:], tables.sum(1)[:, 1:], tables.sum(2)[:, 1:]
    shown = np.flatnonzero(true.any(axis=0))

    def iou(indexes: Array) -> Estimate:
        def mean(some: Array) -> float:
            both, either, present = (
                each[some][:, indexes].sum(0) for each in (shared, given + true - shared, true)
            )
            return float(np.mean(both[present > 0] / either[present > 0])) if present.any() else np.nan

        return resampled(mean, len(tables))

    def pixel_figures(index: int) -> PixelFigures:
        both, claimed, present = (int(each[:, index].sum()) for each in (shared, given, true))
        precision = both / claimed if claimed else None
        return PixelFigures(iou(np.array([index])), 2 * both / (claimed + present), precision, both / present)

    return MaskFigures(
        iou(shown),
        {masked.classes[index]: pixel_figures(index) for index in shown.tolist()},
        tables.sum(0).tolist(),
        sum(table is None for table in by_image),
    )
