"""The colour of a whole frame's cloth, apart from its brightness, which the lamps change."""

import math
from collections.abc import Iterable
from statistics import median

import cv2
import numpy as np

from engines.arrays import Image

# Blue and red, each less green, as shares of all three.
Hue = tuple[float, float]

WRONG_COLOUR = "wrong colour: the roll was not started as this colourway, or the lamps have changed"
# On grey cloth, about a sixth more or less of one channel.
LEAST_HUE_LIMIT = 0.05
_SAMPLED_ROWS = 32
# Keeps noise in the dark from looking like colour.
_DARK_LEVELS = 24


def hue_of(image: Image, cloth: slice) -> Hue | None:
    """None for a grey picture."""
    if image.ndim < 3:
        return None
    # An odd step does not keep time with stripes so easily.
    rows = np.ascontiguousarray(image[:: len(image) // _SAMPLED_ROWS | 1, cloth])
    blue, green, red = cv2.mean(rows)[:3]
    total = blue + green + red + _DARK_LEVELS
    return round((blue - green) / total, 4), round((red - green) / total, 4)


def is_other_hue(hue: Hue | None, usual: Hue | None, limit: float) -> bool:
    return hue is not None and usual is not None and math.dist(hue, usual) > limit


def median_hue(hues: Iterable[Hue | None]) -> Hue | None:
    known = [hue for hue in hues if hue]
    return (median(hue[0] for hue in known), median(hue[1] for hue in known)) if known else None
