"""From a calibrated camera's levels to CIELAB under D65."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import ArrayLike

from engines.arrays import Array, Image
from protocol.calibration import FLAT_COLUMNS, FLAT_ROWS, Calibration, Colour
from protocol.colour import Lab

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


def colours_in(image: Image, bands: Sequence[slice], calibration: Calibration | None) -> Sequence[Lab | None]:
    """The mean colour of each band of columns. All are None unless the camera's colour is calibrated."""
    if not (calibration and calibration.colour and calibration.flat and image.shape == calibration.shape):
        return [None] * len(bands)
    levels = [cv2.mean(image[:, band])[:3] for band in bands]
    labs = lab_of(levels, [(band.start + band.stop) / 2 for band in bands], calibration)
    return [(lightness, a, b) for lightness, a, b in labs.round(2).tolist()]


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
