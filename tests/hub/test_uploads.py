import io

import pytest
from fastapi import UploadFile
from PIL import Image

from hub.web.uploads import LARGEST_IMAGE_BYTES, uploaded_image
from protocol.errors import InputError


def png(width_px, height_px):
    content = io.BytesIO()
    Image.new("1", (width_px, height_px), 1).save(content, "PNG")
    return content.getvalue()


def upload(content):
    return uploaded_image(UploadFile(io.BytesIO(content), filename="swatch.png"))


def test_an_uploaded_image_is_decoded():
    assert upload(png(3, 2)).tolist() == [[255] * 3] * 2


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        pytest.param(lambda: png(8000, 7000), "50 megapixels", id="small-file-of-many-pixels"),
        pytest.param(lambda: bytes(LARGEST_IMAGE_BYTES + 1), "50 MB", id="too-many-bytes"),
        pytest.param(lambda: b"<svg/>", "not a PNG", id="no-image"),
    ],
)
def test_an_upload_past_a_limit_is_refused_by_name(make, cause):
    with pytest.raises(InputError, match=f"swatch.png .*{cause}"):
        upload(make())
