"""A kind of harmless mark: the ring that an inspector draws in chalk, which washes out."""

import cv2
import numpy as np

from engines.arrays import Floats
from engines.data.noise import Rng, blurred
from protocol.geometry import PixelBox

SIDE_PX = 40


def draw_ring(cloth: Floats, box: PixelBox, rng: Rng) -> None:
    """In place. No two are of quite the same size, shape or weight."""
    canvas = np.zeros((box.height, box.width), np.uint8)
    radii_px = [int(radius) for radius in rng.integers(10, 16, 2)]
    centre = (box.width // 2, box.height // 2)
    cv2.ellipse(canvas, centre, radii_px, rng.uniform(0, 180), 0, 360, [255], 2, cv2.LINE_AA)
    cover = blurred(canvas.astype(np.float32) / 255, 0.8)
    cloth[box.y0 : box.y1, box.x0 : box.x1] *= 1 + rng.uniform(0.55, 0.75) * cover


def places(shape: tuple[int, ...], count: int, rng: Rng) -> list[PixelBox]:
    """Boxes for rings, in the middle three quarters of a frame's width."""
    rows, columns = shape[:2]
    corners = rng.integers([columns // 8, 0], [7 * columns // 8 - SIDE_PX, rows - SIDE_PX], (count, 2))
    return [PixelBox(x, y, x + SIDE_PX, y + SIDE_PX) for x, y in corners.tolist()]
