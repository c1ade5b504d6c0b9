import numpy as np
import pytest

from engines.vision.shade import shade_departures


@pytest.mark.parametrize(
    ("cells", "is_broad"),
    [
        pytest.param(np.s_[0, :2], False, id="mark-in-the-first-corner"),
        pytest.param(np.s_[-2:, -1], False, id="mark-in-the-last-corner"),
        pytest.param(np.s_[:2, :2], True, id="stain-in-a-corner"),
        pytest.param(np.s_[:1], True, id="bar-cut-by-the-frames-end"),
    ],
)
def test_only_what_is_broad_is_a_change_of_shade(cells, is_broad):
    unexplained = np.zeros((8, 24), np.float32)
    unexplained[cells] = 0.1
    assert shade_departures(unexplained).max() == pytest.approx(0.1 * is_broad, abs=0.01)
