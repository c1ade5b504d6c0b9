"""Good cloth to train on, out of frames that may hold flaws."""

import cv2
import numpy as np

from engines.arrays import Array
from engines.models.screener.examples import CROP_PX, Swatch
from engines.vision.scorer import Scored
from engines.vision.tiles import CELL_PX


def good_swatch(frame: Scored, flawed_cells: Array, selvedge_px: int) -> Swatch:
    """The cloth between the selvedges, with each flaw patched from elsewhere so that it is not learned."""
    start, body = frame.cloth.columns.start, frame.cloth.body(selvedge_px)
    rows, columns = frame.picture.shape
    inside = np.s_[:rows, body.start - start : min(columns, body.stop - start)]
    cloth: Array = frame.reflectance(*inside)
    flawed = flawed_cells.repeat(CELL_PX, 0).repeat(CELL_PX, 1)[inside]
    if flawed.any():
        shift = (rows // 2, cloth.shape[1] // 3)
        cloth = np.where(flawed, np.roll(np.where(flawed, 1, cloth), shift, (0, 1)), cloth)
    below, beside = (max(0, CROP_PX - size) for size in cloth.shape)
    cloth = cv2.copyMakeBorder(cloth, 0, below, 0, beside, cv2.BORDER_REFLECT)
    return Swatch(np.asarray(cloth, np.float32), frame.grain)
