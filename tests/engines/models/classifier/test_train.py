import json
from dataclasses import replace
from unittest.mock import Mock

import cv2
import numpy as np
import pytest
import timm
import torch
from typer.testing import CliRunner

from engines.bundle import Engine
from engines.data.classed import Example, Examples, read_classed
from engines.models.classifier import networks
from engines.models.classifier.architectures import Architecture, Settings
from engines.models.classifier.folds import folds
from engines.models.classifier.infer import Classifier
from engines.models.classifier.likeness import Likeness, Texture, _ridge
from engines.models.classifier.pictures import load_pictures
from engines.models.classifier.train import train_classifier, train_network
from engines.models.training import Budget
from protocol.errors import InputError
from rollsight.cli import app


def rollsight(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout


@pytest.fixture(scope="module")
def mvtec(bands, tmp_path_factory):
    folder = tmp_path_factory.mktemp("mvtec") / "zipper"
    spotted = [replace(image, source=image.source[::-1], label="speck") for image in bands.images[-2:]]
    for number, image in enumerate([*bands.images, *spotted]):
        path = folder / ("train" if number < 8 else "test") / image.label / f"{number:03}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        cv2.imwrite(path, image.source)
    return folder


@pytest.fixture(scope="module")
def texture():
    try:
        return Texture()
    except InputError as error:
        pytest.skip(str(error))


def test_the_commands_train_predict_and_evaluate(mvtec, band, tmp_path):
    engine = tmp_path / "zipper.engine"
    rollsight("train", "classifier", mvtec, "--out", engine, "--architecture", "tiny", "--steps", 80)
    for name, picture in {"good/a": band(100), "spot/b": band(101, 70), "good/dark": band(102) // 4}.items():
        (tmp_path / "unseen" / name).parent.mkdir(parents=True, exist_ok=True)
        cv2.imwrite(tmp_path / "unseen" / f"{name}.png", picture)

    lines = rollsight("predict", engine, tmp_path / "unseen/good", tmp_path / "unseen/spot").splitlines()
    good, _, spotted = predictions = list(map(json.loads, lines))
    assert [each["defective"] for each in predictions][::2] == [False, True]
    assert predictions[1]["defective"] is not False
    assert good["score"] < spotted["score"]
    assert spotted["defects"][0]["box"][0] < 70 < spotted["defects"][0]["box"][2]

    report = json.loads(
        rollsight("evaluate", engine, tmp_path / "unseen", "--json", "--out", tmp_path / "plots")
    )
    assert [report["verdicts"][name]["value"] for name in ("tpr", "tnr")] == [1, 0.5]
    assert {path.stem for path in (tmp_path / "plots").iterdir()} == {"report", "confusion", "classes", "roc"}


def test_cross_validation_reports_on_every_picture_once(mvtec, tmp_path):
    options = ("--architecture", "tiny", "--steps", 1, "--folds", 2)
    printed = rollsight("train", "classifier", mvtec, "--out", tmp_path / "a.engine", *options)
    assert " of 22, " in printed
    assert "Cohen's kappa" in printed


def test_the_papers_protocol_says_how_this_run_differs(mvtec):
    options = ("--architecture", "tiny", "--steps", 30, "--json")
    comparison = json.loads(rollsight("paper", "zipper", mvtec.parent, *options))
    figures = {figure["name"]: figure for figure in comparison["figures"]}
    assert figures["Accuracy"]["paper"] == 0.9974
    assert figures["AUC"]["here"]["value"] > 0.9
    assert "12 and 10, where the paper has 272 and 119" in comparison["notes"][0]


@pytest.mark.usefixtures("texture")
def test_the_defaults_engine_answers_as_its_network_does(bands, band):
    trained = train_network(bands, Budget(steps=6), Architecture.SMALL, 0, Settings())
    classifier = Classifier(trained.packed(Engine.empty()))
    assert (classifier.spec.architecture, classifier.spec.shape) == ("small", (48, 96))
    for picture, label in ((band(100), "good"), (band(101, 70), "spot")):
        ours, theirs = classifier.classify(picture), trained.classify(picture)
        assert ours.label == label
        assert ours.probabilities == pytest.approx(theirs.probabilities, abs=1e-3)
        np.testing.assert_allclose(ours.heat, theirs.heat, atol=0.01)


def test_with_no_weights_to_be_had_it_says_so_and_trains_from_scratch(bands, monkeypatch, caplog):
    monkeypatch.setattr(timm, "create_model", Mock(side_effect=ConnectionError))
    engine = train_classifier(Engine.empty(), bands, Budget(steps=1))
    assert engine.manifest.classifier.architecture == "tiny"
    assert "Cannot get the weights" in caplog.text


def test_one_step_of_training_errs_to_rejects_and_is_repeatable(bands):
    first, second = (
        train_network(bands, Budget(steps=1), Architecture.TINY, 3, Settings()) for _ in range(2)
    )
    answers = [first.classify(image.source) for image in bands.images if image.label == "spot"]
    assert {answer.label for answer in answers} == {"spot"}
    assert second.classify(bands.images[-1].source).score == answers[-1].score


def test_the_pooled_heads_maps_are_its_grad_cam(grad_cam):
    network = networks.tiny([True, False, True]).eval()
    torch.nn.init.normal_(network.head.weight, std=50)
    features = []
    network.trunk.register_forward_hook(lambda _, __, output: features.append(output))
    logits, maps = network(torch.rand(1, 3, 48, 64))
    torch.testing.assert_close(maps[0], grad_cam(logits, features[0]), atol=1e-4, rtol=1e-3)


def test_the_maps_of_likeness_are_its_grad_cam(texture, bands, grad_cam):
    pictures = load_pictures(bands)
    likeness = Likeness(texture, pictures, Budget(steps=1))
    features = []
    likeness.texture.register_forward_hook(lambda _, __, output: features.append(output[1]))
    logits, maps = likeness(pictures.batch(np.array([0]))[0].flip(3).requires_grad_())
    assert maps.abs().max() > 0
    torch.testing.assert_close(maps[0], grad_cam(logits, features[0]), atol=1e-3, rtol=1e-2)


def test_a_groups_answer_left_out_is_that_of_a_fit_without_it():
    points = torch.randn(9, 4, dtype=torch.double, generator=torch.Generator().manual_seed(0))
    likeness, targets = (-torch.cdist(points, points) / 4).exp(), points[:, :2].sign()
    _, left_out = _ridge(likeness, targets, np.arange(9) // 3)
    votes, _ = _ridge(likeness[3:, 3:], targets[3:], np.arange(6))
    torch.testing.assert_close(left_out[:3], likeness[:3, 3:].float() @ votes)


def test_folds_keep_groups_together_and_hold_every_class(bands):
    splits = folds(bands, 4, seed=0)
    assert sorted(np.concatenate([kept_back for _, kept_back in splits])) == list(range(20))
    for training, kept_back in splits:
        groups = [{image.group for image in bands.picked(each).images} for each in (training, kept_back)]
        assert groups[0].isdisjoint(groups[1])
        assert bands.picked(kept_back).classes == ("good", "spot")
    with pytest.raises(InputError, match="'spot' has 4"):
        folds(bands, 5, seed=0)


def test_each_class_weighs_the_same(bands):
    pictures = load_pictures(bands)
    assert (pictures.class_weights() * torch.tensor([12, 8])).tolist() == pytest.approx([10, 10])


@pytest.mark.parametrize(
    ("labels", "side_px", "cause"),
    [
        pytest.param("gg", 40, "There are 1: g", id="one-class"),
        pytest.param("ggx", 40, "'x' has 1", id="one-picture"),
        pytest.param("xxyy", 40, "'g' has 0", id="no-good-picture"),
        pytest.param("ggxx", 8, "too small", id="thumbnails"),
    ],
)
def test_a_set_that_cannot_teach_is_refused(labels, side_px, cause):
    images = [Example(np.zeros((side_px, side_px), np.uint8), name) for name in labels]
    with pytest.raises(InputError, match=cause):
        train_classifier(Engine.empty(), Examples(images, "g"), Budget(steps=1))


@pytest.mark.slow
def test_the_default_tells_real_leather_flaws_apart(real_data):
    examples = read_classed([real_data / "leather-classes"])
    training = examples.picked(index for index in range(len(examples.images)) if index % 4)
    trained = train_network(training, Budget(steps=20), Architecture.SMALL, 0, Settings())
    assert (
        np.mean([trained.classify(image.read()).label == image.label for image in examples.images[::4]])
        > 0.93
    )
