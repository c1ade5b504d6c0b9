"""Gradient descent on a screener, in NumPy."""

import math
from collections.abc import Callable, Iterator

import numpy as np

from engines.arrays import Array
from engines.models.screener.backprop import Network

_WARM_UP_STEPS = 20
_STEPS_TO_A_BASIS = 10

# Takes the share of the steps that are done, and the last one's loss for each picture.
OnStep = Callable[[float, float], None]
# Changes the weights in place, given their gradients, the step's number from 1, and the rate.
Optimiser = Callable[[dict[str, Array], int, float], None]


def descend(
    optimiser: Optimiser,
    gradients: Iterator[tuple[dict[str, Array], float]],
    steps: int,
    peak_rate: float,
    on_step: OnStep | None,
) -> None:
    """`gradients` gives those of the weights as they then are, and the loss.

    The rate is a share of each weight tensor's own spread, since folding the batch norms left them at very
    different scales.
    """
    for step, (of_weights, loss) in zip(range(1, steps + 1), gradients, strict=False):
        rate = peak_rate * min(1, step / _WARM_UP_STEPS) * (1 + math.cos(math.pi * step / steps)) / 2
        optimiser(of_weights, step, rate)
        if on_step:
            on_step(step / steps, loss)


def adam(network: Network) -> Optimiser:
    start = network.weights
    spreads = {name: max(float(weights.std()), 0.3 * (weights.ndim == 1)) for name, weights in start.items()}
    means, squares = ({name: np.zeros_like(weights) for name, weights in start.items()} for _ in range(2))

    def change(of_weights: dict[str, Array], step: int, rate: float) -> None:
        for name, gradient in of_weights.items():
            means[name] += 0.1 * (gradient - means[name])
            squares[name] += max(0.01, 1 / step) * (gradient**2 - squares[name])
            network.weights[name] -= rate * spreads[name] * means[name] / (np.sqrt(squares[name]) + 1e-6)

    return change


def soap(network: Network) -> Optimiser:
    """Adam in the eigenbases of each layer's gradients, for learning a shape that the network never knew.

    With no batch norms left, channels rise and fall together, and plain Adam is slow to tell them apart.
    """
    names = network.names_in_order()
    layers = {
        (kernel, bias): _SoapLayer(network.weights[kernel], network.weights[bias])
        for kernel, bias in zip(names[::2], names[1::2], strict=True)
    }

    def change(of_weights: dict[str, Array], step: int, rate: float) -> None:
        for (kernel, bias), layer in layers.items():
            layer.change(of_weights[kernel], of_weights[bias], step, rate)

    return change


class _SoapLayer:
    """A convolution, as one matrix with a row for each output and the bias for its last column."""

    def __init__(self, kernel: Array, bias: Array) -> None:
        self._kernel, self._bias, self._spread = kernel, bias, float(kernel.std())
        shape = len(kernel), kernel[0].size + 1
        self._mean, self._square = np.zeros((2, *shape), np.float32)
        self._covariances: list[Array] = [np.zeros((size, size), np.float32) for size in shape]
        self._bases: list[Array] = [np.eye(size, dtype=np.float32) for size in shape]

    def change(self, of_kernel: Array, of_bias: Array, step: int, rate: float) -> None:
        gradient, newness = (
            np.column_stack([of_kernel.reshape(len(of_bias), -1), of_bias]),
            max(0.02, 1 / step),
        )
        for covariance, side in zip(self._covariances, (gradient, gradient.T), strict=True):
            covariance += newness * (side @ side.T - covariance)
        if step < _STEPS_TO_A_BASIS or step % _STEPS_TO_A_BASIS == 0:
            old, self._bases = self._bases, [np.linalg.eigh(each)[1] for each in self._covariances]
            rows, columns = ((new.T @ was) ** 2 for new, was in zip(self._bases, old, strict=True))
            self._square = rows @ self._square @ columns.T
        left, right = self._bases
        self._mean += 0.1 * (gradient - self._mean)
        self._square += newness * ((left.T @ gradient @ right) ** 2 - self._square)
        turned = left.T @ self._mean @ right / (np.sqrt(self._square) + 1e-6)
        change = rate * self._spread * (left @ turned @ right.T)
        self._kernel -= change[:, :-1].reshape(self._kernel.shape)
        self._bias -= change[:, -1]
