"""Altered copies of training pictures. Each keeps its size and its class."""

import math

import cv2
import numpy as np

from engines.arrays import Image
from engines.data.noise import Rng

SHIFT_PX = 8
ZOOM = 0.06
LIGHT = 0.05
# Tape and leather stretch. The warp has a knot this often, and moves each by up to about this much.
KNOT_PX, WARP_PX = 12, 2.0
WARPED_SHARE = 0.5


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


def as_in_the_paper(picture: Image, rng: Rng) -> Image:
    """Turned by up to 10 degrees, shifted by up to a tenth, and cropped to 90 to 100% of its area."""
    size = picture.shape[1::-1]
    zoom = rng.uniform(0.9, 1) ** -0.5
    matrix = cv2.getRotationMatrix2D((size[0] / 2, size[1] / 2), rng.uniform(-10, 10), zoom)
    matrix[:, 2] += rng.uniform(-0.1, 0.1, 2) * size
    return np.asarray(cv2.warpAffine(picture, matrix, size), np.uint8)
