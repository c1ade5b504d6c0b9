"""Fine-tunes a screener on one article's good cloth, with flaws painted on it."""

import math
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from engines.arrays import Array
from engines.models.screener.backprop import Network
from engines.models.screener.examples import Swatch, endless_examples

STEPS = 300
_BATCH = 12
# Of each weight tensor's own spread, since folding the batch norms left them at very different scales.
_PEAK_RATE = 0.01
# Going only part of the way keeps what the starter knows of flaws and cloth that this article did not show.
_SHARE_OF_THE_WAY = 0.6

# Takes the share of the steps that are done, and the last one's loss for each picture.
OnStep = Callable[[float, float], None]


def adapt(graph: bytes, swatches: Sequence[Swatch], on_step: OnStep | None = None) -> bytes:
    network = Network(graph)
    start = {name: weights.copy() for name, weights in network.weights.items()}

    def gradients() -> Iterator[tuple[dict[str, Array], float]]:
        """Of the weighted cross-entropy."""
        for pictures, flawed, clean in endless_examples(swatches, _BATCH, np.random.default_rng(0)):
            logits, weight_gradients = network.forward(pictures)
            chance = 0.5 + 0.5 * np.tanh(logits / 2)
            losses = (clean + flawed) * np.logaddexp(0, logits) - flawed * logits
            yield weight_gradients(chance * clean - (1 - chance) * flawed), float(losses.sum()) / _BATCH

    descend(network, gradients(), STEPS, _PEAK_RATE, on_step)
    for name, weights in network.weights.items():
        weights += (1 - _SHARE_OF_THE_WAY) * (start[name] - weights)
    return network.to_onnx()


def descend(
    network: Network,
    gradients: Iterator[tuple[dict[str, Array], float]],
    steps: int,
    peak_rate: float,
    on_step: OnStep | None,
) -> None:
    """Adam, in place. `gradients` gives those of the weights as they then are, and the loss."""
    start = network.weights
    spreads = {name: max(float(weights.std()), 0.3 * (weights.ndim == 1)) for name, weights in start.items()}
    means, squares = ({name: np.zeros_like(weights) for name, weights in start.items()} for _ in range(2))
    for step, (of_weights, loss) in zip(range(1, steps + 1), gradients, strict=False):
        rate = peak_rate * min(1, step / 20) * (1 + math.cos(math.pi * step / steps)) / 2
        for name, gradient in of_weights.items():
            means[name] += 0.1 * (gradient - means[name])
            squares[name] += max(0.01, 1 / step) * (gradient**2 - squares[name])
            network.weights[name] -= rate * spreads[name] * means[name] / (np.sqrt(squares[name]) + 1e-6)
        if on_step:
            on_step(step / steps, loss)
