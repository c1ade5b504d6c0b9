"""Uploaded images. A route that takes one also needs `body_up_to(LARGEST_IMAGE_BYTES)`."""

from fastapi import UploadFile

from engines.arrays import Image
from engines.vision.images import decode_image
from protocol.errors import InputError

LARGEST_IMAGE_BYTES = 50_000_000
MOST_IMAGE_PIXELS = 50_000_000


def uploaded_image(file: UploadFile) -> Image:
    """Its size is read from its header, so one that is too large is never decoded. Its name is only shown."""
    name = file.filename or "The image"
    content = file.file.read(LARGEST_IMAGE_BYTES + 1)
    if len(content) > LARGEST_IMAGE_BYTES:
        raise InputError(f"{name} is over the limit of {LARGEST_IMAGE_BYTES / 1e6:g} MB.")
    return decode_image(content, name, MOST_IMAGE_PIXELS)
