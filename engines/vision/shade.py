"""Finds what the screener cannot see: changes of shade too broad for it, and changes of colour alone."""

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from engines.arrays import Array, Floats, Image
from engines.vision.light import smooth_part

# A band under half this many light cells wide, 560 px, stands out from the median around it.
_SURROUND_CELLS = 35


def shade_departures(unexplained: Floats) -> Floats:
    """For each light cell, how far its log brightness is from the cloth's on both sides of it."""
    cells = cv2.medianBlur(unexplained, 3)
    profile = np.sort(cells, axis=0)[len(cells) // 2]
    around = sliding_window_view(np.pad(profile, _SURROUND_CELLS // 2, "symmetric"), _SURROUND_CELLS)
    return np.asarray(np.abs(cells - np.partition(around, _SURROUND_CELLS // 2)[:, _SURROUND_CELLS // 2]))


def colour_departures(image: Image) -> Floats:
    """For each 8 px cell of a BGR picture of cloth, how far its hue is from the cloth's, as a log ratio."""
    small: Array = image[: len(image) // 2 * 2, : image.shape[1] // 2 * 2]
    small = cv2.resize(small, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    # The offset keeps noise in the dark from looking like colour.
    blue, green, red = cv2.split(np.log(cv2.pyrDown(cv2.pyrDown(small).astype(np.float32)) + 16))
    squares = np.zeros_like(green)
    for hue in (cv2.blur(blue - green, (3, 3)), cv2.blur(red - green, (3, 3))):
        usual = np.median(hue[::3, ::3])
        squares += (hue - smooth_part(np.clip(hue, usual - 0.03, usual + 0.03))) ** 2
    return np.asarray(np.sqrt(squares), np.float32)
