import msgspec
import numpy as np
import pytest

from engines.models.classifier.infer import classify
from engines.models.classifier.pictures import load_pictures
from engines.models.classifier.prepare import windows
from engines.models.classifier.spec import ClassifierSpec
from engines.runtimes.device import DeviceError
from engines.vision.health import UnfitFrameError

SPEC = ClassifierSpec(("good", "spot"), "good", (48, 96), (2, 2), brightness=(50, 200), least_contrast=2)


def finds_white(pictures):
    maps = pictures[:, 0].reshape(1, 6, 8, 12, 8).max((2, 4)) - 0.8
    return [np.array([[0, 20 * maps.max()]]), np.stack([0 * maps, maps], 1)]


def answering(*logits):
    return lambda _: [np.array([logits], float), np.ones((1, len(logits), 2, 2))]


@pytest.mark.parametrize("is_turned", [False, True], ids=["wide", "tall"])
@pytest.mark.parametrize(("columns", "spot_column"), [(96, 80), (600, 10), (600, 333), (600, 590)])
def test_a_spot_is_found_and_shown_anywhere_along_any_length(band, columns, spot_column, is_turned):
    picture = band(0, spot_column, columns)
    found = classify(finds_white, SPEC, picture.T if is_turned else picture)
    along = found.heat.max(1 if is_turned else 0)
    assert (found.label, along.max()) == ("spot", 1)
    assert (along.argmax() + 0.5) / len(along) * columns == pytest.approx(spot_column, abs=14)
    assert classify(finds_white, SPEC, band(0, None, columns)).label == "good"


@pytest.mark.parametrize("size", [(48, 121), (48, 5000), (100, 100), (333, 40)])
def test_windows_leave_no_pixel_out(size):
    is_seen = np.zeros(size, bool)
    for place in windows(*size, SPEC):
        is_seen[place] = True
    assert is_seen.all()


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        pytest.param(lambda picture: picture * 0, "blank", id="black"),
        pytest.param(lambda picture: picture // 3, "dark", id="dim"),
        pytest.param(lambda picture: picture + 115, "glare", id="bright"),
        pytest.param(
            lambda picture: np.random.default_rng(0).normal(100, 3, picture.shape), "blank", id="noise"
        ),
        pytest.param(
            lambda picture: np.hstack([picture, picture, picture * 0]), "dark", id="dark-at-one-end"
        ),
        pytest.param(lambda picture: picture[:8], "too small", id="a-sliver"),
    ],
)
def test_a_spoilt_picture_is_never_good(band, spoil, reason):
    with pytest.raises(UnfitFrameError, match=reason):
        classify(answering(9, 0), SPEC, spoil(band(0)).astype(np.uint8))


def test_snow_and_a_patch_of_glare_are_beyond_what_good_training_pictures_allow(band, bands):
    spec, noise = load_pictures(bands).spec, np.random.default_rng(0).normal(0, 1, (48, 96))
    assert classify(answering(9, 0), spec, (band(0) + 8 * noise).astype(np.uint8)).label == "good"
    with pytest.raises(UnfitFrameError, match="noise"):
        classify(answering(9, 0), spec, (128 + 70 * noise).clip(0, 255).astype(np.uint8))
    with pytest.raises(UnfitFrameError, match="glaring in part"):
        classify(answering(9, 0), spec, np.where(np.arange(96) < 32, np.uint8(255), band(0)))


@pytest.mark.parametrize("logits", [(np.nan, 0), (np.inf, 0), (0, -np.inf), (9, 0, 0)])
def test_an_unusable_answer_is_never_good(band, logits):
    with pytest.raises(DeviceError):
        classify(answering(*logits), SPEC, band(0))


def test_two_flaws_that_are_each_less_likely_than_good_add_up(band):
    spec = msgspec.structs.replace(SPEC, classes=("good", "spot", "tear"))
    found = classify(answering(*np.log([0.4, 0.25, 0.35])), spec, band(0))
    assert (found.label, found.score) == ("tear", pytest.approx(0.6))


@pytest.mark.parametrize("change", [{"good_class": "fine"}, {"cut_off": 1.5}, {"aspects": [3, 2]}])
def test_a_spec_that_could_blind_it_is_refused(change):
    with pytest.raises(msgspec.ValidationError):
        msgspec.convert(msgspec.to_builtins(SPEC) | change, ClassifierSpec)
