import cv2
import numpy as np
import PIL.Image
import PIL.ImageOps
import pytest

from engines.vision import images
from engines.vision.images import ImageError, list_images, read_image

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
    for name in ("f10.png", "F2.JPG", "f1.tiff", "._f1.png", "Thumbs.db", "notes.txt"):
        (tmp_path / name).touch()
    (tmp_path / "masks.png").mkdir()
    assert [path.name for path in list_images(tmp_path)] == ["f1.tiff", "F2.JPG", "f10.png"]
