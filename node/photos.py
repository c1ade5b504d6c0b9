"""A sighting's photo: the flaw and the cloth around it."""

from collections.abc import Sequence

import cv2
import numpy as np
import simplejpeg

from engines.arrays import Image
from protocol.geometry import PixelBox

LEAST_SIDE_PX = 192
LEAST_MARGIN_PX = 32
MOST_SIDE_PX = 640
JPEG_QUALITY = 88


def photo_box(frame_shape: Sequence[int], box: PixelBox) -> PixelBox:
    """The pixels of the frame that the photo of this box shows."""
    rows, columns = _around(box.y0, box.y1, frame_shape[0]), _around(box.x0, box.x1, frame_shape[1])
    return PixelBox(columns.start, rows.start, columns.stop, rows.stop)


def cut_photos(frame: Image, boxes: Sequence[PixelBox]) -> tuple[list[Image], int]:
    """The cloth around each box, to hold while stage 2 decides which are wanted; and the bytes so held.

    A few are copied, which frees the frame. Many are cheaper as views of it.
    """
    shown = (photo_box(frame.shape, box) for box in boxes)
    views = [frame[box.y0 : box.y1, box.x0 : box.x1] for box in shown]
    copied_bytes = sum(view.nbytes for view in views)
    if copied_bytes >= frame.nbytes:
        return views, frame.nbytes
    return [view.copy() for view in views], copied_bytes


def as_jpeg(photo: Image, most_side_px: int = MOST_SIDE_PX) -> bytes:
    scale = min(1, most_side_px / max(photo.shape[:2]))
    size = max(1, round(photo.shape[1] * scale)), max(1, round(photo.shape[0] * scale))
    pixels = np.atleast_3d(cv2.resize(photo, size, interpolation=cv2.INTER_AREA))
    return bytes(simplejpeg.encode_jpeg(pixels, JPEG_QUALITY, "GRAY" if photo.ndim == 2 else "BGR"))


def _around(start_px: int, end_px: int, limit_px: int) -> slice:
    side_px = min(limit_px, max(LEAST_SIDE_PX, end_px - start_px + 2 * LEAST_MARGIN_PX))
    first_px = min(max(0, (start_px + end_px - side_px) // 2), limit_px - side_px)
    return slice(first_px, first_px + side_px)
