import io
import struct
import zlib

import cv2
import numpy as np
import PIL.Image
import PIL.ImageOps
import pytest

from engines.vision import images
from engines.vision.images import ImageError, list_images, read_image, read_indexes

COLOUR = np.random.default_rng(0).integers(0, 256, (48, 80, 3), np.uint8)
GREY = np.ascontiguousarray(COLOUR[:, :, 0])


def write(path, pixels):
    path.write_bytes(cv2.imencode(path.suffix.lower(), pixels)[1].tobytes())
    return path


@pytest.mark.parametrize("suffix", [".png", ".tif", ".bmp"])
@pytest.mark.parametrize("pixels", [GREY, COLOUR], ids=["grey", "bgr"])
def test_lossless_files_come_back_exactly(tmp_path, suffix, pixels):
    assert np.array_equal(read_image(write(tmp_path / f"a{suffix}", pixels)), pixels)


def test_a_jpeg_with_a_non_ascii_name_is_bgr(tmp_path):
    (tmp_path / "Köper").mkdir()
    blue = np.full((16, 16, 3), (200, 30, 30), np.uint8)
    assert np.allclose(read_image(write(tmp_path / "Köper" / "布.JPG", blue)), blue, atol=3)


@pytest.mark.parametrize("suffix", [".png", ".tif"])
@pytest.mark.parametrize("pixels", [GREY, COLOUR], ids=["grey", "bgr"])
@pytest.mark.parametrize("gain", [4, 16, 257], ids=["10-bit", "12-bit", "16-bit"])
def test_deep_copies_read_like_the_8_bit_one(tmp_path, suffix, pixels, gain):
    path = write(tmp_path / f"a{suffix}", pixels.astype(np.uint16) * gain)
    assert np.array_equal(read_image(path), pixels)


def test_alpha_is_dropped(tmp_path):
    assert np.array_equal(read_image(write(tmp_path / "a.png", np.dstack([COLOUR, GREY]))), COLOUR)


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_rotation_is_applied(tmp_path, suffix, orientation):
    picture = PIL.Image.fromarray(GREY)
    picture.getexif()[0x0112] = orientation
    picture.save(tmp_path / f"a{suffix}", exif=picture.getexif(), quality=100 if suffix == ".jpg" else None)
    upright = np.asarray(PIL.ImageOps.exif_transpose(picture))
    assert np.allclose(read_image(tmp_path / f"a{suffix}"), upright, atol=3)


@pytest.mark.parametrize("suffix", [".png", ".jpg", ".tif", ".bmp"])
@pytest.mark.filterwarnings("ignore:Corrupt EXIF")
@pytest.mark.parametrize("share", [0, 0.002, 0.5, 0.95])
def test_a_cut_off_file_is_named_with_no_noise(tmp_path, capfd, suffix, share):
    path = write(tmp_path / f"cut{suffix}", COLOUR)
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * share)])
    with pytest.raises(ImageError, match=f"cut{suffix} is cut off"):
        read_image(path)
    assert capfd.readouterr().err == ""


def test_too_many_pixels_are_refused_from_the_header(tmp_path, monkeypatch):
    monkeypatch.setattr(images, "MOST_PIXELS", 1000)
    path = write(tmp_path / "a.png", GREY)
    path.write_bytes(path.read_bytes()[:100])
    with pytest.raises(ImageError, match="80 x 48 px, over the limit"):
        read_image(path)


def test_a_folder_is_listed_in_natural_order_without_strays(tmp_path):
    for name in ("f10.png", "f11.mpo", "F2.JPG", "f1.tiff", "._f1.png", "Thumbs.db", "notes.txt"):
        (tmp_path / name).touch()
    (tmp_path / "masks.png").mkdir()
    assert [path.name for path in list_images(tmp_path)] == ["f1.tiff", "F2.JPG", "f10.png", "f11.mpo"]


def test_a_heic_photo_is_listed_unless_it_has_been_exported(tmp_path):
    for name in ("IMG_1.HEIC", "IMG_1.JPG", "IMG_1.AAE", "IMG_2.HEIC", ".DS_Store"):
        (tmp_path / name).touch()
    assert [path.name for path in list_images(tmp_path)] == ["IMG_1.JPG", "IMG_2.HEIC"]


def saved(picture, form, **options):
    file = io.BytesIO()
    picture.save(file, form, **options)
    return file.getvalue()


def deep_grey_png_with_alpha(pixels):
    def chunk(kind, body):
        return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))

    samples = np.dstack([pixels.astype(int) * 16, np.full(pixels.shape, 65535)]).astype(">u2")
    header = struct.pack(">IIBBBBB", *pixels.shape[::-1], 16, 4, 0, 0, 0)
    rows = zlib.compress(b"".join(b"\0" + row.tobytes() for row in samples))
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", rows) + chunk(b"IEND", b"")


def samsung_jpeg(picture):
    """Their scan header ends in zeros, where the standard has 0, 63, 0."""
    content = bytearray(saved(picture, "JPEG", quality=100, subsampling=0))
    start = content.index(b"\xff\xda") + 2
    content[start + content[start + 1] - 2] = 0
    return bytes(content)


