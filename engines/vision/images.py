"""Image files as arrays. Channel order, bit depth and rotation are settled here and nowhere else."""

import collections
import io
import re
import struct
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import cv2
import deflate
import numpy as np
import PIL.Image
import simplejpeg
from PIL import ExifTags, TiffImagePlugin

from engines.arrays import Array, Image
from protocol.errors import InputError

SUFFIXES = frozenset({".png", ".jpg", ".jpeg", ".jfif", ".mpo", ".tif", ".tiff", ".bmp"})
MOST_PIXELS = 150_000_000
# That many pixels of 16-bit colour, uncompressed, fit.
MOST_FILE_BYTES = 1_000_000_000
# What cameras put into 16-bit files without saying so.
SENSOR_BITS = (10, 12, 16)

_HEIC = (
    "a HEIC photo, which cannot be read. Export it as JPEG. "
    "An iPhone takes JPEG with Settings > Camera > Formats > Most Compatible"
)
# Photos that cannot be read are listed all the same, so that they are named and not passed over.
_UNREADABLE = {
    **dict.fromkeys((".heic", ".heif", ".hif"), _HEIC),
    **dict.fromkeys((".avif", ".jxl", ".webp"), "in a format that cannot be read. Save it as PNG or JPEG"),
    **dict.fromkeys(
        (".arw", ".cr2", ".cr3", ".dng", ".nef"),
        "a raw photo, which cannot be read. Export it as TIFF or JPEG",
    ),
}
_HEIC_SIGNATURE = re.compile(rb".{4}ftyp(hei[cx]|mif1)", re.DOTALL)
_FORMATS = ("PNG", "JPEG", "TIFF", "BMP")
_PNG_SIGNATURE_BYTES = 8
_PNG_BIT_DEPTH_AT, _PNG_COLOUR_TYPE_AT, _PNG_GREY_WITH_ALPHA = 24, 25, 4
_GREY_MODES = ("1", "L", "LA")
# What the strict decoder says of whole photos from Samsung's phones.
_HARMLESS_IN_JPEG = "Invalid SOS parameters"

# We have our own limit, and report a damaged file in one line of our own.
PIL.Image.MAX_IMAGE_PIXELS = None
warnings.filterwarnings("ignore", module=r"PIL\.")


class ImageError(InputError):
    """A file that cannot be read as a whole image."""


def list_images(folder: Path) -> list[Path]:
    """The folder's own image files, with 2.png before 10.png."""
    try:
        names = [path.name for path in images_among(folder.iterdir()) if not path.is_dir()]
    except OSError as error:
        raise InputError(f"Cannot read the folder {folder}: {error.strerror}.") from error
    return [folder / name for name in sorted(names, key=_natural_order)]


def images_among(paths: Iterable[Path]) -> list[Path]:
    """Those named as images, but for hidden files, and for a HEIC or raw photo that has a readable copy."""
    named = [path for path in paths if is_image_name(path) and not path.name.startswith(".")]
    readable = {path.with_suffix("") for path in named if path.suffix.lower() in SUFFIXES}
    return [path for path in named if path.suffix.lower() in SUFFIXES or path.with_suffix("") not in readable]


