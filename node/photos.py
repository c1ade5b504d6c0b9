"""A sighting's photo: the flaw and the cloth around it."""

import cv2
import numpy as np
import simplejpeg

from engines.arrays import Image
from protocol.geometry import PixelBox

LEAST_SIDE_PX = 192
LEAST_MARGIN_PX = 32
MOST_SIDE_PX = 640
JPEG_QUALITY = 88


def cut_photo(image: Image, box: PixelBox) -> Image:
    """A small copy, so that the frame can be freed while stage 2 decides whether the photo is wanted."""
    photo = image[_around(box.y0, box.y1, image.shape[0]), _around(box.x0, box.x1, image.shape[1])]
    scale = MOST_SIDE_PX / max(photo.shape[:2])
    if scale >= 1:
        return photo.copy()
    size = max(1, round(photo.shape[1] * scale)), max(1, round(photo.shape[0] * scale))
    return np.asarray(cv2.resize(photo, size, interpolation=cv2.INTER_AREA), np.uint8)


def as_jpeg(photo: Image) -> bytes:
    colours = "GRAY" if photo.ndim == 2 else "BGR"
    return bytes(simplejpeg.encode_jpeg(np.atleast_3d(photo), JPEG_QUALITY, colours))


def _around(start_px: int, end_px: int, limit_px: int) -> slice:
    side_px = min(limit_px, max(LEAST_SIDE_PX, end_px - start_px + 2 * LEAST_MARGIN_PX))
    first_px = min(max(0, (start_px + end_px - side_px) // 2), limit_px - side_px)
    return slice(first_px, first_px + side_px)
