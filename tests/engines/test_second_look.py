"""On the real DINOv2 weights, which the first run downloads."""

import numpy as np
import pytest
import timm
import torch

from engines.data.web import GeneratedWeb
from engines.learn import learn
from engines.models.second_look.backbone import backbone
from engines.models.second_look.dino import features_graph
from engines.models.second_look.weights import SHA256, NoWeightsError, read_weights
from engines.predict import Predictor
from engines.references import prove, prove_second_look
from engines.runtimes.cpu import CPU_INT8
from engines.runtimes.onnx_runtime import Session
from protocol.errors import InputError
from protocol.geometry import PixelBox
from protocol.recipe import Sensitivity

WEB = GeneratedWeb(11, "twill", 1024)


@pytest.fixture(scope="module")
def weights():
    try:
        return read_weights(SHA256, 1)
    except NoWeightsError as error:
        pytest.skip(str(error))


@pytest.fixture(scope="module")
def engine(weights):
    return learn([(str(index), WEB.frame(index)[0]) for index in range(8)], 0.25, quick=True).engine


def test_our_graph_computes_what_timms_transformer_does(weights):
    theirs = timm.create_model("vit_small_patch14_dinov2", depth=1, dynamic_img_size=True).eval()
    layer = {name.removeprefix("encoder.layer.0."): values for name, values in weights.items()}
    state = {"cls_token": layer["embeddings.cls_token"], "pos_embed": layer["embeddings.position_embeddings"]}
    state |= {f"blocks.0.ls{n}.gamma": layer[f"layer_scale{n}.lambda1"] for n in (1, 2)}
    for part in ("weight", "bias"):
        state[f"patch_embed.proj.{part}"] = layer[f"embeddings.patch_embeddings.projection.{part}"]
        state[f"blocks.0.attn.proj.{part}"] = layer[f"attention.output.dense.{part}"]
        state[f"blocks.0.attn.qkv.{part}"] = np.concatenate(
            [layer[f"attention.attention.{name}.{part}"] for name in ("query", "key", "value")]
        )
        state |= {
            f"blocks.0.{name}.{part}": layer[f"{name}.{part}"]
            for name in ("norm1", "norm2", "mlp.fc1", "mlp.fc2")
        }
    theirs.load_state_dict({name: torch.tensor(values) for name, values in state.items()}, strict=False)
    # At the size that it was trained at, neither resamples the position embeddings.
    picture = np.random.default_rng(0).normal(0, 0.5, (1, 1, 518, 518)).astype(np.float32)
    with torch.no_grad():
        expected = theirs.forward_features(torch.from_numpy(picture).expand(-1, 3, -1, -1)).numpy()
    assert np.allclose(Session(features_graph(weights, 37, [1]))(picture)[0], expected, atol=2e-3)


def test_it_confirms_flaws_that_the_screener_only_suspects_and_passes_good_cloth(engine):
    alone, both = (Predictor(engine, Sensitivity(second_look_percent=percent)) for percent in (0, 1))
    found = {alone: 0, both: 0}
    for index in range(100, 130):
        image = WEB.frame(index)[0]
        assert both.predict(image).defects == ()
        image[100:105, 500:505] = image[100:105, 500:505] * (0.45 + (index - 100) / 80)
        for predictor in found:
            found[predictor] += bool(predictor.predict(image).defects)
    assert found[both] > found[alone]


@pytest.mark.parametrize(("content", "cause"), [(None, "cannot be had"), (b"other", "is not the weights")])
def test_an_engine_never_runs_without_the_weights_that_it_names(
    engine, tmp_path, monkeypatch, content, cause
):
    if content:
        (tmp_path / "model.safetensors").write_bytes(content)
    monkeypatch.setenv("ROLLSIGHT_WEIGHTS", str(tmp_path))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    with pytest.raises(InputError, match=cause):
        prove(engine)


def test_a_window_scores_the_same_alone_as_among_others(engine):
    image = WEB.frame(100)[0]
    crops = [
        (image[:112, x : x + 112] // dimmer, PixelBox(24, 24, 88, 88)) for x, dimmer in ((300, 1), (500, 4))
    ]
    second_look = prove_second_look(engine)
    assert second_look.oddness(crops) == pytest.approx([second_look.oddness([crop])[0] for crop in crops])


def test_the_built_network_is_kept_and_built_again_if_damaged(weights, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    picture = np.random.default_rng(0).normal(0, 0.5, (1, 1, 70, 70)).astype(np.float32)
    answer = backbone.__wrapped__(SHA256, CPU_INT8)(picture)[0]
    [kept] = (tmp_path / "rollsight").iterdir()
    whole = kept.read_bytes()
    kept.write_bytes(whole[:-4000] + bytes(4000))
    assert np.array_equal(backbone.__wrapped__(SHA256, CPU_INT8)(picture)[0], answer)
    assert kept.read_bytes() == whole
    monkeypatch.setenv("ROLLSIGHT_WEIGHTS", str(tmp_path))
    assert np.array_equal(backbone.__wrapped__(SHA256, CPU_INT8)(picture)[0], answer)
