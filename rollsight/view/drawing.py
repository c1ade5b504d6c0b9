"""A reading's pictures, for the page and for a snapshot alike. Nothing here bears on a verdict."""

from collections.abc import Sequence
from typing import Literal

import cv2
import numpy as np
from PIL import ImageColor
from pydantic import BaseModel, Field

from engines.arrays import Array, Image
from protocol.piece.drawing import colour_of
from rollsight.view.judging import Reading

Mode = Literal["overlay", "mask", "side", "original"]

WHITE, OUTSIDE, UNINSPECTED = (255, 255, 255), (214, 206, 202), (150, 150, 150)
# An edge is a pixel wide for every this many of the picture's, so that it shows however far that is shrunk.
PX_PER_EDGE_PX = 800


class Style(BaseModel, frozen=True):
    mode: Mode = "overlay"
    opacity: float = Field(0.5, ge=0, le=1)
    # Class indexes, as in the mask.
    hidden: tuple[int, ...] = ()


def draw(image: Image, reading: Reading, classes: Sequence[str], style: Style) -> Image:
    """BGR, at the picture's size, or twice as wide for side by side."""
    original = np.asarray(cv2.cvtColor(image, cv2.COLOR_GRAY2BGR), np.uint8) if image.ndim == 2 else image
    if style.mode == "original":
        return original
    is_shown = np.array([index not in (0, *style.hidden) for index in range(256)], np.uint8)
    shown = np.asarray(cv2.LUT(reading.mask, is_shown))
    flawed = np.nonzero(shown)
    palette = np.array([WHITE, *(ImageColor.getrgb(colour_of(name))[::-1] for name in classes)], np.uint8)
    colours = palette[reading.mask[flawed]]
    if style.mode == "mask":
        picture = _ground(original, reading)
        picture[flawed] = colours
        return picture
    picture = original.copy()
    picture[flawed] = np.rint(style.opacity * colours + (1 - style.opacity) * original[flawed])
    if style.opacity:
        _draw_edges(picture, shown, reading)
    return np.hstack([original, picture]) if style.mode == "side" else picture


def _ground(original: Image, reading: Reading) -> Image:
    """White only where the picture was judged."""
    sound = UNINSPECTED if reading.result.verdict == "uninspected" else WHITE
    ground = np.full_like(original, OUTSIDE if reading.outline else sound)
    if reading.outline:
        cv2.fillPoly(ground, [np.array(reading.outline, np.int32)], sound)
    return ground


def _draw_edges(picture: Image, shown: Array, reading: Reading) -> None:
    """In white, just outside each flaw, since no one colour shows on every leather."""
    width_px = max(1, round(max(picture.shape) / PX_PER_EDGE_PX))
    picture[cv2.dilate(shown, np.ones((2 * width_px + 1,) * 2, np.uint8)) > shown] = WHITE
    if reading.outline:
        cv2.polylines(picture, [np.array(reading.outline, np.int32)], True, WHITE, width_px, cv2.LINE_AA)