def is_image_name(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES or path.suffix.lower() in _UNREADABLE


def read_image(path: Path, bits: int | None = None, least_bits: int = 8) -> Image:
    """Grey or BGR, 8 bits, upright and contiguous. It may be read-only. The bits are as for `eight_bit`."""
    with _errors_naming(path), path.open("rb") as file:
        return eight_bit(_samples(*_opened(file, path, MOST_PIXELS)), bits, least_bits)


def decode_image(content: bytes, name: Path | str, most_pixels: int) -> Image:
    with _errors_naming(name):
        return eight_bit(_samples(*_opened(io.BytesIO(content), name, most_pixels)))


def read_samples(path: Path) -> Array:
    """As `read_image`, but a 16-bit file's values are left as they are."""
    with _errors_naming(path), path.open("rb") as file:
        return _samples(*_opened(file, path, MOST_PIXELS))


def read_indexes(path: Path) -> Image:
    """A mask's numbers, uint8 (rows, columns), upright. A palette's colours mean nothing, and are ignored."""
    with _errors_naming(path), path.open("rb") as file:
        picture, content = _opened(file, path, MOST_PIXELS)
        if picture.mode == "P":
            return np.ascontiguousarray(_upright(np.asarray(picture), picture))
        channels = np.atleast_3d(_samples(picture, content))
    if np.ptp(channels, axis=2).any():
        raise ImageError(
            f"{path} is painted in colours. A mask holds class numbers, in grey or with a palette."
        )
    # White stays white, for a mask that only says where.
    return eight_bit(channels[..., 0], 8 if channels.max() <= 255 else 16)


def stored_as(path: Path) -> tuple[tuple[int, int], int]:
    """Its width and height before it is turned upright, and its EXIF orientation, 1 to 8."""
    with _errors_naming(path), path.open("rb") as file:
        picture, _ = _opened(file, path, MOST_PIXELS)
        return picture.size, picture.getexif().get(ExifTags.Base.Orientation, 1)


def eight_bit(samples: Array, bits: int | None = None, least_bits: int = 8) -> Image:
    """Scales by the declared `bits`, or else by the fewest from `least_bits` up that hold every value."""
    if samples.dtype == np.uint8:
        return np.ascontiguousarray(samples)
    bits = bits or max(least_bits, bits_needed(samples))
    if (brightest := int(samples.max())) >> bits:
        raise ValueError(f"it holds the level {brightest}, which is more than its {bits} bits allow")
    scaled: Image = (samples >> (bits - 8)).astype(np.uint8, order="C")
    return scaled


def bits_needed(samples: Array) -> int:
    if samples.dtype == np.uint8:
        return 8
    brightest = int(samples.max())
    return next(bits for bits in SENSOR_BITS if brightest >> bits == 0)


def _natural_order(name: str) -> tuple[list[str | int], str]:
    parts = re.split(r"([0-9]+)", name.rpartition(".")[0].casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], name


@contextmanager
def _errors_naming(name: Path | str) -> Iterator[None]:
    try:
        yield
    except PIL.UnidentifiedImageError as error:
        raise ImageError(f"{name} is cut off, or is not a PNG, JPEG, TIFF or BMP image.") from error
    except MemoryError as error:
        raise ImageError(f"{name} is too large for this machine's free memory.") from error
    except (OSError, ValueError, SyntaxError, EOFError, TypeError, cv2.error, deflate.DeflateError) as error:
        if isinstance(error, OSError) and error.strerror:
            raise ImageError(f"Cannot read {name}: {error.strerror}.") from error
        raise ImageError(f"{name} is cut off or damaged: {str(error).strip().rstrip('.')}.") from error


def _opened(file: IO[bytes], name: Path | str, most_pixels: int) -> tuple[PIL.Image.Image, bytes]:
    """Whatever the header can refuse is refused before the rest of the file is read."""
    kind = _HEIC if _HEIC_SIGNATURE.match(file.read(12)) else _UNREADABLE.get(Path(name).suffix.lower())
    if kind:
        raise ImageError(f"{name} is {kind}.")
    if (file_bytes := file.seek(0, io.SEEK_END)) > MOST_FILE_BYTES:
        raise ImageError(f"{name} is over the limit of {MOST_FILE_BYTES // 1_000_000:,} MB.")
    picture = PIL.Image.open(file, formats=_FORMATS)
    if picture.width * picture.height > most_pixels:
        raise ImageError(
            f"{name} is {picture.width} x {picture.height} px, "
            f"over the limit of {most_pixels // 1_000_000} megapixels."
        )
    if picture.mode in ("I", "F"):
        raise ImageError(f"{name} has signed or 32-bit samples. Save it with 8 or 16 unsigned bits.")
    if isinstance(picture, TiffImagePlugin.TiffImageFile):
        _check_tiff_is_whole(picture, file_bytes)
        if _has_another_page(picture):
            raise ImageError(f"{name} holds several pictures. Save each as a file of its own.")
    file.seek(0)
    return picture, file.read()


def _samples(picture: PIL.Image.Image, content: bytes) -> Array:
    """Grey or BGR and upright, as uint8 or uint16."""
    if picture.format in ("JPEG", "MPO") and (pixels := _strict_jpeg(picture, content)) is not None:
        return _upright(pixels, picture)
    if picture.format == "PNG" and (plain := _plain_png(picture, content)):
        picture = plain
    bits = _bits_per_sample(picture, content)
    picture.load()
    if picture.mode in ("RGB", "RGBA") and bits == 16:
        # Pillow keeps only the high byte of 16-bit colour. OpenCV keeps both, and turns the image itself.
        deep = cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_ANYDEPTH | cv2.IMREAD_COLOR)
        if deep is None:
            raise ValueError("its 16-bit colour cannot be decoded")
        is_grey = picture.format == "PNG" and content[_PNG_COLOUR_TYPE_AT] == _PNG_GREY_WITH_ALPHA
        return deep[..., 0] if is_grey else deep
    if picture.mode.startswith("I;16"):
        # A TIFF may pack 12 bits, and then it says so.
        pixels = np.asarray(picture) if bits == 16 else eight_bit(np.asarray(picture), bits)
    elif picture.mode in _GREY_MODES or _has_grey_palette(picture):
        pixels = np.asarray(picture if picture.mode == "L" else picture.convert("L"))
    else:
        rgb = picture if picture.mode == "RGB" else picture.convert("RGB")
        pixels = np.frombuffer(rgb.tobytes("raw", "BGR"), np.uint8).reshape(rgb.height, rgb.width, 3)
    return _upright(pixels, picture)


