"""Whole engines on the fake GPU."""

import json
import os
import subprocess
import sys

import cv2
import pytest

from engines.models.detector.infer import with_starter_detector
from engines.predict import Predictor
from engines.references import prove, with_references
from protocol.errors import InputError


def test_fp16_is_used_only_where_it_gives_the_reference_answers(gpu, quick_engine, caplog):
    gpu.suffer("wrong-fp16")
    with gpu.open() as device:
        assert prove(quick_engine.on(device)).device.name.endswith("float32")
    assert "FP16 is not used" in caplog.text


def test_an_engine_that_cannot_be_built_is_refused(gpu, quick_engine):
    gpu.suffer("refuse-build")
    with gpu.open() as device, pytest.raises(InputError, match=r"screener .* does not run with TensorRT"):
        prove(quick_engine.on(device))


def test_a_picture_that_the_gpu_fails_on_is_uninspected(gpu, quick_engine, quick_web):
    image = quick_web().frame(0)[0]
    with gpu.open() as device:
        predictor = Predictor(quick_engine.on(device))
        gpu.suffer("crash")
        assert "the TensorRT runner stopped" in predictor.predict(image).uninspected_reason
        gpu.recover("crash")
        assert predictor.predict(image).uninspected_reason is None


def test_inspect_finds_the_same_flaws_on_the_gpu(gpu, quick_engine, quick_web, tmp_path):
    engine, frames = tmp_path / "plain.engine", tmp_path / "frames"
    with_references(with_starter_detector(quick_engine)).save(engine)
    frames.mkdir()
    for index in range(6):
        image = quick_web().frame(index)[0]
        if index % 2:
            cv2.circle(image, (150 + 80 * index, 128), 9, [10], -1)
        cv2.imwrite(str(frames / f"{index}.png"), image)

    def inspect(*options):
        command = ["inspect", frames, "--engine", engine, "--mm-per-px=0.25", "--json", *options]
        environment = {**os.environ, "XDG_CACHE_HOME": str(tmp_path)}
        return json.loads(
            subprocess.check_output([sys.executable, "-m", "rollsight", *command], env=environment)
        )

    on_cpu, on_gpu = inspect(), inspect("--device=tensorrt", "--tensorrt-python", gpu.python)
    assert on_gpu["device"] == "TensorRT 8.2.1.8 on Fake GPU, FP16"
    assert gpu.builds() == ["fp16", "fp16"]
    assert len(on_gpu["defects"]) == 3
    assert not on_gpu["uninspected"]
    for got, expected in zip(on_gpu["defects"], on_cpu["defects"], strict=True):
        assert got["class"] == expected["class"]
        assert got["across_mm"] == pytest.approx(expected["across_mm"], abs=2)
