from functools import cache

import cv2
import msgspec
import numpy as np
import pytest
import shapely

from engines.bundle import Engine
from engines.data.belt import BELT_BGR, empty_belt
from engines.data.leather import CLASSES, MM_PER_PX, Finish, generated_hide, hide_shape, leather_swatch
from engines.data.leather_flaws import paint_flaw
from engines.learn import learn
from engines.pieces import fitness
from engines.pieces.flaws import flaws_of, marks_in
from engines.pieces.hides import NO_MASK
from engines.pieces.judge import PieceJudge
from engines.pieces.outline import find_leather
from engines.pieces.starters import leather_engine, with_starter_segmenter
from engines.references import prove
from engines.vision.cascade import SecondStage
from engines.vision.images import read_image
from protocol.errors import InputError
from protocol.examining import MOST_CROP_BYTES, Finding
from protocol.limits import MOST_RECORD_BYTES
from protocol.piece.grading import grade_hide, verdict_of
from protocol.piece.judgement import Hide
from protocol.recipe import Sensitivity
from protocol.roll.profile import Profile

SIZE = (896, 672)
MIDDLE = (448, 336)
FLAWLESS, SHAPE = generated_hide(1, *SIZE, flaws=0)[0], hide_shape(1, *SIZE)
SWATCH = leather_swatch(1, 320)[0]


@cache
def judge(screens=True, mm_per_px=MM_PER_PX, **sensitivity):
    engine = leather_engine() if screens else with_starter_segmenter(Engine.empty())
    return PieceJudge(prove(engine), Sensitivity(**sensitivity), mm_per_px)


with_and_without_a_screener = pytest.mark.parametrize(
    "screens", [True, False], ids=["screened", "unscreened"]
)


def verdict(judgement):
    return verdict_of(judgement, Profile())


def stained(image, middle, radius_px, gains=(0.6, 0.6, 0.6)):
    disc = cv2.circle(np.zeros(image.shape[:2], np.uint8), middle, radius_px, 1, -1)
    return np.where(disc[..., None], (image * gains).clip(0, 255), image).astype(np.uint8)


def on(belt):
    return np.where(SHAPE[..., None], FLAWLESS, belt.clip(0, 255)).astype(np.uint8)


@with_and_without_a_screener
def test_a_hides_flaws_are_found_named_and_measured(screens):
    image, mask = generated_hide(2, *SIZE, flaws=5)
    hide = judge(screens).judge(image).judgement.hide
    assert hide.area_px == pytest.approx(np.count_nonzero(hide_shape(2, *SIZE)), rel=0.002)
    assert shapely.Polygon(hide.outline).area == pytest.approx(hide.area_px, rel=0.003)
    assert sorted(flaw.flaw_class for flaw in hide.flaws) == sorted(CLASSES)
    for flaw in hide.flaws:
        planted = mask == CLASSES.index(flaw.flaw_class) + 1
        x, y, width, height = cv2.boundingRect(planted.view(np.uint8))
        assert flaw.area_px == pytest.approx(planted.sum(), rel=0.25)
        assert flaw.box == pytest.approx((x, y, x + width, y + height), abs=10)


NOISE = np.random.default_rng(0).normal(0, 1, (*SHAPE.shape, 1))


@pytest.mark.parametrize(
    "image",
    [
        pytest.param(FLAWLESS, id="pale-belt"),
        pytest.param(on(14 + 2 * NOISE), id="black-noisy-belt"),
        pytest.param(on(np.full(3, 255)), id="lit-from-below"),
        pytest.param(on((120, 100, 40) * (1 + 0.25 * NOISE)), id="rough-belt"),
        pytest.param(on(BELT_BGR * (1 - 0.3 * cv2.blur(SHAPE * 1.0, (9, 9))[..., None])), id="shadow"),
        pytest.param(np.where(np.arange(SIZE[0])[:, None] < 14, np.uint8(40), FLAWLESS), id="rail-in-view"),
        pytest.param(cv2.cvtColor(FLAWLESS, cv2.COLOR_BGR2GRAY), id="grey-camera"),
        pytest.param(cv2.imdecode(cv2.imencode(".jpg", FLAWLESS)[1], cv2.IMREAD_COLOR), id="jpeg"),
    ],
)
def test_a_flawless_hide_is_grade_a_and_its_edge_is_no_flaw(image):
    judgement = judge().judge(image).judgement
    assert (verdict(judgement), judgement.hide.flaws) == ("good", ())
    assert judgement.hide.area_px == pytest.approx(np.count_nonzero(SHAPE), rel=0.005)


