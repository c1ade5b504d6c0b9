import json

import cv2
import pytest
from typer.testing import CliRunner

from engines.bundle import Engine
from protocol.errors import InputError
from rollsight.cli import app
from rollsight.commands import training


def rollsight(*arguments):
    return CliRunner().invoke(app, [str(argument) for argument in arguments], catch_exceptions=False).stdout


@pytest.fixture(scope="module")
def cloth(tmp_path_factory, quick_web, quick_engine):
    """An engine beside a YOLO set: 4 good frames to train on; and 4 good and 4 with a hole to test on."""
    folder = tmp_path_factory.mktemp("cloth")
    quick_engine.save(folder / "quick.engine")
    (folder / "data.yaml").write_text("names: [hole]")
    for index in range(12):
        path = folder / ("train" if index < 4 else "test") / f"{index}.png"
        path.parent.mkdir(exist_ok=True)
        image, flawed = quick_web().frame(index)[0], index >= 8
        if flawed:
            cv2.circle(image, (384, 128), 12, 250, -1)
        cv2.imwrite(path, image)
        path.with_suffix(".txt").write_text(f"0 0.5 0.5 {25 / 768} {25 / 256}" * flawed)
    return folder


def test_evaluate_agrees_with_predict_and_leaves_training_images_out(cloth, tmp_path):
    report = json.loads(rollsight("evaluate", cloth / "quick.engine", cloth, "--json", "--out", tmp_path))
    lines = rollsight("predict", cloth / "quick.engine", cloth / "test").splitlines()
    assert [json.loads(line)["defective"] for line in lines] == [False] * 4 + [True] * 4
    verdicts = report["images"]["verdicts"]
    assert [(share["count"], share["total"]) for share in verdicts.values()] == [(4, 4), (0, 4)]
    assert report["classes"]["hole"]["named_right"]["count"] == 4
    assert report["boxes"]["map50"]["value"] > 0.9
    assert report["roll"]["error_in_points"] == 0
    assert report["forwarding"]["cloth"] < 0.05
    assert {path.name for path in tmp_path.iterdir()} == {
        "report.json",
        "roc.png",
        "precision.png",
        "classes.png",
    }


def test_evaluate_names_an_image_that_it_cannot_read(cloth, tmp_path):
    (tmp_path / "good").mkdir()
    (tmp_path / "good" / "cut.png").write_bytes(b"\x89PNG")
    text = rollsight("evaluate", cloth / "quick.engine", tmp_path)
    assert "cut.png is cut off" in text
    assert "1 of 1, 100%" in text


@pytest.mark.parametrize("command", [["canny"], ["autoencoder", "--steps", 3]], ids=lambda words: words[0])
def test_a_baseline_replaces_stage_1_and_can_be_evaluated(cloth, tmp_path, quick_engine, command):
    out = tmp_path / "baseline.engine"
    rollsight("train", *command, cloth / "train", "--into", cloth / "quick.engine", "--out", out)
    baseline = Engine.load(out)
    assert baseline.files["screener.onnx"] != quick_engine.files["screener.onnx"]
    assert baseline.files["detector.onnx"] == quick_engine.files["detector.onnx"]
    assert "AUROC" in rollsight("evaluate", out, cloth)


def test_an_imported_detector_is_ready_to_predict(cloth, tmp_path):
    from engines.models.detector.yolov5 import untrained_graph

    (tmp_path / "best.onnx").write_bytes(untrained_graph(class_count=1))
    rollsight("train", "import", tmp_path / "best.onnx", "--classes", "slub", "--out", tmp_path / "a.engine")
    line = rollsight("predict", tmp_path / "a.engine", cloth / "test" / "8.png", "--min-score", 0.001)
    assert json.loads(line)["label"] == "slub"


def test_training_without_torch_says_what_to_install(cloth, monkeypatch):
    monkeypatch.setattr(training, "find_spec", lambda _: None)
    with pytest.raises(InputError, match=r"pip install .\.\[train\]"):
        rollsight("train", "detector", cloth, "--out", "a.engine")


def test_an_engine_that_cannot_be_written_is_refused_before_training(cloth):
    with pytest.raises(InputError, match="Cannot write the engine"):
        rollsight("train", "detector", cloth, "--out", cloth / "data.yaml" / "a.engine")


def test_a_trained_screener_differs_from_the_starter_and_finds_the_holes(cloth, tmp_path):
    rollsight("train", "screener", cloth / "train", "--out", tmp_path / "a.engine", "--steps", 20)
    trained, starter = (Engine.load(path) for path in (tmp_path / "a.engine", cloth / "quick.engine"))
    assert trained.files["screener.onnx"] != starter.files["screener.onnx"]
    lines = rollsight("predict", tmp_path / "a.engine", cloth / "test").splitlines()
    assert [json.loads(line)["defective"] for line in lines] == [False] * 4 + [True] * 4
