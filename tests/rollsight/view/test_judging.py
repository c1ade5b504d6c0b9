import cv2
import numpy as np
import pytest

from engines.data import leather, zippers
from engines.data.belt import empty_belt
from engines.models.classifier.infer import Classifier
from engines.pieces.starters import zipper_engine
from protocol.recipe import Sensitivity
from protocol.roll.profile import Profile
from rollsight.view.drawing import Style, draw
from rollsight.view.judging import judge_for

SIZE = (640, 480)
HIDE, PLANTED = leather.generated_hide(3, *SIZE, flaws=3)


def read(engine, image, mm_per_px=None, **rules):
    judge = judge_for(engine, Sensitivity(), Profile(**rules), mm_per_px)
    return judge.read(image), judge.classes


def test_areas_are_the_masks_own_and_are_of_the_leather(segmenter_engine):
    reading, classes = read(segmenter_engine, HIDE, leather.MM_PER_PX)
    areas, leather_px = reading.result.areas, leather.hide_shape(3, *SIZE).sum()
    assert areas.leather.px == pytest.approx(leather_px, rel=0.02)
    assert areas.flawed.percent == pytest.approx(100 * np.count_nonzero(PLANTED) / leather_px, rel=0.4)
    assert areas.flawed.mm2 == areas.flawed.px * leather.MM_PER_PX**2
    for name, area in areas.by_class.items():
        assert area.px == np.count_nonzero(reading.mask == 1 + classes.index(name))


@pytest.mark.parametrize(("limit", "verdict"), [(0.01, "bad"), (50, "good")])
def test_the_limit_decides_and_no_mm_are_made_up(segmenter_engine, limit, verdict):
    result = read(segmenter_engine, HIDE, most_flawed_percent=limit)[0].result
    assert (result.verdict, result.areas.flawed.mm2, "grade" in result.reason) == (verdict, None, False)


UNFIT = {
    "black": np.zeros_like(HIDE),
    "glaring": np.full_like(HIDE, 255),
    "blurred": cv2.GaussianBlur(HIDE, (0, 0), 6),
    "noise": np.random.default_rng(0).integers(0, 256, HIDE.shape[:2], np.uint8),
    "empty-belt": empty_belt(0, *SIZE),
    "cut-off": HIDE[:, 200:].copy(),
    "tiny": HIDE[200:216, 300:316].copy(),
}


@pytest.mark.parametrize("name", UNFIT)
def test_an_unfit_picture_never_passes(segmenter_engine, name):
    result = read(segmenter_engine, UNFIT[name], most_flawed_percent=100)[0].result
    assert (result.verdict, result.areas) == ("uninspected", None)


def test_cloth_fails_on_a_flaw_which_is_drawn_where_it_is(quick_engine, quick_web):
    clean = quick_web().frame(0)[0]
    assert read(quick_engine, clean)[0].result.verdict == "good"
    assert read(quick_engine, clean // 30)[0].result.verdict == "uninspected"
    holed = cv2.circle(clean.copy(), (384, 128), 12, 250, -1)
    reading, classes = read(quick_engine, holed)
    assert (reading.result.verdict, sum(reading.result.flaws.values())) == ("bad", 1)
    changed = np.argwhere((draw(holed, reading, classes, Style()) != holed[..., None]).any(axis=2))
    assert changed.mean(axis=0) == pytest.approx((128, 384), abs=8)


def test_a_zipper_is_judged_whole_and_shows_where_its_flaw_is():
    judge = judge_for(zipper_engine(), Sensitivity(), Profile(ignored_classes=zippers.FLAWS), None)
    images = [zippers.generated_zipper(seed, flaw) for seed in range(4) for flaw in (None, zippers.FLAWS[0])]
    labels = [answer.label for answer in map(Classifier(zipper_engine()).classify, images)]
    assert len(set(labels)) > 1
    for label, reading in zip(labels, map(judge.read, images), strict=True):
        assert reading.result.verdict == ("good" if label == zippers.GOOD else "bad")
        assert reading.mask.max() == (0 if label == zippers.GOOD else 1 + judge.classes.index(label))
        assert not reading.mask.all()
        assert sum(reading.result.chances.values()) == pytest.approx(1)
    assert zippers.GOOD not in judge.classes
    assert judge.read(np.zeros((320, 160), np.uint8)).result.verdict == "uninspected"
