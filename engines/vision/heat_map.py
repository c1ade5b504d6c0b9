"""Shows a classifier's evidence on its picture."""

import cv2
import numpy as np

from engines.arrays import Array, Floats, Image

# Where the evidence is strongest, the picture still shows through.
_MOST_COVER = 0.6


def where_strong(heat: Floats, image: Image) -> Array:
    """Which of the image's pixels have half of the strongest evidence, or more."""
    stretched = cv2.resize(heat, image.shape[1::-1])
    return np.asarray(stretched >= stretched.max() / 2)


def heat_overlay(image: Image, heat: Floats) -> Image:
    """BGR. `heat` is a grid of any size, from 0 to 1."""
    stretched = cv2.resize(heat, image.shape[1::-1])
    colours = cv2.applyColorMap(cv2.convertScaleAbs(stretched, alpha=255), cv2.COLORMAP_TURBO)
    picture = cv2.cvtColor(image, cv2.COLOR_GRAY2BGR) if image.ndim == 2 else image
    cover = _MOST_COVER * stretched
    return np.asarray(cv2.blendLinear(colours, picture, cover, 1 - cover), np.uint8)
