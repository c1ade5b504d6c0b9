"""How much fine texture a picture has. It tells leather from a bare belt, and a sharp picture from a blur."""

import cv2
import numpy as np

from engines.arrays import Floats, Image
from engines.vision.light import halved
from engines.vision.survey import grey_of

DETAIL_CELL_PX = 16
# Keeps noise in the dark from looking like texture.
_DARK_LEVELS = 16


def detail_of(image: Image) -> Floats:
    """For each cell, the mean step between blocks of 2 x 2 pixels, over the brightness."""
    blocks = grey_of(halved(image))
    cells = [max(1, round(side_px / DETAIL_CELL_PX)) for side_px in image.shape[1::-1]]
    # In eighths of a level, so that a whole hide need not be held in floats.
    steps = cv2.addWeighted(
        cv2.absdiff(blocks[1:, 1:], blocks[:-1, 1:]), 4, cv2.absdiff(blocks[1:, 1:], blocks[1:, :-1]), 4, 0
    )
    eighths, level = (
        cv2.resize(each, cells, interpolation=cv2.INTER_AREA).astype(np.float32) for each in (steps, blocks)
    )
    return np.asarray(eighths / 8 / (level + _DARK_LEVELS), np.float32)
