"""Finds what the screener cannot see: changes of shade too broad for it, and changes of colour alone."""

from functools import lru_cache

import cv2
import numpy as np

from engines.arrays import Array, Floats, Image
from engines.vision.light import halved, smooth_part
from engines.vision.medians import middle_value, running_median

# A band under this many light cells wide, 544 px, stands out from the median around it.
_SURROUND_CELLS = 17
_END_CELLS = 4
# Hues further than this from the usual are clipped, so that a stain does not bend the lighting's fit.
_FITTED_HUE = 0.03


@lru_cache(maxsize=64)
def _parabolas_without_a_band(length: int) -> tuple[Array, Array]:
    """The powers (3, length), and for each place a band could be, three rows of a fit that leaves it out."""
    powers, places = np.vander(np.linspace(-1, 1, length), 3), np.arange(length)
    band = min(_SURROUND_CELLS, length // 3)
    # Never at an end, where the fit would be a guess.
    starts = range(_END_CELLS, length - band - _END_CELLS + 1, 2)
    kept = [(places < start) | (places >= start + band) for start in starts]
    fits = np.linalg.pinv(powers * np.array([np.ones(length), *kept])[..., None])
    return powers.T.astype(np.float32), fits.reshape(-1, length).astype(np.float32)


def _broad_part(unexplained: Floats) -> Array:
    """Without what is too small to fill most of 3 x 3 cells. That is for the screener to judge."""
    cells = cv2.medianBlur(unexplained, 3)
    if min(cells.shape) > 2:
        # The blur counts a corner four times, so there a small mark would pass for a broad one.
        for flipped in (cells, cells[::-1], cells[:, ::-1], cells[::-1, ::-1]):
            flipped[0, 0] = max(flipped[0, 1], flipped[1, 0], key=abs)
    return cells


def shade_departures(unexplained: Floats) -> Floats:
    """For each light cell, how far its log brightness is from the cloth's on both sides of it."""
    cells = _broad_part(unexplained)
    profile = np.sort(cells, axis=0)[len(cells) // 2]
    # A band bends the fit of the lighting towards itself. The fit that leaves it out suits the rest best.
    powers, fits = _parabolas_without_a_band(len(profile))
    lightings = (fits @ profile).reshape(-1, 3) @ powers
    lighting = lightings[np.sqrt(np.abs(profile - lightings)).sum(1).argmin()]
    around = lighting + running_median(profile - lighting, _SURROUND_CELLS, _SURROUND_CELLS)
    return np.asarray(np.abs(cells - around), np.float32)


def colour_departures(image: Image, selvedges: tuple[slice, slice]) -> Floats:
    """For each 8 px cell of a BGR picture of cloth, how far its hue is from the cloth's, as a log ratio."""
    # The offset keeps noise in the dark from looking like colour.
    blue, green, red = cv2.split(np.log(halved(halved(halved(image))).astype(np.float32) + 16))
    squares = np.zeros_like(green)
    for hue in (cv2.GaussianBlur(other - green, (5, 5), 1.0) for other in (blue, red)):
        usual = middle_value(hue[::3, ::3])
        for cells in selvedges:
            # A selvedge often has coloured threads of its own, all along.
            hue[:, cells] += usual - np.sort(hue[:, cells], axis=0)[len(hue) // 2]
        squares += (hue - smooth_part(hue.clip(usual - _FITTED_HUE, usual + _FITTED_HUE))) ** 2
    return np.asarray(np.sqrt(squares), np.float32)
