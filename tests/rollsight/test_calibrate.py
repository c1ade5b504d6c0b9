import cv2
import pytest
from typer.testing import CliRunner

from node.calibration.store import calibration_path, load_calibration
from protocol.errors import InputError
from protocol.keys import KeyPair
from rollsight.cli import app
from tests.engines.optics.rendered import (
    CHART_CORNERS,
    COLOUR_SHAPE,
    Rig,
    chart,
    chart_values,
    dyes,
    photographed,
)

SETTINGS = f"""
state = "state"
engines = "engines"
hub = {{address = "tcp://127.0.0.1:1", public_key = "{KeyPair.generate().public}"}}
camera = {{name = "top/1", mm_per_px = 1, source = {{kind = "watched", path = "in"}}}}
"""
NODE = ["--config", "node.toml"]


@pytest.fixture
def calibrate(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "node.toml").write_text(SETTINGS)
    cv2.imwrite("card.png", photographed(0.85))
    return lambda *words: CliRunner().invoke(app, ["calibrate", *words], catch_exceptions=False).stdout


def test_each_step_adds_to_what_the_node_keeps(calibrate, tmp_path):
    cv2.imwrite("target.png", cv2.cvtColor(Rig(COLOUR_SHAPE[:2]).target((160, 10)), cv2.COLOR_GRAY2BGR))
    cv2.imwrite("chart.png", chart(patches := dyes(24, seed=1)))
    (tmp_path / "chart.csv").write_text(chart_values(patches))
    assert "A pixel is 0.300" in calibrate("lens", "target.png")
    assert not (tmp_path / "state").exists()
    calibrate("lens", "target.png", *NODE, "--mark-across-mm=160", "--mark-along-mm=10")
    calibrate("flat", "card.png", *NODE)
    calibrate(
        "colour", "chart.png", *NODE, "--values=chart.csv", "--illuminant=D65", "--corners", CHART_CORNERS
    )
    assert "Not measured" not in calibrate("show", *NODE)
    kept = load_calibration(tmp_path / "state", "top/1")
    assert (kept.across_mm, kept.along_mm) == pytest.approx((300 - 329 * 0.3, 90 - 144 * 0.3), abs=0.5)

    cv2.imwrite("small.png", photographed(0.85)[:200])
    with pytest.raises(InputError, match=r"\(200, 640, 3\), where the camera's is \(300, 640, 3\)"):
        calibrate("flat", "small.png", *NODE)
    calibration_path(tmp_path / "state", "top/1").write_text("{")
    with pytest.raises(InputError, match="damaged"):
        calibrate("show", *NODE)


def test_look_advises_on_a_live_camera(calibrate):
    camera = "gstreamer:videotestsrc is-live=true pattern=black"
    said = calibrate(
        "look", camera, "--frames=2", "--speed-m-per-min=60", "--mm-per-px=0.2", "--save=seen.png"
    )
    assert said.count("Focus") == 2
    assert "The picture is dark" in said
    assert "at most 200 µs" in said
    assert cv2.imread("seen.png").shape[:2] == (240, 320)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["lens"], "Give image files"),
        (["lens", "card.png"], "not in card.png"),
        (["lens", "card.png", "--mark-across-mm=1"], "both across and along"),
        (["flat", *NODE], "Camera lost: Cannot read the folder"),
        (["flat", *NODE, "--camera=other"], "--camera: top/1"),
        (["flat", "http://ada:secret@camera/"], "not http://.$"),
        (
            ["colour", "card.png", "--values=node.toml", "--illuminant=D65", "--corners=1"],
            "headed L, a and b",
        ),
        (["target", "--width-mm=60"], "holds 2 squares"),
    ],
)
def test_bad_input_is_named(calibrate, words, cause):
    with pytest.raises(InputError, match=cause):
        calibrate(*words)
