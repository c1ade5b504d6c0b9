import math

import cv2
import numpy as np
import pytest
from msgspec.structs import replace

from engines.data.web import GeneratedWeb
from engines.learn import learn
from engines.manifest import SecondLookSpec
from engines.models.screener.backprop import Network
from engines.vision.cascade import Crop, FirstStage, Outcome, Region
from protocol.errors import InputError
from protocol.examining import Finding
from protocol.geometry import PixelBox
from protocol.recipe import Sensitivity

WEB = GeneratedWeb(11, "twill", 2048, colour=True)


@pytest.fixture(scope="module")
def engine():
    return learn(
        [(str(index), WEB.frame(index)[0]) for index in range(8)], 0.25, second_look=False, quick=True
    ).engine


@pytest.fixture(scope="module")
def stage(engine):
    return FirstStage(engine, Sensitivity(), 0.25)


def with_one_edge(index):
    return WEB.frame(index)[0][:, :1800].copy()


@pytest.fixture(scope="module")
def engine_of_one_edge():
    good = [("good", with_one_edge(index)) for index in range(6)]
    return learn(good, 0.25, second_look=False, quick=True).engine


def darkened(box, gain=0.2, index=100):
    image = WEB.frame(index)[0].astype(np.float32)
    image[box.y0 : box.y1, box.x0 : box.x1] *= np.float32(gain)
    return np.clip(image, 0, 255).astype(np.uint8)


def boxes(screened):
    assert screened.uninspected_reason is None
    return [region.box for region in screened.regions]


def test_good_cloth_raises_nothing_while_the_light_drifts(stage):
    assert [box for index in range(20, 600, 20) for box in boxes(stage.screen(WEB.frame(index)[0]))] == []


@pytest.mark.parametrize(
    "flaw",
    [
        pytest.param(PixelBox(1000, 120, 1012, 132), id="middle"),
        pytest.param(PixelBox(700, 0, 712, 10), id="first-rows"),
        pytest.param(PixelBox(700, 246, 712, 256), id="last-rows"),
        pytest.param(PixelBox(125, 100, 145, 120), id="left-selvedge"),
        pytest.param(PixelBox(105, 100, 125, 120), id="5-mm-from-the-edge"),
        pytest.param(PixelBox(1915, 100, 1935, 120), id="right-selvedge"),
        pytest.param(PixelBox(1300, 0, 1303, 256), id="missing-end"),
        pytest.param(PixelBox(400, 60, 1500, 63), id="missing-pick"),
    ],
)
def test_a_flaw_gets_one_close_box_wherever_it_lies(stage, flaw):
    [box] = boxes(stage.screen(darkened(flaw)))
    assert np.abs(np.subtract(box, flaw)).max() <= 28


def test_a_band_100_mm_wide_is_not_evened_away(stage):
    band = PixelBox(800, 0, 1200, 256)
    found = boxes(stage.screen(darkened(band, 0.87)))
    assert any(box.x0 < 900 and box.x1 > 1100 for box in found)
    assert all(box.is_near(band, 32) for box in found)


@pytest.mark.parametrize(
    "stain", [PixelBox(900, 100, 950, 150), PixelBox(130, 100, 180, 150)], ids=["body", "selvedge"]
)
def test_a_stain_of_the_cloths_own_brightness_is_found_by_its_colour(stage, stain):
    image = darkened(stain, (1.0, 0.92, 1.16))
    assert [box.is_near(stain) for box in boxes(stage.screen(image))] == [True]
    assert boxes(stage.screen(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY))) == []


@pytest.mark.parametrize("mm_per_px", [0.18, 0.33])
def test_an_engine_serves_another_pixel_size(engine, mm_per_px):
    zoom, stage = 0.25 / mm_per_px, FirstStage(engine, Sensitivity(), mm_per_px)
    image = cv2.resize(
        darkened(PixelBox(1000, 120, 1016, 136)), None, fx=zoom, fy=zoom, interpolation=cv2.INTER_CUBIC
    )
    [box] = boxes(stage.screen(image))
    assert np.allclose(np.divide(box, zoom), (1000, 120, 1016, 136), atol=20)


def test_a_pixel_size_far_from_the_engines_is_refused(engine):
    with pytest.raises(InputError, match=r"learned at 0\.25 mm"):
        FirstStage(engine, Sensitivity(), 2.5)


def test_flaws_under_the_smallest_size_do_not_count(engine):
    stage = FirstStage(engine, Sensitivity(smallest_flaw_mm=12), 0.25)
    assert boxes(stage.screen(darkened(PixelBox(1000, 120, 1010, 130)))) == []
    assert len(boxes(stage.screen(darkened(PixelBox(1000, 80, 1010, 180))))) == 1


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        pytest.param(np.zeros_like, "dark", id="black"),
        pytest.param(lambda image: image // 12, "dark", id="lamp-out"),
        pytest.param(lambda image: np.vstack([image[:128], image[128:] * 0]), "dark", id="rows-lost"),
        pytest.param(lambda image: cv2.multiply(image, (4, 4, 4, 0)), "glare", id="overexposed"),
        pytest.param(lambda image: cv2.GaussianBlur(image, (0, 0), 3), "blurred", id="out-of-focus"),
        pytest.param(lambda image: cv2.blur(image, (1, 31)), "blurred", id="smeared"),
        pytest.param(lambda image: np.full_like(image, 120), "blurred", id="blank"),
        pytest.param(lambda image: image[:20], "too small", id="sliver"),
    ],
)
def test_a_spoilt_picture_is_uninspected(stage, spoil, reason):
    assert reason in stage.screen(spoil(WEB.frame(100)[0])).uninspected_reason


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        pytest.param(lambda part: part * 0, "one side", id="black"),
        pytest.param(lambda part: np.full_like(part, 255), "one side", id="glare"),
        pytest.param(lambda part: cv2.GaussianBlur(part, (0, 0), 4), "one side", id="blur"),
        pytest.param(lambda part: part // 5, None, id="an-unlit-machine"),
    ],
)
def test_a_fault_at_the_frames_side_does_not_pass_for_background(engine_of_one_edge, spoil, reason):
    image = with_one_edge(6)
    image[:, -200:] = spoil(image[:, -200:])
    found = FirstStage(engine_of_one_edge, Sensitivity(), 0.25).screen(image).uninspected_reason
    assert reason in found if reason else found is None


