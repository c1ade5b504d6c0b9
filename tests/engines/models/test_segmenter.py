import json

import cv2
import numpy as np
import onnx
import pytest
import torch
from typer.testing import CliRunner

from engines.bundle import Engine
from engines.data.leather import generated_hide, hide_shape, leather_swatch
from engines.data.masked import MaskedImage, MaskedSet, read_masked, write_masked
from engines.evaluate.masks import confusion_of, mask_figures
from engines.models.segmenter import architectures, infer
from engines.models.segmenter.infer import with_segmenter
from engines.models.segmenter.network import TinyBackbone
from engines.models.segmenter.prepare import levelled
from engines.models.segmenter.spec import GRAPH_NAME, SegmenterSpec
from engines.models.segmenter.survey import finest_scale
from engines.models.segmenter.train import train_segmenter
from engines.models.segmenter.unet import AttentionUNet
from engines.models.segmenter.windows import Windows
from engines.models.training import Budget
from engines.pieces.starters import leather_engine
from engines.predict import Predictor
from engines.references import prove_segmenter, with_references
from engines.runtimes.graph import Graph
from protocol.errors import InputError
from rollsight.cli import app

CLASSES = ("dark", "pale")


def rollsight(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout


def spotted(seed, side_px=96):
    image, mask = leather_swatch(seed, side_px)
    centre = np.random.default_rng(seed).integers(24, side_px - 24, 2).tolist()
    cv2.circle(mask, centre, 14, 1 + seed % 2, -1)
    return MaskedImage(
        str(seed), (image * np.array([1, 0.4, 1.5])[mask, None]).clip(0, 255).astype("u1"), mask
    )


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """A folder with a set to train on, a set to test on, and the engine that the command made."""
    folder = tmp_path_factory.mktemp("leather")
    write_masked(folder / "train", CLASSES, map(spotted, range(8)))
    write_masked(folder / "unseen", CLASSES, map(spotted, range(8, 12)))
    options = ["--architecture", "tiny", "--steps", 100, "--mm-per-px", 0.5]
    rollsight("train", "segmenter", folder / "train", "--out", folder / "a.engine", *options)
    return folder


def test_a_trained_segmenter_outlines_and_names_unseen_flaws_in_any_light(trained):
    arguments = ["evaluate", trained / "a.engine", trained / "unseen"]
    report = json.loads(rollsight(*arguments, "--json", "--out", trained / "plots"))
    assert report["normal_light"]["mean_iou"]["value"] > 0.6
    assert report["low_light"]["mean_iou"]["value"] > 0.5
    assert (trained / "plots/confusion-low-light.png").is_file()
    assert "Simulated low light: mean IoU" in rollsight(*arguments)


def test_predict_gives_masks_and_areas_and_never_passes_what_it_cannot_see(trained, tmp_path):
    sound = leather_swatch(20, 150)[0][:101]
    images = {"1": spotted(21).image, "2": sound, "3": sound // 40, "4": cv2.blur(sound, (15, 15))}
    (tmp_path / "in").mkdir()
    for name, image in images.items():
        cv2.imwrite(tmp_path / f"in/{name}.png", image)
    printed = rollsight("predict", trained / "a.engine", tmp_path / "in", "--masks", tmp_path / "masks")
    lines = [json.loads(line) for line in printed.splitlines()]
    masks = [cv2.imread(tmp_path / f"masks/{name}.png", cv2.IMREAD_UNCHANGED) for name in images]
    assert [line["label"] for line in lines] == ["pale", "good", "uninspected", "uninspected"]
    assert [np.unique(mask).tolist() for mask in masks] == [[0, 2], [0], [255], [255]]
    assert masks[1].shape == sound.shape[:2]
    flawed_px = np.count_nonzero(masks[0])
    area = {"px": flawed_px, "percent": 100 * flawed_px / 96**2, "mm2": flawed_px / 4}
    assert lines[0]["areas"]["by_class"] == {"pale": pytest.approx(area)}
    assert lines[0]["score"] > 0.5 > lines[1]["score"] > 0


def test_tiles_leave_no_seam_and_another_pixel_size_finds_the_same_flaws(trained, monkeypatch):
    segmenter = prove_segmenter(Engine.load(trained / "a.engine"))
    image = np.tile(np.hstack([spotted(seed).image for seed in range(30, 34)]), (2, 6, 1))
    whole = segmenter.segment(image).mask
    finer = segmenter.segment(cv2.resize(image, None, fx=2, fy=2), mm_per_px=0.25).mask[::2, ::2]
    monkeypatch.setattr(infer, "TILE_PX", 384)
    flawed_px = np.count_nonzero(whole)
    assert np.count_nonzero(segmenter.segment(image).mask != whole) < 0.01 * flawed_px
    assert np.count_nonzero(finer != whole) < 0.2 * flawed_px


def constant_engine(engine, *chances):
    graph = Graph()
    nothing = graph("Mul", graph("ReduceMean", "picture", axes=[1]), 0.0)
    output = graph("Add", nothing, np.array(chances, float).reshape(1, -1, 1, 1))
    model = graph.model({"picture": [1, 3, "rows", "columns"]}, {output: [1, 3, "rows", "columns"]})
    return with_segmenter(engine, model, SegmenterSpec(CLASSES), "constant")


def test_a_segmenter_cannot_hide_what_the_screener_is_sure_of(quick_engine, quick_web):
    predictor = Predictor(with_references(constant_engine(quick_engine, 1, 0, 0)))
    image = quick_web().frame(2)[0]
    image[100:120, 400:420] //= 8
    prediction = predictor.predict(image)
    assert [defect.flaw_class for defect in prediction.defects] == ["unclassified"]
    assert predictor.classes[prediction.mask[110, 410] - 1] == "unclassified"


def test_a_whole_hide_is_predicted_without_its_belt():
    image, truth = generated_hide(3, 800, 600, flaws=3)
    prediction = Predictor(leather_engine()).predict(image)
    assert prediction.leather_px == pytest.approx(np.count_nonzero(hide_shape(3, 800, 600)), rel=0.02)
    found, planted = prediction.mask > 0, truth > 0
    assert (found & planted).sum() > 0.5 * (found | planted).sum()


def test_without_its_pretrained_weights_the_default_says_so_and_trains_from_scratch(monkeypatch, caplog):
    monkeypatch.setattr(architectures, "PRETRAINED", "no-such-network")
    design = architectures.small(MaskedSet(CLASSES, (spotted(0),)))
    assert isinstance(design.network.backbone, TinyBackbone)
    assert design.spec.architecture == "tiny"
    assert "Cannot get the weights" in caplog.text


def test_a_segmenter_that_has_not_learned_errs_to_rejects(trained, caplog):
    assert Engine.load(trained / "a.engine").manifest.segmenter.cut_off == 0.5
    engine = train_segmenter(Engine.empty(), read_masked([trained / "train"]), Budget(steps=1), "tiny")
    assert np.mean(infer.Segmenter(engine).segment(spotted(20).image).mask > 0) > 0.01
    assert "needs more minutes" in caplog.text


def test_a_graph_that_answers_otherwise_or_not_at_all_is_not_used():
    proven = with_references(constant_engine(Engine.empty(), 0.8, 0.1, 0.1))
    for chances in ((1, 0, 0), (np.nan, 0, 0)):
        with pytest.raises(InputError, match="segmenter"):
            prove_segmenter(constant_engine(proven, *chances))


def test_the_graph_has_only_operators_of_the_oldest_tensorrt(trained):
    graph = onnx.load_from_string(Engine.load(trained / "a.engine").files[GRAPH_NAME]).graph
    old = {"Add", "Constant", "Conv", "DepthToSpace", "Identity", "Relu", "Resize", "Softmax"}
    assert {node.op_type for node in graph.node} <= old


def test_levels_hardly_change_with_the_light():
    image, spec = spotted(0, 192).image, SegmenterSpec(CLASSES)
    usual, dim = (levelled(each, spec) for each in (image, (255 * (image / 255) ** 1.5).astype(np.uint8)))
    assert np.abs(dim - usual).mean() < 0.25 * np.abs(usual).mean()


@pytest.mark.parametrize("scale", [1, 1 / 2, 1 / 3])
def test_a_windows_mask_lies_on_its_flaw(scale):
    images = [spotted(seed, 192) for seed in (0, 2)]
    pictures, masks = Windows(
        images, SegmenterSpec(CLASSES, scale=scale), 64, np.random.default_rng(0)
    ).batch(30)
    grey = pictures.mean(axis=3)
    shifts = [(down, across) for down in (-1, 0, 1) for across in (-1, 0, 1)]
    assert min(shifts, key=lambda shift: grey[np.roll(masks, shift, (1, 2)) > 0].mean()) == (0, 0)


@pytest.mark.parametrize(("thickness_px", "scale"), [(3, 1), (20, 1 / 2), (100, 1 / 4)])
def test_the_thinnest_class_sets_the_scale(thickness_px, scale):
    mask = np.zeros((400, 400), np.uint8)
    mask[:thickness_px], mask[200:] = 1, 2
    assert finest_scale(MaskedSet(CLASSES, (MaskedImage("a", mask, mask),))) == scale


def test_figures_pool_pixels_and_count_an_unjudged_image_as_missed():
    truth, given = np.array([[1, 1, 2, 0]], np.uint8), np.array([[1, 2, 2, 2]], np.uint8)
    both = MaskedSet((*CLASSES, "absent"), (MaskedImage("a", truth, truth),) * 2)
    figures = mask_figures(both, [confusion_of(truth, given, 3), None])
    assert {name: each.iou.value for name, each in figures.classes.items()} == {"dark": 1 / 4, "pale": 1 / 4}
    assert (figures.classes["pale"].precision, figures.classes["pale"].recall) == (1 / 3, 1 / 2)
    assert (figures.mean_iou.value, figures.uninspected) == (1 / 4, 1)


def test_the_attention_u_net_is_the_papers_size_and_its_loss_reaches_every_part():
    network = AttentionUNet(5)
    assert sum(weights.numel() for weights in network.parameters()) == pytest.approx(8e6, rel=0.02)
    network.loss(torch.rand(2, 3, 32, 32), torch.randint(6, (2, 32, 32))).backward()
    assert all(weights.grad is not None for weights in network.parameters())


def test_generated_pairs_read_back_and_overwrite_nothing(trained, tmp_path):
    rollsight("train", "pairs", trained / "train", "--out", tmp_path, "--count", 5, "--low-light")
    pairs = read_masked([tmp_path])
    assert (pairs.classes, len(pairs.images)) == (CLASSES, 5)
    assert all(each.mask.any() for each in pairs.images)
    with pytest.raises(InputError, match="in use"):
        rollsight("train", "pairs", trained / "train", "--out", tmp_path)


@pytest.mark.slow
def test_the_papers_protocol_runs_on_its_layout(tmp_path):
    for seed in range(8):
        each, flaw = spotted(seed), CLASSES[seed % 2]
        files = {
            f"train/good/{seed}.png": leather_swatch(50 + seed, 96)[0],
            f"test/{flaw}/{seed}.png": each.image,
            f"ground_truth/{flaw}/{seed}_mask.png": (each.mask > 0) * np.uint8(255),
        }
        for name, pixels in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            cv2.imwrite(tmp_path / name, pixels)
    comparison = json.loads(rollsight("paper", "leather", tmp_path, "--steps", 1, "--json"))
    figures = {figure["name"].strip(): figure for figure in comparison["figures"]}
    assert "2 of 16" in comparison["title"]
    assert figures["Classical baseline, mean IoU"]["here"]["value"] > 0.3
    assert figures["Plain U-Net, mean IoU"]["paper"] == 0.167
    assert 0 < figures["SSIM"]["here"] < 1
