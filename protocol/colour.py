"""Colours in CIELAB under D65, and the difference between two."""

from collections.abc import Iterable
from statistics import median
from typing import Annotated

import numpy as np
from msgspec import Meta
from numpy.typing import ArrayLike, NDArray

_Axis = Annotated[float, Meta(ge=-1_000, le=1_000)]
Lab = tuple[_Axis, _Axis, _Axis]


def ciede2000(first: ArrayLike, second: ArrayLike) -> NDArray[np.float64]:
    """Between colours (..., 3), with kL, kC and kH all 1."""
    (l1, a1, b1), (l2, a2, b2) = (np.moveaxis(np.asarray(lab, float), -1, 0) for lab in (first, second))
    stretch = 1.5 - _vividness((np.hypot(a1, b1) + np.hypot(a2, b2)) / 2) / 2
    c1, c2 = np.hypot(a1 * stretch, b1), np.hypot(a2 * stretch, b2)
    h1, h2 = (np.degrees(np.arctan2(b, a * stretch)) % 360 for a, b in ((a1, b1), (a2, b2)))
    turn = np.where(np.abs(h2 - h1) > 180, h2 - h1 - np.copysign(360, h2 - h1), h2 - h1)
    hue, chroma, off_grey = (h1 + turn / 2) % 360, (c1 + c2) / 2, ((l1 + l2) / 2 - 50) ** 2
    waves = [(-0.17, 1, -30), (0.24, 2, 0), (0.32, 3, 6), (-0.20, 4, -63)]
    hue_weight = 1 + sum(size * np.cos(np.radians(times * hue + lead)) for size, times, lead in waves)
    in_lightness = (l2 - l1) / (1 + 0.015 * off_grey / np.sqrt(20 + off_grey))
    in_chroma = (c2 - c1) / (1 + 0.045 * chroma)
    in_hue = 2 * np.sqrt(c1 * c2) * np.sin(np.radians(turn / 2)) / (1 + 0.015 * chroma * hue_weight)
    blue = -2 * _vividness(chroma) * np.sin(np.radians(60 * np.exp(-(((hue - 275) / 25) ** 2))))
    return np.asarray(np.sqrt(in_lightness**2 + in_chroma**2 + in_hue**2 + blue * in_chroma * in_hue))


def _vividness(chroma: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.asarray(np.sqrt(chroma**7 / (chroma**7 + 25.0**7)))


def median_colour(colours: Iterable[Lab]) -> Lab:
    lightness, a, b = (round(median(channel), 2) for channel in zip(*colours, strict=True))
    return lightness, a, b
