"""Trains a detector on labelled boxes, within a budget, and picks its cut-off on images kept back."""

import logging
import time
from collections.abc import Sequence

import msgspec
import numpy as np
import torch
from torch import Tensor

from engines.bundle import Engine
from engines.data.labelled import LabelledImage, LabelledSet
from engines.data.noise import Rng
from engines.models.detector.architectures import ARCHITECTURES, Survey
from engines.models.detector.augment import Example, stacked
from engines.models.detector.infer import Detector, with_detector
from engines.models.detector.prepare import padded, resized
from engines.models.detector.quality import best_cut_off, detect_and_match, mean_average_precision, pooled
from engines.models.detector.spec import DetectorSpec
from engines.models.training import Budget, export_onnx, fast_precision, fit
from engines.vision.images import read_image
from protocol.errors import InputError
from protocol.progress import with_progress

FEWEST_PHOTOGRAPHS = 8
HELD_OUT_SHARE = 0.08
MOST_HELD_OUT = 100
SURVEYED_IMAGES = 100
# In grey levels: the mean difference between channels that JPEG alone does not explain.
FAINTEST_COLOUR = 1.0
# Writing the engine, and ending the process.
CLOSING_S = 4.0

log = logging.getLogger(__name__)


def train_detector(
    engine: Engine, labelled: LabelledSet, budget: Budget, architecture: str = "resnet18", seed: int = 0
) -> Engine:
    """The engine with a new detector. A set's valid and test parts are left for `evaluate`."""
    torch.manual_seed(seed)
    rng = np.random.default_rng(seed)
    training, held_out = split(_usable_images(labelled), rng)
    design = ARCHITECTURES[architecture](labelled.classes, _survey(training, rng))
    spec = design.spec
    examples = [_example(image, spec) for image in with_progress(training, "Reading images", len(training))]
    log.info("Training on %d images at scale %.2f; %d kept back.", len(examples), spec.scale, len(held_out))

    def packed(step: str) -> Engine:
        example = torch.from_numpy(padded(np.zeros((1, 1, spec.channels), np.float32), spec))
        graph = export_onnx(design.network, example, free_size=spec.fixed_shape is None)
        return with_detector(engine, graph, spec, step)

    def batch_loss(_progress: float) -> Tensor:
        batch = stacked([design.window(examples, rng) for _ in range(design.batch_size)])
        with fast_precision():
            return design.network.loss(*map(torch.from_numpy, batch))

    # A rehearsal of the ending shows how long to leave for it, and that it will work.
    began_s = time.monotonic()
    rehearsal = Detector(packed("rehearsal"))
    packed_s = time.monotonic()
    detect_and_match(rehearsal, held_out[0], read_image(held_out[0].path))
    ending_s = packed_s - began_s + len(held_out) * (time.monotonic() - packed_s)
    steps = fit(design.network, design.optimiser, batch_loss, budget.keeping_back(2 * ending_s + CLOSING_S))

    step = f"{architecture} detector, {steps} steps on {len(examples)} images, seed {seed}"
    return _with_cut_off(packed(step), held_out)


def _usable_images(labelled: LabelledSet) -> Sequence[LabelledImage]:
    images = labelled.of_parts("train", None)
    for image in images:
        if any(label.box is None for label in image.labels):
            raise InputError(f"{image.path} is flawed, but no box or mask says where. A detector needs them.")
    flawed_count = len({image.photograph for image in images if image.labels})
    if flawed_count < FEWEST_PHOTOGRAPHS:
        raise InputError(
            f"A detector needs at least {FEWEST_PHOTOGRAPHS} photographs with boxes, "
            f"outside the valid and test parts; there are {flawed_count}."
        )
    seen = {label.flaw_class for image in images for label in image.labels}
    for name in labelled.classes:
        if name not in seen:
            log.warning("No training image has a box of %r, so the detector will never find one.", name)
    return images


def split(images: Sequence[LabelledImage], rng: Rng) -> tuple[list[LabelledImage], list[LabelledImage]]:
    """Images to train on, and images to keep back: flawed and flawless alike, and no photograph in both."""
    photographs = {image.photograph: image for image in images}
    held_out = []
    for flawed, fewest in ((True, 2), (False, 0)):
        alike = [image for image in photographs.values() if bool(image.labels) == flawed]
        count = min(max(fewest, round(len(alike) * HELD_OUT_SHARE)), MOST_HELD_OUT)
        held_out += [alike[index] for index in rng.permutation(len(alike))[:count]]
    kept_back = {image.photograph for image in held_out}
    return [image for image in images if image.photograph not in kept_back], held_out


def _survey(images: Sequence[LabelledImage], rng: Rng) -> Survey:
    flawed = [image for image in images if image.labels]
    sides_px, flaw_sizes_px, colours = [], [], []
    for index in rng.permutation(len(flawed))[:SURVEYED_IMAGES]:
        pixels = np.atleast_3d(read_image(flawed[index].path))
        _, boxes = flawed[index].located(*pixels.shape[:2])
        sides_px.append(max(pixels.shape[:2]))
        flaw_sizes_px += np.sqrt((boxes[:, 2:] - boxes[:, :2]).prod(axis=1)).tolist()
        colours.append(np.ptp(pixels[::4, ::4], axis=2).mean())
    return Survey(
        image_px=float(np.median(sides_px)),
        small_flaw_px=float(np.percentile(flaw_sizes_px, 10)),
        colour=bool(max(colours) > FAINTEST_COLOUR),
    )


def _example(image: LabelledImage, spec: DetectorSpec) -> Example:
    pixels = read_image(image.path)
    scale = spec.side_px / max(pixels.shape[:2]) if spec.fixed_shape else spec.scale
    picture = resized(pixels, scale, spec.channels)
    names, boxes = image.located(*picture.shape[:2])
    return Example(picture, boxes, np.array([spec.classes.index(name) for name in names], int))


def _with_cut_off(engine: Engine, held_out: Sequence[LabelledImage]) -> Engine:
    detector = Detector(engine)
    matches = pooled([detect_and_match(detector, image, read_image(image.path)) for image in held_out])
    cut_off = best_cut_off(matches)
    if cut_off is None:
        log.warning(
            "The detector found no flaw in the images kept back. It needs more minutes or more images."
        )
        # With any usual cut-off, a detector that has learned nothing would call all cloth clean.
        cut_off = 0.0
    map50 = float(mean_average_precision(matches)[0])
    log.info("On the images kept back: mAP50 %.2f, and the best cut-off is %.2f.", map50, cut_off)
    return engine.changed(
        f"detector's cut-off picked on {len(held_out)} images kept back",
        {},
        detector=msgspec.structs.replace(detector.spec, min_score=cut_off),
        accuracy={**engine.manifest.accuracy, "detector_held_out_map50": map50},
    )
