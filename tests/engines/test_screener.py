import numpy as np
import pytest
import torch

from engines.learn import screener_of
from engines.models.screener.adapt import adapt
from engines.models.screener.backprop import Network
from engines.models.screener.examples import draw_examples, generated_swatches
from engines.models.screener.train import Screener, train_screener
from engines.models.training import Budget
from engines.runtimes.onnx_runtime import Session

STARTER = screener_of(None)


def loss(graph, examples):
    logits = Session(graph)(examples.pictures[:, None])[0]
    return (np.logaddexp(0, -logits) * examples.flawed + np.logaddexp(0, logits) * examples.clean).sum()


def test_numpy_agrees_with_onnx_runtime_forwards_and_with_torch_backwards():
    rng = np.random.default_rng(0)
    pictures = rng.normal(0, 3, (2, 96, 64)).astype(np.float32)
    network, twin = Network(STARTER), Screener(batch_norms=False)
    logits, weight_gradients = network.forward(pictures)
    assert np.allclose(logits, Session(STARTER)(pictures[:, None])[0], atol=1e-3)

    for parameter, weights in zip(twin.parameters(), network.weights_in_order(), strict=True):
        parameter.data.copy_(torch.from_numpy(weights))
    of_logits = rng.normal(0, 1, logits.shape).astype(np.float32)
    twin(torch.from_numpy(pictures)[:, None]).backward(torch.from_numpy(of_logits))
    network.weights = {
        name: gradient for name, gradient in weight_gradients(of_logits).items() if name in network.weights
    }
    for parameter, gradient in zip(twin.parameters(), network.weights_in_order(), strict=True):
        assert np.allclose(parameter.grad.numpy(), gradient, atol=1e-3 * np.abs(gradient).max())


@pytest.mark.parametrize(
    "train",
    [
        pytest.param(lambda swatches: adapt(STARTER, swatches), id="adapting"),
        pytest.param(lambda swatches: train_screener(swatches, Budget(steps=120), 0, STARTER), id="torch"),
    ],
)
def test_training_on_an_article_lowers_the_loss_on_fresh_examples_of_it(train):
    swatches = generated_swatches(1, np.random.default_rng(3), ["herringbone"])
    fresh = draw_examples(swatches, 60, np.random.default_rng(99))
    assert loss(train(swatches), fresh) < 0.9 * loss(STARTER, fresh)
