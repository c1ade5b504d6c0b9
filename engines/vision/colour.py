"""From a calibrated camera's levels to CIELAB under D65, and the difference between two colours."""

import numpy as np
from numpy.typing import ArrayLike

from engines.arrays import Array
from protocol.calibration import FLAT_COLUMNS, FLAT_ROWS, Calibration, Colour

D65 = np.array([0.95047, 1.0, 1.08883])
_KNEE = 6 / 29


def lab_of(levels: ArrayLike, columns_px: ArrayLike, calibration: Calibration) -> Array:
    """`levels` (N, 3) are mean BGR levels, each down the whole frame around its column. Gives (N, 3)."""
    assert calibration.flat is not None
    assert calibration.colour is not None
    white = np.reshape(calibration.flat, (FLAT_ROWS, FLAT_COLUMNS, 3)).mean(axis=0)
    cells = np.asarray(columns_px, float) * FLAT_COLUMNS / calibration.shape[1] - 0.5
    there = np.stack([np.interp(cells, np.arange(FLAT_COLUMNS), channel) for channel in white.T], axis=-1)
    return lab_beside_white(np.asarray(levels, float), there, calibration.colour)


def lab_beside_white(levels: Array, white_levels: Array, colour: Colour) -> Array:
    def light(of: Array) -> Array:
        return np.asarray(((of / 255 + colour.toe) / (1 + colour.toe)) ** colour.gamma - colour.black)

    return xyz_to_lab((light(levels) / light(white_levels) - colour.flare) @ np.transpose(colour.to_xyz))


def xyz_to_lab(xyz: Array) -> Array:
    share = xyz / D65
    x, y, z = np.moveaxis(np.where(share > _KNEE**3, np.cbrt(share), share / (3 * _KNEE**2) + 4 / 29), -1, 0)
    return np.stack([116 * y - 16, 500 * (x - y), 200 * (y - z)], axis=-1)


def lab_to_xyz(lab: Array, white: Array = D65) -> Array:
    y = (lab[..., 0] + 16) / 116
    root = np.stack([y + lab[..., 1] / 500, y, y - lab[..., 2] / 200], axis=-1)
    return np.asarray(white * np.where(root > _KNEE, root**3, 3 * _KNEE**2 * (root - 4 / 29)))


def ciede2000(first: ArrayLike, second: ArrayLike) -> Array:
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


def _vividness(chroma: Array) -> Array:
    return np.asarray(np.sqrt(chroma**7 / (chroma**7 + 25.0**7)))
