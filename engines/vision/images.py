"""Image files as arrays. Channel order, bit depth and rotation are settled here and nowhere else."""

import collections
import io
import re
import struct
import warnings
from pathlib import Path

import cv2
import deflate
import numpy as np
import PIL.Image
import simplejpeg
from PIL import ExifTags, TiffImagePlugin

from engines.arrays import Array, Image
from protocol.errors import InputError

SUFFIXES = frozenset({".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp"})
MOST_PIXELS = 150_000_000
# What cameras put into 16-bit files without saying so.
SENSOR_BITS = (10, 12, 16)

_FORMATS = ("PNG", "JPEG", "TIFF", "BMP")
_PNG_SIGNATURE_BYTES = 8
_GREY_MODES = ("1", "L", "LA")

# We have our own limit, and report a damaged file in one line of our own.
PIL.Image.MAX_IMAGE_PIXELS = None
warnings.filterwarnings("ignore", module=r"PIL\.")


class ImageError(InputError):
    """A file that cannot be read as a whole image."""


def list_images(folder: Path) -> list[Path]:
    """The folder's own image files, with 2.png before 10.png."""
    try:
        names = [path.name for path in folder.iterdir() if is_image_name(path) and not path.is_dir()]
    except OSError as error:
        raise InputError(f"Cannot read the folder {folder}: {error.strerror}.") from error
    return [folder / name for name in sorted(names, key=_natural_order)]


def is_image_name(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES and not path.name.startswith(".")


def read_image(path: Path, bits: int | None = None) -> Image:
    """Grey or BGR, 8 bits, upright and contiguous. It may be read-only. `bits` is as for `eight_bit`."""
    try:
        content = path.read_bytes()
    except OSError as error:
        raise ImageError(f"Cannot read {path}: {error.strerror}.") from error
    return decode_image(content, path, MOST_PIXELS, bits)


def decode_image(content: bytes, name: Path | str, most_pixels: int, bits: int | None = None) -> Image:
    try:
        with PIL.Image.open(io.BytesIO(content), formats=_FORMATS) as picture:
            if picture.width * picture.height > most_pixels:
                raise ImageError(
                    f"{name} is {picture.width} x {picture.height} px, "
                    f"over the limit of {most_pixels // 1_000_000} megapixels."
                )
            return np.ascontiguousarray(_decoded(picture, content, bits))
    except PIL.UnidentifiedImageError as error:
        raise ImageError(f"{name} is cut off, or is not a PNG, JPEG, TIFF or BMP image.") from error
    except (OSError, ValueError, SyntaxError, EOFError, TypeError, cv2.error, deflate.DeflateError) as error:
        raise ImageError(f"{name} is cut off or damaged: {str(error).strip().rstrip('.')}.") from error


def _natural_order(name: str) -> tuple[list[str | int], str]:
    parts = re.split(r"([0-9]+)", name.rpartition(".")[0].casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], name


def _decoded(picture: PIL.Image.Image, content: bytes, bits: int | None) -> Image:
    pixels: Array
    if picture.format in ("JPEG", "MPO"):
        # Strict decoding refuses a cut-off file, where other decoders paint the rest grey.
        grey = picture.mode == "L"
        pixels = simplejpeg.decode_jpeg(content, "GRAY" if grey else "BGR", strict=True)
        return _upright(pixels[:, :, 0] if grey else pixels, picture)
    if isinstance(picture, TiffImagePlugin.TiffImageFile):
        _check_tiff_is_whole(picture, len(content))
    if picture.format == "PNG" and (plain := _plain_png(picture, content)):
        picture = plain
    deep_colour = picture.mode in ("RGB", "RGBA") and _bits_per_sample(picture, content) == 16
    picture.load()
    if deep_colour:
        # Pillow keeps only the high byte of 16-bit colour. OpenCV keeps both, and turns the image itself.
        deep = cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_ANYDEPTH | cv2.IMREAD_COLOR)
        if deep is None:
            raise ValueError("its 16-bit colour cannot be decoded")
        return eight_bit(deep, bits)
    if picture.mode.startswith("I;16"):
        pixels = eight_bit(np.asarray(picture), bits)
    elif picture.mode in ("I", "F"):
        raise ValueError("its samples are signed or 32 bits wide, where 8 or 16 unsigned bits are needed")
    elif picture.mode in _GREY_MODES:
        pixels = np.asarray(picture if picture.mode == "L" else picture.convert("L"))
    else:
        rgb = picture if picture.mode == "RGB" else picture.convert("RGB")
        pixels = np.frombuffer(rgb.tobytes("raw", "BGR"), np.uint8).reshape(rgb.height, rgb.width, 3)
    return _upright(pixels, picture)