IN_COLOUR, IN_GREY = PIL.Image.fromarray(COLOUR[..., ::-1]), PIL.Image.fromarray(GREY)
FEW_COLOURS = IN_COLOUR.quantize(200)
FEW_BGR = np.asarray(FEW_COLOURS.convert("RGB"))[..., ::-1]
DEEP_WITH_ALPHA = np.dstack([COLOUR.astype(np.uint16) * 16, np.full(GREY.shape, 65535, np.uint16)])
BIG_ENDIAN = PIL.Image.frombytes("I;16B", IN_GREY.size, (GREY.astype(int) * 16).astype(">u2").tobytes())
FORMS = {
    "palette.png": (saved(FEW_COLOURS, "PNG", transparency=3), FEW_BGR),
    "palette.bmp": (saved(FEW_COLOURS, "BMP"), FEW_BGR),
    "palette.tif": (saved(FEW_COLOURS, "TIFF"), FEW_BGR),
    "grey-palette.png": (saved(IN_GREY.convert("P"), "PNG"), GREY),
    "grey-alpha.png": (saved(IN_GREY.convert("LA"), "PNG"), GREY),
    "deep-grey-alpha.png": (deep_grey_png_with_alpha(GREY), GREY),
    "deep-alpha.png": (cv2.imencode(".png", DEEP_WITH_ALPHA)[1].tobytes(), COLOUR),
    "deep-alpha.tif": (cv2.imencode(".tif", DEEP_WITH_ALPHA)[1].tobytes(), COLOUR),
    "big-endian.tif": (saved(BIG_ENDIAN, "TIFF"), GREY),
    "alpha.bmp": (saved(IN_COLOUR.convert("RGBA"), "BMP"), COLOUR),
    "cmyk.tif": (saved(IN_COLOUR.convert("CMYK"), "TIFF"), COLOUR),
    "cmyk.jpg": (saved(IN_COLOUR.convert("CMYK"), "JPEG", quality=100), COLOUR),
    "progressive.jfif": (saved(IN_GREY, "JPEG", quality=100, progressive=True), GREY),
    "samsung.jpg": (samsung_jpeg(IN_COLOUR), COLOUR),
    "motion-photo.jpg": (saved(IN_GREY, "JPEG", quality=100) + b"\0\0\0\x18ftypmp42" * 99, GREY),
    "with-gain-map.jpg": (saved(IN_GREY, "MPO", quality=100, save_all=True, append_images=[IN_COLOUR]), GREY),
    "with-preview.tif": (saved(IN_GREY, "TIFF", save_all=True, append_images=[IN_GREY.reduce(4)]), GREY),
    "really-a-png.jpg": (saved(IN_GREY, "PNG"), GREY),
}


@pytest.mark.parametrize("name", FORMS)
def test_each_form_reads_as_the_plain_one(tmp_path, name):
    content, plain = FORMS[name]
    (tmp_path / name).write_bytes(content)
    pixels = read_image(tmp_path / name)
    assert pixels.shape == plain.shape
    assert np.abs(pixels.astype(int) - plain).max() <= (4 if name.endswith((".jpg", ".jfif")) else 0)


@pytest.mark.parametrize("suffix", [".png", ".tif"])
def test_a_deep_file_is_turned_too(tmp_path, suffix):
    picture = PIL.Image.fromarray(GREY.astype(np.uint16) * 16)
    picture.getexif()[0x0112] = 6
    picture.save(tmp_path / f"a{suffix}", exif=picture.getexif())
    assert np.array_equal(read_image(tmp_path / f"a{suffix}"), np.rot90(GREY, -1))


REFUSED = {
    "IMG_1.HEIC": (b"\0\0\0\x18ftypheic", "Export it as JPEG"),
    "renamed.jpg": (b"\0\0\0\x18ftypheic", "is a HEIC photo"),
    "preview-first.dng": (saved(IN_GREY, "TIFF"), "raw photo"),
    "stack.tif": (saved(IN_GREY, "TIFF", save_all=True, append_images=[IN_GREY]), "several pictures"),
    "floats.tif": (saved(IN_GREY.convert("F"), "TIFF"), "8 or 16 unsigned bits"),
    "half-a-samsung.jpg": (samsung_jpeg(IN_COLOUR)[:5_000], "cut off"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_what_cannot_be_read_says_why(tmp_path, name):
    content, cause = REFUSED[name]
    (tmp_path / name).write_bytes(content)
    with pytest.raises(ImageError, match=f"{name} .*{cause}"):
        read_image(tmp_path / name)


def test_a_file_past_the_limit_is_refused_unread(tmp_path):
    with write(tmp_path / "a.bmp", GREY).open("r+b") as file:
        file.truncate(1 << 40)
    with pytest.raises(ImageError, match="over the limit of 1,000 MB"):
        read_image(tmp_path / "a.bmp")


INDEXES = GREY % 6


def with_palette(indexes):
    picture = PIL.Image.fromarray(indexes)
    picture.putpalette(COLOUR[0].tobytes())
    return picture


@pytest.mark.parametrize(
    "picture",
    [
        pytest.param(PIL.Image.fromarray(INDEXES), id="grey"),
        pytest.param(with_palette(INDEXES), id="palette"),
        pytest.param(PIL.Image.fromarray(INDEXES.astype(np.uint16)), id="16-bit"),
        pytest.param(PIL.Image.fromarray(INDEXES).convert("RGBA"), id="grey-as-colour"),
    ],
)
def test_a_mask_keeps_its_numbers(tmp_path, picture):
    picture.save(tmp_path / "a.png")
    assert np.array_equal(read_indexes(tmp_path / "a.png"), INDEXES)


def test_a_mask_painted_in_colours_is_refused(tmp_path):
    with pytest.raises(ImageError, match="painted in colours"):
        read_indexes(write(tmp_path / "a.png", COLOUR))
