import json
import subprocess
import sys

import cv2
import numpy as np
import pytest

from engines.bundle import Engine
from engines.models.detector.infer import with_starter_detector
from engines.predict import Predictor
from engines.references import with_references


def predict(*arguments):
    command = [sys.executable, "-m", "rollsight", "predict", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=False)


@pytest.fixture
def engine_path(quick_engine, tmp_path):
    quick_engine.save(tmp_path / "a.engine")
    return tmp_path / "a.engine"


def test_each_image_gets_a_line_and_a_mask_and_none_passes_unjudged(engine_path, quick_web, tmp_path):
    (folder := tmp_path / "in").mkdir()
    good, flawed = (quick_web().frame(index)[0] for index in (1, 2))
    flawed[100:120, 400:420] //= 8
    for name, image in {
        "1": good,
        "2": flawed,
        "3": good * 0,
        "4": good[30:131, 200:333],
        "5": good[:9, :9],
    }.items():
        cv2.imwrite(str(folder / f"{name}.png"), image)
    (folder / "6.png").write_bytes((folder / "1.png").read_bytes()[:999])

    lines = [
        json.loads(line)
        for line in predict(engine_path, folder, "--masks", tmp_path / "masks").stdout.splitlines()
    ]

    assert [line["defective"] for line in lines] == [False, True, None, False, None, None]
    assert [line["label"] for line in lines if not line["defective"]] == [
        "good",
        "uninspected",
        "good",
        *["uninspected"] * 2,
    ]
    assert lines[1]["score"] > lines[0]["score"]
    assert np.allclose(lines[1]["defects"][0]["box"], [400, 100, 420, 120], atol=16)
    assert lines[2]["reason"] == "dark picture"
    masks = [cv2.imread(str(tmp_path / "masks" / f"{name}.png"), 0) for name in "123"]
    assert (masks[0].max(), masks[1][110, 410] > 0, masks[1][10, 10], masks[2].min()) == (0, True, 0, 255)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        pytest.param(["{}/none.engine", "{}/a.png"], "Cannot read the engine", id="no-engine"),
        pytest.param(["{}/a.png", "{}/a.png"], "not a whole rollsight engine", id="not-an-engine"),
        pytest.param(["{}/a.engine", "{}/none.png"], "no file or folder", id="no-image"),
        pytest.param(["{}/a.engine", "{}/a.png", "--masks", "{}"], "would overwrite", id="masks-over-images"),
    ],
)
def test_bad_input_is_one_line_and_exit_2(engine_path, tmp_path, arguments, cause):
    cv2.imwrite(str(tmp_path / "a.png"), np.zeros((64, 64), np.uint8))
    done = predict(*(argument.format(tmp_path) for argument in arguments))
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert cause in done.stderr


def test_an_engine_with_only_a_detector_does_not_pass_a_blank_picture():
    predictor = Predictor(with_references(with_starter_detector(Engine.empty())))
    for level in (0, 120, 255):
        assert "blank picture" in predictor.predict(np.full((99, 99), level, np.uint8)).uninspected_reason