@pytest.mark.parametrize(
    "finish",
    [
        pytest.param(Finish((185, 195, 215), relief=0.004), id="as-smooth-as-the-belt"),
        pytest.param(Finish((172, 172, 176), relief=0.03), id="nearly-the-belts-colour"),
        pytest.param(Finish((22, 20, 20)), id="black"),
    ],
)
def test_other_leathers_are_outlined_too(finish):
    found = find_leather(generated_hide(4, 480, 360, 2, finish)[0]).mask()
    assert np.mean(found != hide_shape(4, 480, 360)) < 0.005


def test_real_close_ups_are_all_leather(real_data):
    paths = sorted((real_data / "leather-masks" / "images").iterdir())
    assert [path.name for path in paths if not find_leather(read_image(path)).fills_picture] == []


def test_only_what_is_flagged_is_segmented_unless_all_is_asked_for():
    assert judge().look(FLAWLESS).crops == []
    everything = judge(second_look_percent=100).look(FLAWLESS).crops
    assert sum(crop.pixels.size for crop in everything) >= FLAWLESS.size
    assert max(crop.pixels.size for crop in everything) <= MOST_CROP_BYTES


@with_and_without_a_screener
def test_a_close_up_is_one_piece_and_a_stain_in_it_is_not_the_piece(screens):
    assert verdict(judge(screens).judge(SWATCH).judgement) == "good"
    judgement = judge(screens).judge(stained(SWATCH, (160, 160), 100)).judgement
    assert (verdict(judgement), judgement.hide.area_px) == ("bad", 320 * 320)
    assert judgement.hide.flaws[0].area_px == pytest.approx(np.pi * 100**2, rel=0.08)


@with_and_without_a_screener
def test_a_stain_too_broad_for_the_networks_is_one_flaw(screens):
    (flaw,) = judge(screens).judge(stained(FLAWLESS, MIDDLE, 170, (0.7, 0.7, 1))).judgement.hide.flaws
    assert flaw.area_px == pytest.approx(np.pi * 170**2, rel=0.05)


def test_a_hole_is_a_flaw_and_a_pale_stain_is_no_hole():
    image = cv2.circle(stained(FLAWLESS, (560, 336), 20, (2.2, 1.7, 1.25)), (350, 336), 30, BELT_BGR, -1)
    hole, stain = judge().judge(image).judgement.hide.flaws
    assert (hole.flaw_class, stain.flaw_class) == ("hole", "color")
    assert hole.area_px == pytest.approx(np.pi * 30**2, rel=0.05)


def test_a_flaw_at_the_very_edge_is_found():
    scene, mask = FLAWLESS.astype(np.float32), np.zeros_like(SHAPE)
    top = int(SHAPE[:, MIDDLE[0]].argmax())
    paint_flaw(scene, mask, "poke", (MIDDLE[0], top + 14), np.random.default_rng(0))
    (flaw,) = judge().judge(scene.astype(np.uint8)).judgement.hide.flaws
    assert flaw.box.y0 < top + 14 < flaw.box.y1


def test_a_flaw_that_is_longer_than_a_crop_stays_whole():
    cut = cv2.line(FLAWLESS.copy(), (170, 300), (760, 380), (12, 16, 26), 4)
    (flaw,) = judge().judge(cut).judgement.hide.flaws
    assert flaw.box.width == pytest.approx(590, abs=12)


def test_the_segmenter_cannot_hide_what_the_screener_is_sure_of():
    looked = judge().look(cv2.line(FLAWLESS.copy(), (350, 250), (550, 450), (12, 16, 26), 4))
    blind = SecondStage(leather_engine()).examine(
        [crop._replace(pixels=np.zeros_like(crop.pixels)) for crop in looked.crops]
    )
    (flaw,) = judge().conclude(looked, blind).judgement.hide.flaws
    assert flaw.flaw_class == "unclassified"
    assert flaw.box == pytest.approx((350, 250, 550, 450), abs=20)
    assert flaw.area_px < 0.3 * 200**2


@pytest.mark.parametrize("answer", [None, Finding(), Finding(map_png=b"not a picture")])
def test_a_crop_with_no_answer_makes_the_hide_uninspected_but_its_flaws_are_kept(answer):
    looked = judge().look(stained(FLAWLESS, (300, 336), 12, (0.3, 0.3, 0.3)))
    judgement = judge().conclude(looked, [answer] * len(looked.crops)).judgement
    assert (judgement.uninspected_reason, len(judgement.hide.flaws)) == (NO_MASK, 1)


