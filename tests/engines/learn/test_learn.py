import subprocess
import sys

import cv2
import numpy as np
import pytest

from engines.data.noise import smooth_noise
from engines.data.web import GeneratedWeb
from engines.learn import learn
from engines.predict import Predictor
from protocol.errors import InputError
from protocol.geometry import PixelBox

WEB = GeneratedWeb(11, "twill", 2048)
BRIEFLY_WITHOUT_TORCH = """
import sys
sys.modules["torch"] = None
from engines.models.screener import adapt
from rollsight.cli import main
adapt.STEPS = 20
main()
"""


def frames(change=lambda image, index: image, indexes=range(10)):
    return [(f"{index}.png", change(WEB.frame(index)[0], index)) for index in indexes]


def darken(box, gain):
    def change(image, _=None):
        image[box.y0 : box.y1, box.x0 : box.x1] = image[box.y0 : box.y1, box.x0 : box.x1] * gain
        return image

    return change


def found(engine, image):
    prediction = Predictor(engine).predict(image)
    assert prediction.uninspected_reason is None
    return [defect.box for defect in prediction.defects]


def learned(material, **options):
    return learn(material, 0.25, **{"second_look": False, "quick": True} | options)


@pytest.fixture(scope="module")
def from_good_cloth():
    return learned(frames())


def test_a_few_flaws_in_the_good_material_are_shown_and_not_learned():
    hole = PixelBox(900, 100, 914, 114)
    result = learned(
        frames(lambda image, index: darken(hole, 0.3)(image) if index in (2, 7) else image), quick=False
    )
    assert [(name, region.box.is_near(hole)) for name, region in result.flaws] == [
        ("2.png", True),
        ("7.png", True),
    ]
    assert len(found(result.engine, darken(hole, 0.3)(WEB.frame(50)[0]))) == 1
    assert found(result.engine, WEB.frame(50)[0]) == []


def test_a_cameras_line_raises_nothing_but_a_missing_end_does():
    line, missing_end = darken(PixelBox(700, 0, 703, 256), 0.75), PixelBox(1200, 0, 1203, 256)
    result = learned(frames(line))
    assert "a line at column 70" in result.notes[0]
    assert found(result.engine, line(WEB.frame(50)[0])) == []
    assert found(result.engine, WEB.frame(50)[0]) == []
    [box] = found(result.engine, darken(missing_end, 0.75)(line(WEB.frame(50)[0])))
    assert box.is_near(missing_end)


def test_dust_on_the_lens_raises_nothing(from_good_cloth):
    dust = darken(PixelBox(600, 90, 614, 104), 0.7)
    assert found(learned(frames(dust)).engine, dust(WEB.frame(50)[0])) == []
    assert len(found(from_good_cloth.engine, dust(WEB.frame(50)[0]))) == 1


@pytest.mark.parametrize(
    ("flaw", "gain", "options"),
    [
        pytest.param(PixelBox(700, 0, 703, 256), 0.7, {"inspecting_same_frames": True}, id="missing-end"),
        pytest.param(PixelBox(700, 0, 1100, 256), 0.85, {"inspecting_same_frames": True}, id="band"),
        pytest.param(PixelBox(700, 0, 1100, 256), 0.85, {}, id="band-in-good-material"),
    ],
)
def test_a_flaw_the_whole_length_of_the_roll_is_never_learned(flaw, gain, options):
    material = frames(darken(flaw, gain))
    engine = learned(material, **options).engine
    assert all(any(box.is_near(flaw) for box in found(engine, image)) for _, image in material[:3])


def test_spoilt_frames_are_left_out_by_name():
    result = learned(frames(lambda image, index: image * (index != 4)))
    assert "Left out 4.png: dark picture." in result.notes


def test_blurred_frames_are_left_out_even_where_they_are_the_most():
    result = learned(frames(lambda image, index: cv2.GaussianBlur(image, (0, 0), 3) if index > 3 else image))
    assert sum("blurred picture" in note for note in result.notes) == 6


def test_it_says_what_it_can_find(from_good_cloth):
    assert any("3 mm spot" in note and "% darker" in note for note in from_good_cloth.notes)


def test_a_large_print_is_refused():
    def printed(image, index):
        motifs = smooth_noise(np.random.default_rng(index), image.shape, 30) > 1
        return (image * np.where(motifs, 0.35, 1)).astype(np.uint8)

    with pytest.raises(InputError, match="cannot be inspected"):
        learned(frames(printed))


def test_too_little_cloth_is_refused():
    with pytest.raises(InputError, match="too little"):
        learned([("a.png", WEB.frame(0)[0][:, 300:600])])


def test_the_command_needs_no_torch_and_says_when_it_lacks_weights(tmp_path, monkeypatch):
    (good := tmp_path / "good").mkdir()
    for name, image in frames(
        lambda image, index: darken(PixelBox(900, 99, 915, 115), 0.2)(image) if index else image, range(2)
    ):
        cv2.imwrite(str(good / name), image)
    monkeypatch.setenv("ROLLSIGHT_WEIGHTS", str(tmp_path))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    command = [sys.executable, "-c", BRIEFLY_WITHOUT_TORCH, "learn", good, "--out", tmp_path / "a.engine"]
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert "This engine has no second look" in output
    assert "1.png: 1.png at [" in output
    assert (tmp_path / "a-left-out" / "1.png").exists()