def _plain_png(picture: PIL.Image.Image, content: bytes) -> PIL.Image.Image | None:
    """An upright 8-bit PNG, decoded in one piece. Chunk by chunk, threads keep waiting on each other."""
    is_plain = picture.mode in ("L", "LA", "RGB", "RGBA") and _bits_per_sample(picture, content) == 8
    if not is_plain or picture.info.get("interlace"):
        return None
    chunks, start = collections.defaultdict(list), _PNG_SIGNATURE_BYTES
    while start + 8 <= len(content):
        size, kind = struct.unpack_from(">I4s", content, start)
        chunks[kind].append(content[start + 8 : start + 8 + size])
        start += size + 12
    if b"eXIf" in chunks:
        return None
    # libdeflate inflates faster than Pillow, which is handed the rows uncompressed to undo their filters.
    rows = deflate.zlib_decompress(
        b"".join(chunks[b"IDAT"]), picture.height * (1 + picture.width * len(picture.mode))
    )
    return PIL.Image.frombytes(
        picture.mode, picture.size, deflate.zlib_compress(rows, 0), "zip", picture.mode
    )


def _bits_per_sample(picture: PIL.Image.Image, content: bytes) -> int:
    if isinstance(picture, TiffImagePlugin.TiffImageFile):
        return int(picture.tag_v2[TiffImagePlugin.BITSPERSAMPLE][0])
    png_bit_depth_offset = 24
    return content[png_bit_depth_offset] if picture.format == "PNG" else 8


def _check_tiff_is_whole(picture: TiffImagePlugin.TiffImageFile, file_bytes: int) -> None:
    """libtiff would find this out too, but it says so on standard error."""
    tags = picture.tag_v2
    starts = tags.get(TiffImagePlugin.STRIPOFFSETS) or tags.get(TiffImagePlugin.TILEOFFSETS, ())
    sizes = tags.get(TiffImagePlugin.STRIPBYTECOUNTS) or tags.get(TiffImagePlugin.TILEBYTECOUNTS, ())
    if not starts or any(start + size > file_bytes for start, size in zip(starts, sizes, strict=False)):
        raise EOFError("the file ends before its last row")


def eight_bit(pixels: Array, bits: int | None = None) -> Image:
    """Scales by the declared depth, or else by the smallest that holds every value, so nothing clips."""
    brightest = int(pixels.max())
    bits = bits or next(bits for bits in SENSOR_BITS if brightest >> bits == 0)
    if brightest >> bits:
        raise ValueError(f"it holds the level {brightest}, which is more than its {bits} bits allow")
    scaled: Image = (pixels >> (bits - 8)).astype(np.uint8)
    return scaled


def _upright(pixels: Image, picture: PIL.Image.Image) -> Image:
    orientation = picture.getexif().get(ExifTags.Base.Orientation, 1)
    if orientation in (5, 6, 7, 8):
        pixels = pixels.swapaxes(0, 1)
    if orientation in (2, 3, 6, 7):
        pixels = pixels[:, ::-1]
    if orientation in (3, 4, 7, 8):
        pixels = pixels[::-1]
    return pixels
