import math

import cv2
import numpy as np
import pytest

from engines.data.belt import empty_belt
from engines.data.leather import MM_PER_PX, generated_hide, leather_swatch
from engines.data.zippers import FLAWS, GOOD, generated_zipper
from engines.pieces import material_of
from engines.pieces.judge import NO_LABEL, PieceJudge
from engines.pieces.starters import with_starter_segmenter, zipper_engine
from protocol.errors import InputError
from protocol.examining import MOST_CROP_BYTES, Finding
from protocol.piece.grading import verdict_of
from protocol.recipe import Sensitivity
from protocol.roll.profile import Profile


@pytest.fixture(scope="module")
def judge():
    return PieceJudge(zipper_engine(), Sensitivity(), 0.25)


@pytest.mark.parametrize("flaw", [None, *FLAWS])
def test_a_zipper_gets_its_class_and_only_a_flawless_one_is_good(judge, flaw):
    for seed in range(5):
        judgement = judge.judge(generated_zipper(seed, flaw)).judgement
        assert judgement.label.name == (flaw or GOOD)
        assert verdict_of(judgement, Profile()) == ("bad" if flaw else "good")


def test_the_heat_lies_on_the_flaw(judge):
    flawed = generated_zipper(3, "split teeth")
    heat = cv2.resize(judge.judge(flawed).heat, flawed.shape[1::-1])
    teeth_px = (flawed[..., 2] > 1.5 * flawed[..., 0]) * np.abs(np.arange(flawed.shape[1]) - 80)
    assert abs(int(heat.max(axis=1).argmax()) - int(teeth_px.max(axis=1).argmax())) < 30


@pytest.mark.parametrize(
    "image",
    [
        pytest.param(empty_belt(0, 160, 320), id="empty"),
        pytest.param(np.zeros((320, 160, 3), np.uint8), id="black"),
        pytest.param(generated_zipper(0) // 6, id="dark"),
        pytest.param(cv2.GaussianBlur(generated_zipper(0), (0, 0), 6), id="blurred"),
        pytest.param(generated_zipper(0)[:10], id="tiny"),
    ],
)
def test_a_picture_with_no_zipper_to_be_seen_is_never_good(judge, image):
    assert verdict_of(judge.judge(image).judgement, Profile()) != "good"


@pytest.mark.parametrize(
    "answer",
    [
        pytest.param(None, id="none"),
        pytest.param(Finding(flaw_class=GOOD), id="no-score"),
        pytest.param(Finding(flaw_class=GOOD, bad_chance=math.nan), id="not-finite"),
        pytest.param(Finding(flaw_class="hole", bad_chance=0.0), id="another-engines"),
    ],
)
def test_a_zipper_with_no_whole_answer_is_uninspected(judge, answer):
    assert judge.conclude(judge.look(generated_zipper(0)), [answer]).judgement.uninspected_reason == NO_LABEL


def test_a_large_picture_is_made_to_fit_a_request(judge):
    large = cv2.resize(generated_zipper(0, "stain"), None, fx=6, fy=6)
    assert judge.look(large).crops[0].pixels.size <= MOST_CROP_BYTES
    assert judge.judge(large).judgement.label.name == "stain"


def test_beside_a_segmenter_the_classifier_sees_close_ups_but_no_whole_hide():
    engine = with_starter_segmenter(zipper_engine())
    both = PieceJudge(engine, Sensitivity(), MM_PER_PX)
    assert (material_of(engine.manifest), material_of(zipper_engine().manifest)) == ("leather", "zipper")
    assert [crop.task for crop in both.look(leather_swatch(0)[0]).crops] == ["segment", "classify"]
    assert [crop.task for crop in both.look(generated_hide(0, 480, 360, 0)[0]).crops] == ["segment"]


def test_an_engine_for_cloth_is_refused(quick_engine):
    with pytest.raises(InputError, match="no segmenter and no classifier"):
        PieceJudge(quick_engine, Sensitivity(), 0.25)
