"""Runs an engine over labelled images, through the same code as `predict`, and gathers the figures."""

import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from msgspec import Struct

from engines.bundle import Engine
from engines.cores import usable_cores
from engines.data.labelled import LabelledImage, LabelledSet
from engines.evaluate.classes import BoxFigures, ClassFigures, box_figures, class_figures
from engines.evaluate.forwarding import ForwardingFigures, forwarding_figures, time_stage_2
from engines.evaluate.images import ImageFigures, image_figures
from engines.evaluate.judged import Judged
from engines.evaluate.roll import RollFigures, roll_figures
from engines.models.detector.infer import Detector
from engines.models.detector.quality import Matches, detect_and_match, match
from engines.predict import Prediction, Predictor
from engines.vision.cascade import USUAL_MM_PER_PX, FirstStage
from engines.vision.images import ImageError, read_image
from protocol.errors import InputError
from protocol.progress import with_progress
from protocol.recipe import Sensitivity


class Report(Struct, frozen=True):
    engine_id: str
    sensitivity: Sensitivity
    # What to bear in mind, a line each.
    notes: list[str]
    # The reason for each image that could not be judged.
    uninspected: dict[str, str]
    images: ImageFigures
    classes: dict[str, ClassFigures]
    boxes: BoxFigures | None
    roll: RollFigures | None
    forwarding: ForwardingFigures | None


class _Result(NamedTuple):
    judged: Judged
    matches: Matches
    stage_1_s: float = 0.0


def evaluate(
    engine: Engine, labelled: LabelledSet, sensitivity: Sensitivity, mm_per_px: float | None = None
) -> Report:
    images, notes = _test_images(labelled)
    screener, detector_spec = engine.manifest.screener, engine.manifest.detector
    mm_per_px = mm_per_px or (screener.mm_per_px if screener else None)
    if mm_per_px is None:
        mm_per_px = USUAL_MM_PER_PX
        notes.append(f"Areas and points assume {mm_per_px} mm a pixel. Give --mm-per-px.")
    known_classes = detector_spec.classes if detector_spec else ()
    boxed_classes = {label.flaw_class for image in images for label in image.labels if label.box}

    predictor = Predictor(engine, sensitivity, mm_per_px)
    first_stage = FirstStage(engine, sensitivity, mm_per_px) if screener else None
    detector = Detector(engine) if boxed_classes.intersection(known_classes) else None
    with ThreadPoolExecutor(usable_cores()) as pool:
        coming = pool.map(lambda image: _judge(image, predictor, first_stage, detector), images)
        results = list(with_progress(coming, "Judging images", len(images)))

    judged = [result.judged for result in results]
    stage_1_s = sum(result.stage_1_s for result in results if result.judged.inspected)
    if detector and (unknown := sorted(boxed_classes.difference(known_classes))):
        notes.append(f"The detector has no class named {', '.join(unknown)}, which scores 0 in its mAP.")
    return Report(
        engine_id=engine.id,
        sensitivity=sensitivity,
        notes=notes,
        uninspected={
            str(one.image.path): why for one in judged if (why := one.prediction.uninspected_reason)
        },
        images=image_figures(judged),
        classes=class_figures(judged, known_classes),
        boxes=box_figures([result.matches for result in results if result.judged.located])
        if detector
        else None,
        roll=roll_figures(judged, mm_per_px),
        forwarding=forwarding_figures(judged, stage_1_s, time_stage_2(engine)) if screener else None,
    )


def _test_images(labelled: LabelledSet) -> tuple[Sequence[LabelledImage], list[str]]:
    """The test part, or else the valid part; never the part that is for training."""
    images = labelled.of_parts("test" if labelled.of_parts("test") else "valid", None)
    if not images:
        raise InputError(
            "All of these images are for training. Give a valid or test part, kept apart from them."
        )
    if left_out := len(labelled.images) - len(images):
        notes = [f"Left out {left_out} images that are for training or calibration."]
    else:
        notes = ["These figures hold only if the engine was made without these images."]
    trained_on = {image.photograph for image in labelled.of_parts("train")}
    if copies := sum(image.photograph in trained_on for image in images):
        notes.append(f"{copies} images are copies of training photographs, which flatters the figures.")
    return images, notes


def _judge(
    image: LabelledImage, predictor: Predictor, first_stage: FirstStage | None, detector: Detector | None
) -> _Result:
    all_missed = match([], *image.located(1, 1))
    try:
        pixels = read_image(image.path)
    except ImageError as error:
        return _Result(Judged(image, Prediction(None, uninspected_reason=str(error))), all_missed)
    prediction = predictor.predict(pixels)
    rows, columns = pixels.shape[:2]
    cloth_px, began_s = columns, time.thread_time()
    if first_stage:
        screened = first_stage.screen(pixels)
        cloth_px = screened.right_px - screened.left_px
    stage_1_s = time.thread_time() - began_s
    judged = Judged(image, prediction, (rows, columns), cloth_px)
    matches = detect_and_match(detector, image, pixels) if detector and judged.inspected else all_missed
    return _Result(judged, matches, stage_1_s)
