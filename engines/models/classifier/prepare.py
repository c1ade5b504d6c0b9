"""From an image of any size to what a classifier's graph takes, the same in training and on the line."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from engines.arrays import Floats, Image
from engines.models.classifier.spec import ClassifierSpec
from engines.vision.health import DARK_LEVEL, GLARE_LEVEL
from engines.vision.survey import grey_of

# Aspects within this factor of each other are alike.
ASPECT_TOLERANCE = 1.25
WINDOW_OVERLAP_SHARE = 0.25
# Contrast is measured between blocks of this side, in which a sensor's noise averages out.
_BLOCK_PX = 4

Window = tuple[slice, slice]


def lies_crosswise(image: Image, usual_aspect: float) -> bool:
    """Whether it is tall where the usual picture is wide, or the reverse."""
    narrow, wide = sorted((image.shape[1] / image.shape[0], usual_aspect))
    return narrow < 1 / ASPECT_TOLERANCE and wide > ASPECT_TOLERANCE


def windows(rows: int, columns: int, spec: ClassifierSpec) -> list[Window]:
    """The whole image if its aspect is like those in training; else overlapping windows along its length."""
    narrowest, widest = spec.aspects
    if columns / rows > widest * ASPECT_TOLERANCE:
        return [(slice(0, rows), span) for span in _spans(columns, math.ceil(rows * widest))]
    if columns / rows < narrowest / ASPECT_TOLERANCE:
        return [(span, slice(0, columns)) for span in _spans(rows, math.ceil(columns / narrowest))]
    return [(slice(0, rows), slice(0, columns))]


def _spans(length_px: int, window_px: int) -> list[slice]:
    count = 1 + math.ceil((length_px - window_px) / (window_px * (1 - WINDOW_OVERLAP_SHARE)))
    starts = np.linspace(0, length_px - window_px, count).round().astype(int).tolist()
    return [slice(start, start + window_px) for start in starts]


def fitted(image: Image, shape: tuple[int, int]) -> Image:
    """BGR, with these rows and columns."""
    shrinks = image.shape[0] >= shape[0] and image.shape[1] >= shape[1]
    picture = cv2.resize(image, shape[::-1], interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR)
    return np.asarray(picture if picture.ndim == 3 else cv2.cvtColor(picture, cv2.COLOR_GRAY2BGR), np.uint8)


def as_input(pictures: Image) -> Floats:
    """(n, rows, columns, BGR) as (n, RGB, rows, columns), 0 to 1."""
    return np.ascontiguousarray(pictures[..., ::-1].transpose(0, 3, 1, 2), np.float32) / np.float32(255)


class Exposure(NamedTuple):
    # The mean grey level.
    brightness: float
    # The mean step in level between neighbouring blocks, and between neighbouring pixels.
    contrast: float
    roughness: float
    # The share of it that is black or glaring.
    clipped: float


def exposure(picture: Image) -> Exposure:
    """Of a fitted picture."""
    grey = grey_of(picture).astype(np.float32)
    blocks = cv2.resize(grey, None, fx=1 / _BLOCK_PX, fy=1 / _BLOCK_PX, interpolation=cv2.INTER_AREA)
    contrast, roughness = (
        float(np.mean([np.abs(np.diff(levels, axis=axis)).mean() for axis in (0, 1)]))
        for levels in (blocks, grey)
    )
    clipped = float(np.mean((blocks < DARK_LEVEL) | (blocks > GLARE_LEVEL)))
    return Exposure(float(grey.mean()), contrast, roughness, clipped)
