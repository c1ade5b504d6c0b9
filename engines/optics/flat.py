"""The flat field: how the lamps and the lens light a plain white card."""

import cv2
import numpy as np
from msgspec.structs import replace

from engines.arrays import Array, Image
from engines.optics.sight import CLIPPED_LEVEL
from protocol.calibration import FLAT_COLUMNS, FLAT_ROWS, Calibration
from protocol.errors import InputError

LEAST_LEVEL = 40
MOST_CLIPPED_SHARE = 0.01
# Light fades gently. A step from one cell to the next is the card's edge, or something lying on it.
MOST_STEP = 0.12


def with_flat(calibration: Calibration, image: Image) -> tuple[Calibration, list[str]]:
    """The image may be reduced."""
    if (clipped := float(np.mean(image >= CLIPPED_LEVEL))) > MOST_CLIPPED_SHARE:
        raise InputError(f"{clipped:.0%} of the card is clipped to white. Shorten the exposure.")
    cells = cv2.resize(image.astype(np.float32), (FLAT_COLUMNS, FLAT_ROWS), interpolation=cv2.INTER_AREA)
    cells = np.broadcast_to(np.atleast_3d(cells), (FLAT_ROWS, FLAT_COLUMNS, 3))
    if cells.min() < LEAST_LEVEL:
        raise InputError(
            f"Part of the picture is dark, at level {cells.min():.0f}. The card must fill it all."
        )
    logs = np.log(cells)
    # Rows of cells are far apart, so there it is the bend that tells.
    if max(np.abs(np.diff(logs, axis=1)).max(), np.abs(np.diff(logs, 2, axis=0)).max()) > MOST_STEP:
        raise InputError("The picture is not of a plain card. It must be clean, and fill the whole picture.")
    levels = cells.mean(axis=2)
    notes = [f"The darkest part gets {levels.min() / levels.max():.0%} of the brightest's level."]
    if calibration.colour:
        notes.append("Colours were measured against the old card, so measure them again.")
    flat = tuple((round(b, 2), round(g, 2), round(r, 2)) for b, g, r in cells.reshape(-1, 3).tolist())
    return replace(calibration, flat=flat, colour=None), notes


def white_at(calibration: Calibration, shares: Array) -> Array:
    """The card's BGR levels (N, 3) at points (N, 2), given as shares of the frame's width and height."""
    cells = np.array(calibration.flat, np.float32).reshape(FLAT_ROWS, FLAT_COLUMNS, 3)
    at = (shares * [FLAT_COLUMNS, FLAT_ROWS] - 0.5).tolist()
    return np.array([cv2.getRectSubPix(cells, (1, 1), point)[0, 0] for point in at], float)
