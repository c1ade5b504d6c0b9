"""A camera's colours, from a chart of patches whose CIELAB values are known."""

from collections.abc import Sequence
from typing import Literal, cast

import cv2
import numpy as np
from msgspec.structs import replace
from scipy.optimize import least_squares

from engines.arrays import Array, Image
from engines.optics.flat import white_at
from engines.optics.sight import CLIPPED_LEVEL
from engines.vision.colour import D65, lab_beside_white, lab_to_xyz, xyz_to_lab
from protocol.calibration import Calibration, Colour, Triple
from protocol.colour import ciede2000
from protocol.errors import InputError

Illuminant = Literal["D65", "D50"]

LEAST_PATCHES = 12
MOST_PATCHES = 400
# Of the distance between patches, the part around each middle that is averaged.
SAMPLED_SHARE = 0.4
MOST_ERROR = 4.0

_D50 = np.array([0.96422, 1.0, 0.82521])
_BRADFORD = np.array([[0.8951, 0.2664, -0.1614], [-0.7502, 1.7135, 0.0367], [0.0389, -0.0685, 1.0296]])
_D50_TO_D65 = np.linalg.solve(_BRADFORD, np.diag(_BRADFORD @ D65 / (_BRADFORD @ _D50)) @ _BRADFORD)


def corners_from(text: str) -> Array:
    """From "x,y x,y x,y x,y"."""
    try:
        return np.array(text.replace(",", " ").split(), float).reshape(4, 2)
    except ValueError as error:
        raise InputError("Give the four corner patches in pixels, as x,y x,y x,y x,y.") from error


def with_colour(
    calibration: Calibration,
    image: Image,
    corners_px: Array,
    columns: int,
    labs: Sequence[Triple],
    illuminant: Illuminant,
) -> tuple[Calibration, list[str]]:
    """`labs` go row by row. `corners_px` are the middles of the corner patches, clockwise from the first.

    The image may be reduced. The corners are in the whole frame's pixels.
    """
    if image.ndim == 2:
        raise InputError("This camera gives grey pictures, so it cannot measure colours.")
    if calibration.flat is None:
        raise InputError("Measure the flat field first: colours are taken against its card.")
    if not LEAST_PATCHES <= len(labs) <= MOST_PATCHES or len(labs) % columns or len(labs) == columns:
        raise InputError(
            f"The chart's {len(labs)} values must fill two or more rows of {columns} patches, "
            f"and number {LEAST_PATCHES} to {MOST_PATCHES}."
        )
    levels, shares = _patches(image, corners_px / calibration.shape[1::-1], columns, len(labs) // columns)
    if levels.max() >= CLIPPED_LEVEL:
        raise InputError(
            f"Patch {levels.max(axis=1).argmax() + 1} is clipped. "
            "Shorten the exposure, and start again from the flat field."
        )
    true = np.array(labs)
    if illuminant == "D50":
        true = xyz_to_lab(lab_to_xyz(true, _D50) @ _D50_TO_D65.T)
    white = white_at(calibration, shares)
    colour = _fitted(levels, white, true)
    errors = ciede2000(lab_beside_white(levels, white, colour), true)
    if not errors.mean() <= MOST_ERROR:
        raise InputError(
            f"The patches miss their values by {errors.mean():.1f} CIEDE2000, where {MOST_ERROR:g} is the "
            "most. Check the order of the corners and of the values, and that the chart does not glare."
        )
    worst = f"{errors.max():.2f} at worst, on patch {errors.argmax() + 1}"
    note = f"The patches fit to {errors.mean():.2f} CIEDE2000 on average, and {worst}."
    return replace(calibration, colour=replace(colour, error=float(errors.mean()))), [note]


def _patches(image: Image, corners: Array, columns: int, rows: int) -> tuple[Array, Array]:
    """Each one's mean levels, and its middle. Points are shares of the image's width and height."""
    if not ((corners > 0) & (corners < 1)).all() or not cv2.isContourConvex(corners.astype(np.float32)):
        raise InputError(
            "The four corner patches must lie inside the picture, and be given going round the chart."
        )
    grid = np.array([(0, 0), (columns - 1, 0), (columns - 1, rows - 1), (0, rows - 1)], np.float32)
    to_shares = cv2.getPerspectiveTransform(grid, corners.astype(np.float32))
    middles = np.indices((rows, columns))[::-1].reshape(2, -1, 1).transpose(1, 2, 0)
    around = np.indices((21, 21)).reshape(2, -1).T / 20 - 0.5
    shares = cv2.perspectiveTransform(middles + around * SAMPLED_SHARE, to_shares)
    x, y = np.moveaxis((shares.clip(0, 0.9999) * image.shape[1::-1]).astype(int), -1, 0)
    return image[y, x].mean(axis=1), shares.mean(axis=1)


def _fitted(levels: Array, white: Array, true: Array) -> Colour:
    def colour_of(terms: Array) -> Colour:
        gamma, toe, black, flare = terms[:4].tolist()
        matrix = tuple(map(tuple, terms[4:].reshape(3, 3).tolist()))
        return Colour(gamma, toe, black, flare, cast(tuple[Triple, Triple, Triple], matrix), 0.0)

    def misses(terms: Array) -> Array:
        return np.ravel(lab_beside_white(levels, white, colour_of(terms)) - true)

    rough = np.linalg.lstsq((levels / white) ** 1.6, lab_to_xyz(true), rcond=None)[0].T
    bounds = [0.5, 0, -0.1, -0.1, *[-np.inf] * 9], [3.5, 0.1, 0.1, 0.1, *[np.inf] * 9]
    start = [1.6, 0.01, 0, 0, *rough.ravel()]
    return colour_of(least_squares(misses, start, bounds=bounds).x)
