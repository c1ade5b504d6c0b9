"""From an image to what a detector's graph takes. Training and inference both come through here."""

import cv2
import numpy as np

from engines.arrays import Array, Floats, Image
from engines.models.detector.spec import DetectorSpec

# The coarsest stride of every network here, and of YOLO.
SIZE_STEP_PX = 32
# YOLO's letterbox grey, and cloth that is just like its surroundings.
PADDING = {"plain": 114 / 255, "contrast": 0.0}
# Wider than most flaws, so that they stay; narrower than a lamp's fall-off, so that it goes.
BACKGROUND_SIGMA_PX = 40
# In grey levels. Without a floor, the noise on smooth material would be blown up into flaws.
FAINTEST_TEXTURE = 1.0


def resized(image: Image, scale: float, channels: int) -> Image:
    """(rows, columns, channels), grey or RGB, from a grey or BGR image."""
    size = [max(1, round(side_px * scale)) for side_px in image.shape[1::-1]]
    picture: Array = cv2.resize(image, size, interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR)
    if picture.ndim == 2:
        return np.repeat(picture[..., None], channels, axis=2)
    return np.atleast_3d(cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY if channels == 1 else cv2.COLOR_BGR2RGB))


def levelled(picture: Image, spec: DetectorSpec) -> Floats:
    """(rows, columns, channels), with the levels that the graph was trained on."""
    levels = picture.astype(np.float32)
    if spec.levels == "plain":
        return levels / np.float32(255)
    detail = levels - _background(levels)
    texture = max(float(np.median(np.abs(detail[::2, ::2]))), FAINTEST_TEXTURE)
    # Linear for the faint flaws, logarithmic for the glaring ones.
    contrast: Floats = 2 * np.arcsinh(detail / (4 * texture))
    return contrast


def _background(levels: Floats) -> Array:
    rows, columns = levels.shape[:2]
    shrink = 8
    small = cv2.resize(levels, (-(-columns // shrink), -(-rows // shrink)), interpolation=cv2.INTER_AREA)
    blurred = cv2.GaussianBlur(small, (0, 0), BACKGROUND_SIGMA_PX / shrink, borderType=cv2.BORDER_REFLECT)
    return np.atleast_3d(cv2.resize(blurred, (columns, rows)))


def rounded_up(side_px: float) -> int:
    return int(-(-side_px // SIZE_STEP_PX)) * SIZE_STEP_PX


def padded(levels: Floats, spec: DetectorSpec) -> Floats:
    """(1, channels, rows, columns), filled out below and to the right to a size that the graph takes."""
    rows, columns, channels = levels.shape
    shape = spec.fixed_shape or (rounded_up(rows), rounded_up(columns))
    batch = np.full((1, channels, *shape), PADDING[spec.levels], np.float32)
    batch[0, :, :rows, :columns] = levels.transpose(2, 0, 1)
    return batch