def smudged(image):
    image = image.copy()
    image[260:400, 400:540] = cv2.GaussianBlur(image, (0, 0), 4)[260:400, 400:540]
    return image


@with_and_without_a_screener
@pytest.mark.parametrize(
    ("image", "reason"),
    [
        pytest.param(empty_belt(0, *SIZE), "empty belt", id="empty"),
        pytest.param(np.zeros_like(FLAWLESS), "blank", id="black"),
        pytest.param(FLAWLESS // 20, "dark", id="dark"),
        pytest.param(cv2.convertScaleAbs(FLAWLESS, alpha=3.5), "glare", id="glaring"),
        pytest.param(cv2.GaussianBlur(FLAWLESS, (0, 0), 4), "blurred", id="blurred"),
        pytest.param(smudged(FLAWLESS), "smudge", id="smudged"),
        pytest.param(FLAWLESS[:, :700], fitness.CUT_OFF, id="cut-off"),
        pytest.param(FLAWLESS[60:500, 250:650], fitness.CUT_OFF, id="mostly-cut-off"),
        pytest.param(np.hstack([FLAWLESS, FLAWLESS]), fitness.CROWDED, id="two-hides"),
        pytest.param((128 + 74 * NOISE[..., 0]).clip(0, 255).astype(np.uint8), "noise", id="snow"),
        pytest.param(SWATCH[:20], "too small", id="tiny"),
    ],
)
def test_a_picture_that_cannot_be_judged_is_never_good(screens, image, reason):
    assert reason in judge(screens).judge(image).judgement.uninspected_reason


@with_and_without_a_screener
@pytest.mark.parametrize("shape", [(32, 32), (33, 1701), (1601, 35), (577, 131)])
def test_a_close_up_of_any_shape_is_judged(screens, shape):
    strip = np.pad(SWATCH, ((0, shape[0]), (0, shape[1]), (0, 0)), "wrap")[: shape[0], : shape[1]]
    assert judge(screens).judge(strip).judgement.hide.area_px == shape[0] * shape[1]


def test_another_pixel_size_gives_the_same_areas_and_a_far_one_is_refused():
    image = generated_hide(2, *SIZE, flaws=5)[0]
    finer = cv2.resize(image, None, fx=1.5, fy=1.5, interpolation=cv2.INTER_CUBIC)
    usual, other = (
        grade_hide(judge(True, mm_per_px).judge(picture).judgement.hide, Profile())
        for picture, mm_per_px in ((image, MM_PER_PX), (finer, MM_PER_PX / 1.5))
    )
    assert other.leather.mm2 == pytest.approx(usual.leather.mm2, rel=0.005)
    assert other.flawed.mm2 == pytest.approx(usual.flawed.mm2, rel=0.1)
    with pytest.raises(InputError, match="too far"):
        judge(True, 5.0)


def test_flaws_under_the_smallest_size_are_left_out():
    hide = judge(smallest_flaw_mm=12).judge(generated_hide(2, *SIZE, flaws=5)[0]).judgement.hide
    assert {"cut", "fold"} <= {flaw.flaw_class for flaw in hide.flaws} <= set(CLASSES) - {"poke"}


def test_thousands_of_ragged_marks_fit_in_a_record_and_keep_their_area():
    mask = (cv2.GaussianBlur(np.random.default_rng(0).normal(0, 1, (700, 700)), (0, 0), 1.5) > 0.2).view(
        np.uint8
    )
    marks = list(marks_in(mask, "tick bite"))
    flaws = [
        msgspec.structs.replace(flaw, photo_sha256="0" * 64, photo_box=flaw.box) for flaw in flaws_of(marks)
    ]
    packed = msgspec.msgpack.encode(Hide(0.5, flaws[0].outline, mask.size, flaws))
    assert len(marks) > 2000
    assert len(packed) < 0.8 * MOST_RECORD_BYTES
    assert sum(flaw.area_px for flaw in msgspec.msgpack.decode(packed, type=Hide).flaws) == mask.sum()


def test_a_screener_is_learned_from_whole_hides():
    hides = [(str(seed), generated_hide(seed, *SIZE, flaws=0)[0]) for seed in range(10, 16)]
    engine = with_starter_segmenter(learn(hides, MM_PER_PX, second_look=False, quick=True).engine)
    learned = PieceJudge(prove(engine), Sensitivity(), MM_PER_PX)
    assert verdict(learned.judge(FLAWLESS).judgement) == "good"
    assert len(learned.judge(generated_hide(2, *SIZE, flaws=5)[0]).judgement.hide.flaws) == 5