def test_a_smudge_on_the_lens_is_uninspected_and_hides_no_flaw_beside_it(stage):
    image = darkened(PixelBox(400, 120, 412, 132))
    cover = np.interp(np.arange(2048), (1050, 1120, 1380, 1450), (0, 1, 1, 0))[:, None]
    image = np.rint(image * (1 - cover) + cv2.GaussianBlur(image, (0, 0), 4) * cover).astype(np.uint8)
    screened = stage.screen(image)
    assert "smudge" in screened.uninspected_reason
    assert [region.box.x0 // 100 for region in screened.regions] in ([3], [4])


def test_rows_that_a_stalled_sensor_repeats_are_not_clean(stage):
    image = WEB.frame(100)[0]
    image[128:160] = image[128]
    screened = stage.screen(image)
    assert screened.uninspected_reason or screened.regions


def test_a_large_hole_is_a_flaw_and_no_smudge(stage):
    image, hole = WEB.frame(100)[0], PixelBox(900, 80, 1420, 150)
    image[hole.y0 : hole.y1, hole.x0 : hole.x1] = 35
    assert any(box.is_near(hole) for box in boxes(stage.screen(image)))


def test_half_the_cloth_gone_is_uninspected(stage):
    assert "far less cloth" in stage.screen(darkened(PixelBox(1000, 0, 2048, 256), 0)).uninspected_reason


def test_noise_does_not_pass_for_cloth(stage):
    noise = np.random.default_rng(0).normal(120, 22, (256, 2048)).clip(0, 255).astype(np.uint8)
    assert "no weave" in stage.screen(noise).uninspected_reason


def test_a_picture_flagged_all_over_is_uninspected(stage):
    image = WEB.frame(100)[0]
    for x, y in np.ndindex(30, 3):
        image[30 + 80 * y :][:9, 200 + 56 * x :][:, :9] = 0
    assert "flagged all over" in stage.screen(image).uninspected_reason


def test_a_score_that_is_not_finite_is_uninspected(engine):
    network = Network(engine.files["screener.onnx"])
    network.weights_in_order()[-1][0] = np.nan
    broken = engine.changed("overflow", {"screener.onnx": network.to_onnx()})
    screened = FirstStage(broken, Sensitivity(), 0.25).screen(WEB.frame(100)[0])
    assert screened.uninspected_reason == "score not finite"


@pytest.mark.parametrize(
    ("score", "finding", "outcome", "flaw_class"),
    [
        pytest.param(20, Finding(-99.0), Outcome.DEFECT, "unclassified", id="sure-and-denied"),
        pytest.param(20, None, Outcome.DEFECT, "unclassified", id="sure-and-unanswered"),
        pytest.param(20, Finding(None, "hole", 0.9), Outcome.DEFECT, "hole", id="sure-and-named"),
        pytest.param(4, Finding(9.0, "hole", 0.9), Outcome.DEFECT, "hole", id="confirmed"),
        pytest.param(4, Finding(1.0), Outcome.REJECTED, "unclassified", id="rejected"),
        pytest.param(4, None, Outcome.UNINSPECTED, "unclassified", id="unanswered"),
        pytest.param(4, Finding(math.nan), Outcome.UNINSPECTED, "unclassified", id="not-finite"),
    ],
)
def test_stage_2_names_flaws_and_cannot_hide_them(engine, score, finding, outcome, flaw_class):
    stage = FirstStage(engine.changed("second look", {}, second_look=SecondLookSpec("")), Sensitivity(), 0.25)
    box = PixelBox(0, 0, 8, 8)
    decision = stage.decide(Region(box, score, Crop(np.zeros((8, 8), np.uint8), box)), finding)
    assert (decision.outcome, decision.flaw_class) == (outcome, flaw_class)


@pytest.mark.parametrize("percent", [3, 30, 100])
def test_the_share_of_clean_cloth_forwarded_is_the_share_asked_for(engine, percent):
    engine = engine.changed("second look", {}, second_look=SecondLookSpec(""))
    stage = FirstStage(engine, replace(Sensitivity(), second_look_percent=percent), 0.25)
    forwarded = sum(len(stage.screen(WEB.frame(index)[0]).regions) for index in range(50, 70))
    clear_of_selvedges_px = 1868 - 2 * 160
    blocks = 20 * math.ceil(256 / 40) * clear_of_selvedges_px / 40
    assert 100 * forwarded / blocks == pytest.approx(percent, rel=0.4 if percent < 100 else 0.03)


@pytest.mark.parametrize("columns", [slice(30, 200), slice(560, 738)], ids=["left", "right"])
def test_glare_along_an_edge_does_not_pass_for_background(quick_engine, quick_web, columns):
    stage, image = FirstStage(quick_engine, Sensitivity(), 0.25), quick_web().frame(14)[0]
    image[:, columns] = 255
    assert stage.screen(image).uninspected_reason == "glare along an edge"
