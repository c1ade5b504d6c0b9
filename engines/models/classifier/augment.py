"""Altered copies of training pictures, each of the same size."""

import math
from collections.abc import Iterator
from itertools import islice

import cv2
import numpy as np
import torch
from torch import Tensor

from engines.arrays import Array, Image
from engines.data.noise import Rng
from engines.models.classifier.pictures import Pictures, shuffled_for_ever
from engines.models.classifier.prepare import as_input

# Small, since a flaw at the very edge could be shifted out of the picture.
SHIFT_PX = 4
ZOOM = 0.06
LIGHT = 0.15
# Tape and leather stretch. The warp has a knot this often, and moves each by up to about this much.
KNOT_PX, WARP_PX = 12, 2.0
WARPED_SHARE = 0.8
SMUDGED_SHARE = 0.12
SMUDGE_RADII_PX = (10, 28)


def varied_batches(pictures: Pictures, size: int, rng: Rng) -> Iterator[tuple[Tensor, Tensor, Array]]:
    """Altered pictures, each class's chance, and their own classes. A smudged good picture is any flaw."""
    is_flaw = np.array([name != pictures.spec.good_class for name in pictures.spec.classes])
    order = shuffled_for_ever(len(pictures), rng)
    while True:
        batch = pictures.picked(np.fromiter(islice(order, size), int))
        altered, targets = [], []
        for picture, label in zip(batch.pixels, batch.labels, strict=True):
            is_smudged = not is_flaw[label] and rng.random() < SMUDGED_SHARE
            altered.append(varied(smudged(picture, rng) if is_smudged else picture, rng))
            targets.append(is_flaw / is_flaw.sum() if is_smudged else np.eye(len(is_flaw))[label])
        yield (
            torch.from_numpy(as_input(np.stack(altered))),
            torch.tensor(np.array(targets)).float(),
            batch.labels,
        )


def varied(picture: Image, rng: Rng) -> Image:
    """Mirrored, shifted and lit a little differently. Only some are warped, since that softens the grain."""
    rows, columns = picture.shape[:2]
    picture = np.ascontiguousarray(picture[:: rng.choice([-1, 1]), :: rng.choice([-1, 1])])
    places = np.stack(np.meshgrid(np.arange(columns), np.arange(rows)), 2).astype(np.float32)
    if rng.random() < WARPED_SHARE:
        knots = rng.normal(0, rng.uniform(0, WARP_PX), (rows // KNOT_PX, columns // KNOT_PX, 2))
        places += (places - [columns / 2, rows / 2]) * rng.uniform(-ZOOM, ZOOM)
        places += cv2.resize(knots, (columns, rows), interpolation=cv2.INTER_CUBIC)
    places += rng.integers(-SHIFT_PX, SHIFT_PX + 1, 2)
    moved = cv2.remap(picture, places[..., 0], places[..., 1], cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT)
    return np.asarray(cv2.convertScaleAbs(moved, alpha=math.exp(rng.uniform(-LIGHT, LIGHT))), np.uint8)


def smudged(picture: Image, rng: Rng) -> Image:
    """With a made-up stain or tuft, for the places and the flaws that a few real pictures do not show."""
    rows, columns = picture.shape[:2]
    centre = rng.uniform(0.1, 0.9, 2) * [columns, rows]
    radii = rng.uniform(*SMUDGE_RADII_PX, 2)
    across, down = (
        (np.arange(size) - at) / radius
        for size, at, radius in zip((columns, rows), centre, radii, strict=True)
    )
    inside = np.exp(-((across**2 + down[:, None] ** 2) ** 2))[..., None]
    pixels, smooth = picture.astype(np.float32), cv2.blur(picture, (7, 7)).astype(np.float32)
    # Neither a black place can be made darker nor a white one lighter.
    level = smooth[int(centre[1]), int(centre[0])].mean()
    is_darker = level > 170 or (level > 30 and rng.random() < 0.7)
    smudge = smooth * rng.uniform(0.5, 0.8) if is_darker else smooth + rng.uniform(30, 90)
    smudge += (pixels - smooth) * rng.uniform(0.2, 0.8)
    return np.asarray((pixels + inside * (smudge - pixels)).clip(0, 255), np.uint8)


def as_in_the_paper(picture: Image, rng: Rng) -> Image:
    """Turned by up to 10 degrees, shifted by up to a tenth, and cropped to 90 to 100% of its area."""
    size = picture.shape[1::-1]
    zoom = rng.uniform(0.9, 1) ** -0.5
    matrix: Array = cv2.getRotationMatrix2D((size[0] / 2, size[1] / 2), rng.uniform(-10, 10), zoom)
    matrix[:, 2] += rng.uniform(-0.1, 0.1, 2) * size
    return np.asarray(cv2.warpAffine(picture, matrix, size), np.uint8)
