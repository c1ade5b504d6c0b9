import math

import numpy as np
import pytest

from engines.calibrate import calibrate, fit_tail


@pytest.mark.parametrize("flaws", [0, 3])
def test_the_fitted_tail_gives_no_more_false_alarms_than_asked(flaws):
    """Over many samples of 10 Mpx, at a rate of one in 1,000 Mpx."""
    rng, rates = np.random.default_rng(0), []
    for _ in range(200):
        tail = fit_tail(np.append(rng.exponential(2, 5000), [90] * flaws), mpx=10)
        rates.append(500 * math.exp(-(tail.zero + tail.scale * math.log(1000)) / 2) * 1000)
    assert 0.02 < np.mean(rates) < 1


def test_a_flaw_through_every_frame_is_left_out_of_the_tail():
    rng = np.random.default_rng(0)
    clean = rng.normal(-6, 1, (10, 1, 32, 400)).astype(np.float32)
    flawed = clean.copy()
    flawed[..., 100] = rng.normal(15, 3, (10, 1, 32))
    found = calibrate(list(flawed))
    assert all(cells[:, 100].all() and cells.mean() < 0.03 for cells in found.flawed)
    assert found.tails[0].zero == pytest.approx(calibrate(list(clean)).tails[0].zero, abs=0.2)
