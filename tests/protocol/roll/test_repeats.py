import numpy as np
import pytest

from benchmarks.repeats import bursts, even, flaws_at, needle_marks, roller_marks, towards_selvedges
from protocol.geometry import WebBox
from protocol.roll.joining import Defect
from protocol.roll.repeats import find_repeats, roller_diameter_um
from tests.protocol.roll.made import um

WIDTH_UM = um(1.5)


def test_two_rollers_and_a_needle_are_told_apart():
    chance = np.random.default_rng(0)
    planted = (
        roller_marks(chance, 0.377, 60) + roller_marks(chance, 1.1, 30, 1200) + needle_marks(chance, 200, 25)
    )
    small, large, needle = find_repeats(even(chance, 200, 150) + planted, WIDTH_UM)
    assert (roller_diameter_um(small.pitch_um), small.across_um) == pytest.approx(
        (120_000, 402_000), rel=0.01
    )
    assert (large.pitch_um, large.across_um) == pytest.approx((1_100_000, 1_202_000), rel=0.01)
    assert (needle.pitch_um, needle.flaw_class) == (None, "dropped_stitch")
    assert needle.across_um == pytest.approx(902_000, abs=3_000)


def test_bars_have_a_pitch_but_no_lane():
    def bars(along_m):
        return [Defect("bar", WebBox(um(each), 0, 2_000, WIDTH_UM)) for each in along_m]

    [found] = find_repeats(bars(np.arange(8) * 0.9), WIDTH_UM)
    assert (found.pitch_um, found.members) == (900_000, tuple(range(8)))
    assert find_repeats(bars(np.random.default_rng(0).uniform(0, 100, 30)), WIDTH_UM) == []


@pytest.mark.parametrize("scatter", [even, bursts, towards_selvedges])
def test_random_flaws_seldom_give_a_finding(scatter):
    chance = np.random.default_rng(0)
    assert sum(bool(find_repeats(scatter(chance, 200, 150), WIDTH_UM)) for _ in range(100)) <= 3


@pytest.mark.parametrize("count", [0, 1, 300])
def test_flaws_on_one_spot_are_no_repeat(count):
    assert find_repeats(flaws_at([1] * count, [500] * count), WIDTH_UM) == []
