"""`predict` on leather, and on engines that hold several stages."""

import json
from functools import cache

import cv2
import msgspec
import numpy as np
import pytest
from typer.testing import CliRunner

from engines.bundle import Engine
from engines.data.leather import generated_hide, hide_shape, leather_swatch
from engines.data.low_light import in_low_light
from engines.data.zippers import GOOD, generated_zipper
from engines.models.classifier.infer import Classifier
from engines.models.detector.infer import with_starter_detector
from engines.pieces.starters import leather_engine, with_starter_segmenter, zipper_engine
from engines.predict import Predictor
from engines.references import with_references
from engines.vision.health import UnfitFrameError
from protocol.errors import InputError
from protocol.recipe import Sensitivity
from rollsight.cli import app

SWATCH = leather_swatch(1, 384)[0]
SPECKED = cv2.circle(SWATCH.copy(), (40, 40), 6, (12, 16, 26), -1)


@cache
def segmenter_alone():
    return with_starter_segmenter(Engine.empty())


def rollsight(*arguments):
    return json.loads(CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout)


@pytest.fixture
def predicted(tmp_path):
    def line_and_mask(engine, image):
        engine.save(tmp_path / "a.engine")
        cv2.imwrite(tmp_path / "a.png", image)
        line = rollsight("predict", tmp_path / "a.engine", tmp_path / "a.png", "--masks", tmp_path / "masks")
        return line, cv2.imread(tmp_path / "masks/a.png", cv2.IMREAD_UNCHANGED)

    return line_and_mask


def with_right_half(image, other):
    return np.hstack([image[:, :192], other[:, 192:]])


@pytest.mark.parametrize(
    "image",
    [
        pytest.param(np.random.default_rng(0).integers(256, size=(200, 200), dtype=np.uint8), id="snow"),
        pytest.param(with_right_half(SWATCH, SWATCH // 40), id="half-dark"),
        pytest.param(with_right_half(SWATCH, np.full_like(SWATCH, 255)), id="half-glaring"),
        pytest.param(with_right_half(SPECKED, cv2.blur(SWATCH, (15, 15))), id="half-blurred-with-a-speck"),
        pytest.param(generated_hide(1, 480, 360, 0)[0][:, :380], id="cut-off"),
    ],
)
def test_an_unfit_picture_never_passes_and_says_why(predicted, image):
    line, mask = predicted(segmenter_alone(), image)
    assert line["reason"]
    assert line["label"] == "uninspected" or not line["areas"]["passed"]
    assert mask.any()


def test_a_small_flaw_passes_and_keeps_its_mask_in_low_light(predicted):
    assert predicted(segmenter_alone(), SPECKED)[0]["areas"]["passed"]
    line, mask = predicted(segmenter_alone(), in_low_light(SPECKED, np.random.default_rng(0)))
    assert line["defective"]
    assert 0 < mask[40, 40] < 255


def test_a_picture_that_the_screener_does_not_know_still_gets_its_mask(predicted, quick_engine):
    line, mask = predicted(with_starter_segmenter(quick_engine), SPECKED // 7)
    assert 0 < mask[40, 40] < 255
    assert line["reason"]
    assert not line["areas"]["passed"]


def test_a_flaw_under_the_smallest_size_is_left_out():
    prediction = Predictor(segmenter_alone(), Sensitivity(smallest_flaw_mm=15), 0.5).predict(SPECKED)
    assert (prediction.defects, prediction.mask.any()) == ((), False)


def test_a_soft_stain_too_broad_for_the_segmenter_fails(predicted):
    disc = cv2.GaussianBlur(cv2.circle(np.zeros((384, 384)), (120, 120), 80, 1, -1), (0, 0), 20)
    line, _ = predicted(segmenter_alone(), (SWATCH * (1 - disc[..., None] * (0.4, 0.3, 0))).astype(np.uint8))
    assert line["areas"]["flawed"]["px"] > 0.5 * np.pi * 80**2


def test_with_no_screener_too_areas_are_shares_of_the_hide_and_its_edge_is_no_flaw(predicted):
    line, _ = predicted(segmenter_alone(), generated_hide(1, 480, 360, 0)[0])
    assert line["label"] == "good"
    assert line["areas"]["leather"]["px"] == pytest.approx(hide_shape(1, 480, 360).sum(), rel=0.01)


def test_the_screeners_pixel_size_gives_areas_where_the_segmenter_has_none(predicted):
    engine = leather_engine()
    area = predicted(engine, SWATCH)[0]["areas"]["leather"]
    assert area["mm2"] == area["px"] * engine.manifest.screener.mm_per_px**2


def test_a_pixel_size_far_from_the_segmenters_is_refused():
    spec = msgspec.structs.replace(segmenter_alone().manifest.segmenter, mm_per_px=0.1)
    with pytest.raises(InputError, match="too far"):
        Predictor(segmenter_alone().changed("measured", {}, segmenter=spec), mm_per_px=10)


def test_beside_a_classifier_the_detector_still_runs_and_either_names_the_mask(predicted, quick_web):
    engine, cloth = with_references(with_starter_detector(zipper_engine())), quick_web().frame(2)[0]
    cloth[100:120, 400:420] //= 8
    alone = Predictor(with_references(with_starter_detector(Engine.empty()))).predict(cloth).defects
    assert alone
    assert Predictor(engine).predict(cloth).defects == alone
    line, mask = predicted(engine, generated_zipper(0, "split teeth"))
    assert (line["label"], mask.any()) == ("split teeth", True)


def test_a_classifier_that_finds_the_picture_unfit_takes_no_mask_away(monkeypatch):
    def unfit(*_):
        raise UnfitFrameError("dark")

    predictor = Predictor(with_starter_segmenter(zipper_engine()))
    monkeypatch.setattr(Classifier, "classify", unfit)
    flawed, sound = predictor.predict(SPECKED), predictor.predict(SWATCH)
    assert (flawed.mask[40, 40] > 0, flawed.doubt, sound.uninspected_reason) == (True, "dark", "dark")


def test_evaluate_takes_the_stage_that_the_folders_are_for(tmp_path):
    for name in (GOOD, "stain"):
        (tmp_path / "set" / name).mkdir(parents=True)
        cv2.imwrite(tmp_path / "set" / name / "a.png", generated_zipper(0, None if name == GOOD else name))
    with_starter_segmenter(zipper_engine()).save(tmp_path / "a.engine")
    assert rollsight("evaluate", tmp_path / "a.engine", tmp_path / "set", "--json")["accuracy"]["count"] == 2
