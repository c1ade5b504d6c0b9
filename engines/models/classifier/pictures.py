"""Training pictures in memory, at the size that the graph takes, and the spec that follows from them."""

import logging
import math
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from engines.arrays import Array, Image
from engines.cores import usable_cores
from engines.data.classed import Example, Examples
from engines.data.noise import Rng
from engines.models.classifier.prepare import Exposure, as_input, exposure, fitted, lies_crosswise
from engines.models.classifier.spec import LONGEST_SIDE_PX, ClassifierSpec
from engines.vision.health import SMALLEST_SIDE_PX, SPOILT_SHARE, UnfitFrameError, check_size
from protocol.errors import InputError
from protocol.progress import with_progress

FEWEST_IN_A_CLASS = 2
MOST_CLASSES = 100
MOST_BYTES = 4 << 30
# Larger pictures are shrunk to this area, since every pixel costs time.
USUAL_PIXELS = 256 * 256
SURVEYED_PICTURES = 25
# How far a good piece may lie beyond the good training pictures, as a factor.
BRIGHTNESS_MARGIN, CONTRAST_MARGIN = 2.0, 2.0
# In grey levels, and more than a dim camera's noise adds.
ROUGHNESS_MARGIN = 15.0

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Pictures:
    spec: ClassifierSpec
    # (n, rows, columns, BGR).
    pixels: Image
    # Indexes into the spec's classes.
    labels: Array
    groups: Array

    def __len__(self) -> int:
        return len(self.labels)

    def picked(self, indexes: Array) -> "Pictures":
        return replace(
            self, pixels=self.pixels[indexes], labels=self.labels[indexes], groups=self.groups[indexes]
        )

    def class_weights(self) -> Tensor:
        """With these in the loss, each class counts the same however few pictures it has."""
        counts = np.bincount(self.labels, minlength=len(self.spec.classes))
        return torch.tensor(len(self) / len(counts) / counts.clip(1)).float()

    def batch(self, indexes: Array, alter: Callable[[Image], Image] = np.asarray) -> tuple[Tensor, Tensor]:
        """The graph's input, and the labels."""
        altered = np.stack([alter(self.pixels[index]) for index in indexes])
        return torch.from_numpy(as_input(altered)), torch.from_numpy(self.labels[indexes])


def shuffled_for_ever(count: int, rng: Rng) -> Iterator[int]:
    """Every index once, before any comes again."""
    while True:
        yield from rng.permutation(count).tolist()


def check_trainable(examples: Examples) -> None:
    counts = Counter(image.label for image in examples.images)
    if not 2 <= len(counts) <= MOST_CLASSES:
        raise InputError(
            f"A classifier needs from 2 to {MOST_CLASSES} classes, each in its own folder, outside any valid "
            f"or test part. There are {len(counts)}: {', '.join(sorted(counts)[:5]) or 'none'}."
        )
    if examples.good_class is not None:
        counts.setdefault(examples.good_class, 0)
    for name, count in counts.items():
        if count < FEWEST_IN_A_CLASS:
            raise InputError(f"Each class needs {FEWEST_IN_A_CLASS} pictures or more; {name!r} has {count}.")


def load_pictures(
    examples: Examples,
    side_px: int | None = None,
    shape: tuple[int, int] | None = None,
    *,
    square: bool = False,
) -> Pictures:
    """`side_px` is the longer side. Unless given a shape or made square, they keep their usual aspect."""
    surveyed = examples.images[:: math.ceil(len(examples.images) / SURVEYED_PICTURES)]
    sizes = sorted((_read(image).shape[:2] for image in surveyed), key=lambda size: size[1] / size[0])
    rows, columns = sizes[len(sizes) // 2]
    shape = shape or ((side_px, side_px) if side_px and square else _shape(rows, columns, side_px))
    if (needed := len(examples.images) * math.prod(shape) * 3) > MOST_BYTES:
        raise InputError(
            f"{len(examples.images)} pictures of {shape[1]} x {shape[0]} px: {needed / 2**30:.1f} GiB, "
            f"over the limit of {MOST_BYTES >> 30}. Give fewer, or a smaller --side-px."
        )
    log.info("Reading %d pictures, at %d x %d px.", len(examples.images), shape[1], shape[0])
    pixels = np.empty((len(examples.images), *shape, 3), np.uint8)

    def load(index: int) -> float:
        image = _read(examples.images[index])
        image = np.rot90(image) if lies_crosswise(image, columns / rows) else image
        pixels[index] = fitted(image, shape)
        return float(image.shape[1] / image.shape[0])

    with ThreadPoolExecutor(usable_cores()) as pool:
        aspects = list(with_progress(pool.map(load, range(len(pixels))), "Reading pictures", len(pixels)))
    classes = examples.classes
    good = [
        exposure(pixels[index])
        for index, each in enumerate(examples.images)
        if each.label == examples.good_class
    ]
    brightnesses, contrasts, roughnesses, clipped = zip(*good or [Exposure(0, 0, 0, 0)], strict=True)
    spec = ClassifierSpec(
        classes,
        examples.good_class,
        shape,
        aspects=(min(aspects), max(aspects)),
        brightness=(min(brightnesses) / BRIGHTNESS_MARGIN, min(255, max(brightnesses) * BRIGHTNESS_MARGIN)),
        least_contrast=min(contrasts) / CONTRAST_MARGIN,
        most_roughness=min(255, max(roughnesses) + ROUGHNESS_MARGIN),
        most_clipped=min(1, max(clipped) + SPOILT_SHARE),
    )
    labels = np.array([classes.index(image.label) for image in examples.images])
    return Pictures(spec, pixels, labels, np.array(examples.group_numbers()))


def _read(example: Example) -> Image:
    image = example.read()
    try:
        check_size(image.shape)
    except UnfitFrameError as error:
        name = "A picture" if isinstance(example.source, np.ndarray) else example.source
        raise InputError(f"{name} cannot be trained on: {error}.") from error
    return image


def _shape(rows: int, columns: int, side_px: int | None) -> tuple[int, int]:
    scale = side_px / max(rows, columns) if side_px else min(1, math.sqrt(USUAL_PIXELS / (rows * columns)))
    scale = min(scale, LONGEST_SIDE_PX / max(rows, columns))
    return max(SMALLEST_SIDE_PX, round(rows * scale)), max(SMALLEST_SIDE_PX, round(columns * scale))
