from itertools import count
from pathlib import Path

import cv2
import numpy as np
import onnx
import pytest
import timm
import torch

from engines.bundle import Engine
from engines.data.labelled import Label, LabelledImage, LabelledSet
from engines.models import training
from engines.models.detector import starter
from engines.models.detector.architectures import ARCHITECTURES, Survey
from engines.models.detector.augment import Example, stacked
from engines.models.detector.infer import Detector, with_starter_detector
from engines.models.detector.train import split, train_detector
from engines.models.detector.yolov5 import YoloV5n, untrained_graph
from engines.models.training import Budget, adamw, fit
from engines.runtimes.onnx_runtime import Session
from protocol.errors import InputError

# All of these are in TensorRT 8.2.
OLD_OPERATORS = {
    *("Add", "Cast", "Clip", "Concat", "Constant", "Conv", "Div", "Exp", "Expand", "Gather", "Identity"),
    *("MaxPool", "Mul", "Range", "Relu", "Reshape", "Resize", "Shape", "Sigmoid", "Slice", "Sub"),
    *("Transpose", "Unsqueeze"),
}


@pytest.fixture(autouse=True)
def no_download(monkeypatch):
    create = timm.create_model
    monkeypatch.setattr(timm, "create_model", lambda name, pretrained, **options: create(name, **options))


def test_minutes_run_from_the_start_and_leave_time_for_the_ending(monkeypatch):
    clock_s = count(10, 10)
    monkeypatch.setattr(training.time, "monotonic", lambda: next(clock_s))
    assert list(Budget(minutes=1, started_s=0).keeping_back(10).progress()) == [0, 0.25, 0.5, 0.75]


def test_a_loss_that_is_not_finite_stops_training():
    network = torch.nn.Linear(1, 1)
    with pytest.raises(InputError, match="not finite"):
        fit(network, adamw({network: 0.1}), lambda _: network.weight.sum() / 0, Budget(steps=3))


def spotted(rng):
    """64 px of noise with a bright 16 x 24 px flaw, and that flaw's box."""
    x, y = rng.integers(4, 36, 2)
    pixels = rng.normal(100, 3, (64, 64)).astype(np.uint8)
    pixels[y : y + 24, x : x + 16] = 255
    return pixels, np.array([x, y, x + 16, y + 24])


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_boxes_follow_their_flaws_through_augmentation(architecture):
    rng = np.random.default_rng(0)
    design = ARCHITECTURES[architecture](("hole",), Survey(64, 20, colour=True))
    pixels, box = spotted(rng)
    example = Example(np.dstack([pixels] * 3), box[None], np.array([0]))
    windows = [design.window([example], rng) for _ in range(20)]
    lifts = [
        window.picture[y0:y1, x0:x1].mean() / window.picture.max()
        for window in windows
        for x0, y0, x1, y1 in window.boxes.round().astype(int)
        if len(window.boxes) == 1 or architecture == "yolov5n"
    ]
    assert len(lifts) > 8
    assert np.median(lifts) > 0.85


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_flawless_and_flawed_batches_both_give_a_loss_that_falls(architecture):
    torch.manual_seed(0)
    network = ARCHITECTURES[architecture](("hole",), Survey(64, 20, colour=True)).network
    pixels, box = spotted(np.random.default_rng(0))
    flawed = Example(np.dstack([pixels] * 3) / 255, box[None], np.array([0]))
    flawless = Example(np.full((64, 64, 3), 0.4), np.zeros((0, 4)), np.zeros(0))

    def loss(*examples):
        return network.train().loss(*map(torch.from_numpy, stacked(examples)))

    assert loss(flawless).isfinite()
    before = loss(flawed, flawless).item()
    fit(network, adamw({network: 2e-3}), lambda _: loss(flawed, flawless), Budget(steps=15))
    assert loss(flawed, flawless).item() < 0.9 * before


@pytest.fixture
def labelled(tmp_path):
    rng = np.random.default_rng(0)
    images = []
    for index in range(10):
        pixels, box = spotted(rng)
        cv2.imwrite(tmp_path / f"{index}.png", pixels)
        images.append(LabelledImage(tmp_path / f"{index}.png", (Label("hole", tuple(box / 64)),), "train"))
    never_read = LabelledImage(tmp_path / "absent.png", images[0].labels, "valid")
    return LabelledSet(("hole",), (*images, never_read))


def test_training_puts_a_portable_detector_into_an_engine(labelled, quick_engine):
    engine = train_detector(quick_engine, labelled, Budget(steps=2))
    assert engine.manifest.screener == quick_engine.manifest.screener
    assert (engine.manifest.detector.classes, engine.manifest.detector.channels) == (("hole",), 1)
    assert "2 images kept back" in engine.manifest.origin[-1]
    assert Detector(engine).detect(cv2.imread(labelled.images[0].path), 0.001)
    graph = onnx.load_from_string(engine.files["detector.onnx"])
    assert graph.opset_import[0].version == 13
    assert {node.op_type for node in graph.graph.node} <= OLD_OPERATORS


def test_too_few_photographs_are_refused(labelled):
    with pytest.raises(InputError, match="there are 3"):
        train_detector(Engine.empty(), LabelledSet(("hole",), labelled.images[:3]), Budget(steps=1))


def test_copies_of_a_photograph_stay_on_one_side_of_the_split():
    labels = (Label("hole", (0, 0, 1, 1)),)
    images = [
        LabelledImage(Path(f"{n}_jpg.rf.{copy}.jpg"), labels, None) for n in range(50) for copy in "abc"
    ]
    trained_on, held_out = split(images, np.random.default_rng(0))
    assert (len(trained_on), len(held_out)) == (138, 4)
    assert not {image.photograph for image in trained_on} & {image.photograph for image in held_out}


def test_yolov5n_is_the_size_that_the_paper_gives_and_takes_any_picture():
    assert sum(weights.numel() for weights in YoloV5n(4).parameters()) == pytest.approx(1.76e6, rel=0.01)
    (table,) = Session(untrained_graph())(np.zeros((1, 3, 32, 128), np.float32))
    assert table.shape == (1, 3 * (64 + 16 + 4), 9)


def test_the_starter_recipe_repeats_itself_and_matches_what_ships():
    first, second = (starter.train_starter(steps=2, piece_count=4) for _ in range(2))
    assert first.id == second.id
    assert first.manifest.detector == with_starter_detector(Engine.empty()).manifest.detector