def _strict_jpeg(picture: PIL.Image.Image, content: bytes) -> Array | None:
    """Refuses a damaged file, where other decoders paint the rest grey. None leaves the file to Pillow."""
    if picture.mode == "CMYK":
        return None
    grey = picture.mode == "L"
    try:
        pixels: Array = simplejpeg.decode_jpeg(content, "GRAY" if grey else "BGR", strict=True)
    except ValueError as error:
        if _HARMLESS_IN_JPEG in str(error):
            return None
        raise
    return pixels[:, :, 0] if grey else pixels


def _has_grey_palette(picture: PIL.Image.Image) -> bool:
    return picture.mode == "P" and not np.ptp(np.reshape(picture.getpalette() or [], (-1, 3)), axis=1).any()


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
        return int(picture.tag_v2.get(TiffImagePlugin.BITSPERSAMPLE, [1])[0])
    return content[_PNG_BIT_DEPTH_AT] if picture.format == "PNG" else 8


def _check_tiff_is_whole(picture: TiffImagePlugin.TiffImageFile, file_bytes: int) -> None:
    """libtiff would find this out too, but it says so on standard error."""
    tags = picture.tag_v2
    starts = tags.get(TiffImagePlugin.STRIPOFFSETS) or tags.get(TiffImagePlugin.TILEOFFSETS, ())
    sizes = tags.get(TiffImagePlugin.STRIPBYTECOUNTS) or tags.get(TiffImagePlugin.TILEBYTECOUNTS, ())
    if not starts or any(start + size > file_bytes for start, size in zip(starts, sizes, strict=False)):
        raise EOFError("the file ends before its last row")


def _has_another_page(picture: TiffImagePlugin.TiffImageFile) -> bool:
    """A second page of another size is only a preview."""
    if not picture.is_animated:
        return False
    size = picture.size
    picture.seek(1)
    is_as_large = picture.size == size
    picture.seek(0)
    return is_as_large


def _upright(pixels: Array, picture: PIL.Image.Image) -> Array:
    orientation = picture.getexif().get(ExifTags.Base.Orientation, 1)
    if orientation in (5, 6, 7, 8):
        pixels = pixels.swapaxes(0, 1)
    if orientation in (2, 3, 6, 7):
        pixels = pixels[:, ::-1]
    if orientation in (3, 4, 7, 8):
        pixels = pixels[::-1]
    return pixels
