"""From an image to what a segmenter's graph takes. Training and inference both come through here."""

import cv2
import numpy as np

from engines.arrays import Array, Floats, Image
from engines.models.segmenter.spec import SegmenterSpec

# The leather's own colour and grain are medians over squares of `_CELLS` x `_CELLS` cells. A median ignores
# a flaw that fills less than half of its square, and keeps the edge of a hide sharp.
_CELL_PX, _CELLS = 16, 11
# Levels are compared as logarithms, where a change of light or of gamma only scales every contrast alike.
# The offset keeps noise in the dark from growing without bound.
_DARK_LEVELS = 4
# In percent. Without a floor, the noise on smooth leather would be blown up into flaws.
_FAINTEST_GRAIN = 0.75
# Grain is held in 8 bits for its median, in steps of this many percent.
_GRAIN_STEP = 1 / 4
_CLAHE_CLIP, _CLAHE_TILE_PX = 2.0, 32


def levelled(picture: Image, spec: SegmenterSpec) -> Floats:
    """(rows, columns, 3), with the levels that the graph was trained on, from an RGB picture."""
    if spec.levels == "contrast":
        return _contrast(picture)
    return np.asarray(clahe(picture) / np.float32(255), np.float32)


def clahe(picture: Image) -> Image:
    """An RGB picture with its lightness equalised, tile by tile."""
    lab = cv2.cvtColor(picture, cv2.COLOR_RGB2LAB)
    tiles = [-(-side_px // _CLAHE_TILE_PX) for side_px in picture.shape[1::-1]]
    lab[..., 0] = cv2.createCLAHE(_CLAHE_CLIP, tiles).apply(lab[..., 0])
    return np.asarray(cv2.cvtColor(lab, cv2.COLOR_LAB2RGB), np.uint8)


def sound_leather(picture: Image) -> Floats:
    """The colour that each pixel would have with no grain and no flaw."""
    return np.asarray(cv2.resize(_medians(_cells(picture)), picture.shape[1::-1]), np.float32)


def _contrast(picture: Image) -> Floats:
    sound = cv2.resize(_in_percent(_medians(_cells(picture))), picture.shape[1::-1])
    detail = cv2.subtract(cv2.LUT(picture, _in_percent(np.arange(256))), sound)
    size = cv2.cvtColor(cv2.convertScaleAbs(detail, alpha=1 / _GRAIN_STEP), cv2.COLOR_RGB2GRAY)
    grain = _medians(_cells(size)) * _GRAIN_STEP + _FAINTEST_GRAIN
    gain = cv2.resize(cv2.merge([1 / grain] * 3), picture.shape[1::-1])
    return np.asarray(cv2.multiply(detail, gain), np.float32)


def _in_percent(levels: Array) -> Array:
    return np.asarray(100 * np.log(levels + _DARK_LEVELS, dtype=np.float32))


def _cells(picture: Array) -> Array:
    counts = [-(-side_px // _CELL_PX) for side_px in picture.shape[1::-1]]
    return cv2.resize(picture, counts, interpolation=cv2.INTER_AREA)


def _medians(cells: Array) -> Array:
    margin = _CELLS // 2
    mirrored = cv2.copyMakeBorder(cells, margin, margin, margin, margin, cv2.BORDER_REFLECT)
    medians = cv2.medianBlur(mirrored, _CELLS)[margin:-margin, margin:-margin]
    return cv2.blur(medians.astype(np.float32), (3, 3))
