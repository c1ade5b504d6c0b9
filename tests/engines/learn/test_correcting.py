import numpy as np
import pytest

from engines.calibrate import calibrate
from engines.learn import Reviewed
from engines.learn.reviewed import corrections_of
from engines.models.screener.drills import Drills
from engines.models.screener.examples import CROP_PX, Swatch
from engines.models.screener.marks import lifted, scattered
from engines.vision.scorer import Scorer
from protocol.geometry import PixelBox

ONE, OTHER = PixelBox(40, 40, 64, 64), PixelBox(120, 120, 144, 144)


def cloth_and_box():
    cloth = np.random.default_rng(0).normal(1, 0.03, (CROP_PX, CROP_PX)).astype(np.float32)
    box = np.zeros(cloth.shape, bool)
    box[40:64, 40:64] = True
    return cloth, box


def test_a_mark_is_lifted_whole_and_alone_though_its_box_holds_only_part():
    cloth, box = cloth_and_box()
    assert lifted(cloth, box) is None
    cloth[50:54, 50:110] -= 0.4
    cloth[150:160, 150:160] += 0.4
    mark = lifted(cloth, box)
    assert mark.departure.sum() == pytest.approx(-0.4 * 4 * 60, rel=0.05)
    assert mark.cover.shape[0] < 20


def test_marks_that_cross_make_no_mark_of_twice_the_strength():
    cloth, box = cloth_and_box()
    cloth[40:70, 40:70] = 1.3
    mark, rng = lifted(cloth, box), np.random.default_rng(0)
    assert 0.3 < max(scattered([mark], rng).departure.max() for _ in range(50)) < 0.6


def test_a_photo_of_a_flaw_beside_a_dismissed_mark_neither_lowers_the_flaw_nor_holds_the_mark(
    quick_engine, quick_web
):
    photo = quick_web().frame(0)[0][:CROP_PX, 300 : 300 + CROP_PX]
    corrections, _ = corrections_of(Scorer(quick_engine), [Reviewed("", photo, (ONE,), (OTHER,))])
    assert [each.is_flaw for each in corrections] == [True]
    swatches, rng = [Swatch(cloth_and_box()[0], 0.03)], np.random.default_rng(0)
    batch = Drills(swatches, corrections, lambda each: np.zeros((len(each), 4, 24, 24)), rng).batch()
    assert batch.confirmed[-1].any()
    assert not batch.hold[-1].any()
    assert not batch.lower.any()


def test_thresholds_may_rise_after_a_correction_but_never_fall():
    raws = np.random.default_rng(0).exponential(size=(8, 2, 32, 96)).astype(np.float32)
    before = calibrate(raws).tails
    lower, higher = calibrate(raws + np.float32([-2, 2])[:, None, None], before).tails
    assert lower == before[0]
    assert higher.zero == pytest.approx(before[1].zero + 2, abs=0.1)
