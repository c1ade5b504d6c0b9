import cv2
import numpy as np
import pytest

from engines.optics.chart import corners_from, with_colour
from engines.optics.flat import with_flat
from engines.optics.sight import advice_on, sight_of
from engines.vision.colour import lab_of
from protocol.calibration import Calibration
from protocol.colour import ciede2000
from protocol.errors import InputError
from tests.engines.optics.rendered import (
    CHART_CORNERS,
    COLOUR_SHAPE,
    chart,
    dyes,
    labs_of,
    noisy,
    photographed,
)

PATCHES = dyes(24, seed=1)


def coloured(srgb=True, labs=None, corners=CHART_CORNERS, illuminant="D65"):
    flat, _ = with_flat(Calibration(COLOUR_SHAPE), photographed(0.85, srgb))
    labs = labs_of(PATCHES) if labs is None else labs
    return with_colour(flat, chart(PATCHES, srgb), corners_from(corners), 6, labs, illuminant)[0]


@pytest.mark.parametrize(
    ("first", "second", "difference"),
    [
        pytest.param((50, 2.6772, -79.7751), (50, 0, -82.7485), 2.0425, id="blue"),
        pytest.param((50, 0, 0), (50, -1, 2), 2.3669, id="from-grey"),
        pytest.param((50, 2.49, -0.001), (50, -2.49, 0.0009), 7.1792, id="just-under-half-a-turn"),
        pytest.param((50, 2.49, -0.001), (50, -2.49, 0.0011), 7.2195, id="just-over"),
        pytest.param((50, 2.5, 0), (73, 25, -18), 27.1492, id="far"),
        pytest.param((60.2574, -34.0099, 36.2677), (60.4626, -34.1751, 39.4387), 1.2644, id="green"),
    ],
)
def test_ciede2000_gives_the_formulas_usual_check_values(first, second, difference):
    assert ciede2000([first, second], [second, first]) == pytest.approx([difference] * 2, abs=1e-4)


@pytest.mark.parametrize(("srgb", "most"), [(True, 0.5), (False, 1.2)], ids=["srgb", "linear"])
def test_dyes_that_are_not_on_the_chart_measure_true_across_the_width(srgb, most):
    """Linear levels leave a dark dye only a few of their 255 steps."""
    calibration, misses = coloured(srgb), []
    for dye in dyes(8, seed=2):
        levels = photographed(dye, srgb).reshape(300, 16, 40, 3).mean(axis=(0, 2))
        misses.append(ciede2000(lab_of(levels, np.arange(20, 640, 40), calibration), labs_of(dye)))
    print(f"CIEDE2000: {np.mean(misses):.2f} on average, {np.max(misses):.2f} at worst")
    assert np.max(misses) < most


def test_values_under_d50_are_adapted():
    d50_from_srgb = np.array([[0.4361, 0.3851, 0.1431], [0.2225, 0.7169, 0.0606], [0.0139, 0.0971, 0.7142]])
    x, y, z = np.cbrt(PATCHES @ d50_from_srgb.T / (0.9642, 1, 0.8252)).T
    adapted = coloured(labs=np.c_[116 * y - 16, 500 * (x - y), 200 * (y - z)], illuminant="D50")
    assert np.array(adapted.colour.to_xyz) == pytest.approx(np.array(coloured().colour.to_xyz), abs=0.005)


@pytest.mark.parametrize(
    ("wrong", "cause"),
    [
        ({"corners": "400,240 100,240 100,60 400,60"}, "order of the corners"),
        ({"corners": "100,60 400,60 100,240 400,240"}, "going round"),
        ({"corners": "100,60 nan,60 400,240 100,240"}, "inside the picture"),
        ({"corners": "100,60"}, "x,y x,y"),
        ({"labs": labs_of(PATCHES)[:23]}, "23 values"),
    ],
)
def test_a_chart_that_is_given_wrongly_is_refused(wrong, cause):
    with pytest.raises(InputError, match=cause):
        coloured(**wrong)


def test_a_flat_field_needs_a_plain_card_and_outdates_the_colours():
    card, blank = photographed(0.85), Calibration(COLOUR_SHAPE)
    short = np.hstack([card[:, :600], card[:, 600:] // 2])
    for image, cause in [(cv2.add(card, card), "clipped"), (card // 8, "dark"), (short, "plain card")]:
        with pytest.raises(InputError, match=cause):
            with_flat(blank, image)
    assert with_flat(coloured(), card)[0].colour is None


def test_the_figures_follow_focus_and_smear_but_not_brightness(quick_web):
    cloth = quick_web().frame(0)[0]
    focus = [
        sight_of(noisy(cv2.GaussianBlur(cloth, (0, 0), blur), 2)).focus[1] for blur in (0.1, 0.7, 1.2, 2)
    ]
    assert focus == sorted(focus, reverse=True)
    assert sight_of(cloth // 2).focus == pytest.approx(sight_of(cloth).focus, rel=0.05)
    assert sight_of(cv2.blur(cloth, (1, 5))).along_share < 0.8 * sight_of(cloth).along_share


def test_advice_names_what_to_change():
    good = noisy(np.full((128, 384), 140), 25)
    soft = np.hstack([good[:, :256], cv2.blur(good[:, 256:], (7, 7))])

    def advice(image, speed=0, exposure_us=None):
        return " ".join(advice_on(sight_of(image), 0.2, speed, exposure_us))

    assert advice(good) == advice(good, 60, 200) == ""
    assert "at most 200 µs: at 1000 µs the cloth smears by 5.0 px" in advice(good, 60, 1000)
    assert "dark" in advice(good // 4)
    assert "clipped" in advice(cv2.add(good, good))
    assert "right is softer" in advice(soft)
