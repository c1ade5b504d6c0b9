import numpy as np
import pytest

from engines.vision.regions import flaw_peaks
from protocol.geometry import PixelBox

BAR, HOLE = PixelBox(0, 16, 480, 48), PixelBox(240, 120, 264, 144)


@pytest.mark.parametrize(
    ("halo", "beside", "boxes"),
    [
        pytest.param(2, 20, [BAR, HOLE], id="a-plain-flaw"),
        pytest.param(2, 6, [BAR], id="a-ripple-in-the-halo"),
        pytest.param(15, 20, [BAR], id="a-ripple-in-a-strong-halo"),
    ],
)
def test_a_strong_flaw_hides_no_plain_one_in_its_halo(halo, beside, boxes):
    scores = np.full((32, 60), -5, np.float32)
    scores[6:16, 28:36] = halo
    scores[2:6], scores[15:18, 30:33] = 100, beside
    assert [peak.box for peak in flaw_peaks(scores, 0)] == boxes
