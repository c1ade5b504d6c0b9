import cv2
import numpy as np
import pytest
import torch

from engines.bundle import Engine
from engines.models.autoencoder.network import Autoencoder, edge_weights
from engines.models.autoencoder.train import Switches, train_autoencoder
from engines.models.canny import canny_graph, fit_canny
from engines.models.detector.infer import with_starter_detector
from engines.models.training import Budget
from engines.runtimes.onnx_runtime import Session
from protocol.errors import InputError


@pytest.fixture(scope="module")
def trained(quick_web):
    frames, teaching = [("0", quick_web().frame(0)[0])], with_starter_detector(Engine.empty())
    return lambda switches: train_autoencoder(frames, teaching, switches, Budget(steps=2))[0]


@pytest.mark.parametrize(("attention", "papers"), [(False, 39_987), (True, 41_441)])
def test_the_autoencoder_is_about_the_size_that_the_paper_gives(attention, papers):
    count = sum(weights.numel() for weights in Autoencoder(1.0, attention).parameters())
    assert count == pytest.approx(papers, rel=0.02)


def test_edges_weigh_half_as_much_again():
    step = torch.zeros(1, 1, 4, 6)
    step[..., 3:] = 9
    assert edge_weights(step)[0, 0, 0].tolist() == [1, 1, 1.5, 1.5, 1, 1]


def test_each_switch_changes_the_model(trained):
    plain, *changed = (trained(Switches(*row)) for row in np.eye(4, 3, k=-1, dtype=bool).tolist())
    assert plain == trained(Switches(False, False, False))
    assert plain not in changed


def test_the_autoencoder_scores_the_cell_that_it_cannot_rebuild(trained):
    picture = np.zeros((1, 1, 64, 160), np.float32)
    picture[..., 12:28, 100:116] = 200
    (scores,) = Session(trained(Switches()))(picture)
    assert scores.shape == (1, 1, 8, 20)
    assert np.unravel_index(scores.argmax(), (8, 20)) == (2, 13)


def test_the_canny_graph_marks_as_many_edges_as_opencv():
    picture = np.zeros((128, 128), np.float32)
    cv2.circle(picture, (60, 66), 30, 100, -1)
    picture += np.random.default_rng(0).normal(0, 2, picture.shape)
    smooth = cv2.GaussianBlur(picture, (5, 5), 1.4)
    slopes = [cv2.Sobel(smooth, -1, *order).astype(np.int16) for order in ((1, 0), (0, 1))]
    (density,) = Session(canny_graph(strong=100.0))(picture[None, None])
    assert density.mean() == pytest.approx((cv2.Canny(*slopes, 50, 100, L2gradient=True) > 0).mean(), rel=0.1)


def test_black_frames_are_nothing_to_fit_on():
    with pytest.raises(InputError, match="well-lit cloth"):
        fit_canny([("black", np.zeros((256, 256), np.uint8))])
