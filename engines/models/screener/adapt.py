"""Fine-tunes a screener on one article's good cloth, with flaws painted on it."""

from collections.abc import Iterator, Sequence

import numpy as np

from engines.arrays import Array
from engines.models.screener.backprop import Network
from engines.models.screener.descent import OnStep, adam, descend
from engines.models.screener.examples import Swatch, endless_examples

STEPS = 300
_BATCH = 12
_PEAK_RATE = 0.01
# Going only part of the way keeps what the starter knows of flaws and cloth that this article did not show.
_SHARE_OF_THE_WAY = 0.6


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

    descend(adam(network), gradients(), STEPS, _PEAK_RATE, on_step)
    for name, weights in network.weights.items():
        weights += (1 - _SHARE_OF_THE_WAY) * (start[name] - weights)
    return network.to_onnx()
