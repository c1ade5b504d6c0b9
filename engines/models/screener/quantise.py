"""Rewrites the screener in 8-bit integers, in the shape that ONNX Runtime's CPU kernels run fastest.

Each channel is scaled to fill 0 to 255, and the next layer's weights undo that. Tensors are channels-last
throughout: the transposes around each convolution only satisfy ONNX, and cancel when the graph is loaded.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from engines.arrays import Array
from engines.models.screener.backprop import Layer, Network
from engines.models.screener.examples import Swatch, draw_examples
from engines.runtimes.graph import MOST_INT8_WEIGHT, Graph
from engines.vision.light import GOOD_LEVEL

_EXAMPLES = 48
# A channel's range is this many times what painted flaws drive it to. Only gross flaws then clip.
_HEADROOM, _RANGE_QUANTILE = 2.0, 0.9999
_ZERO, _MIDDLE = np.uint8(0), np.uint8(128)


class _Tensor(NamedTuple):
    name: str
    # For each channel: what one of its 256 steps is worth, and its mean on this cloth.
    step: Array
    usual: Array
    zero: np.uint8 = _ZERO


def _highest(values: Array) -> Array:
    highest = np.quantile(values, _RANGE_QUANTILE, axis=(0, 1, 2))
    # A channel that painted flaws barely stir may be the one that a real flaw does.
    return np.asarray(_HEADROOM * highest.clip(np.median(highest) + 1e-3))


def _rounded(kernel: Array, bias: Array, given: _Tensor) -> tuple[Array, Array, Array]:
    """The kernel as integers, each output's scale, and a bias that makes up for the rounding on average."""
    in_steps = kernel * given.step[:, None, None]
    scales = np.abs(in_steps).max((1, 2, 3)).clip(1e-5) / MOST_INT8_WEIGHT
    integers = np.rint(in_steps / scales[:, None, None, None])
    lost = in_steps.sum((2, 3)) - integers.sum((2, 3)) * scales[:, None]
    return integers.astype(np.int8), scales, bias + lost @ (given.usual / given.step)


def _convolution(
    graph: Graph, given: _Tensor, layer: Layer, step: Array, zero: np.uint8 = _ZERO, **attributes: Any
) -> _Tensor:
    """With a `zero` of 0, the clipping of the result is the ReLU."""
    kernel, scales, bias = _rounded(layer.kernel, layer.bias, given)
    result = graph(
        "QLinearConv",
        *(graph("Transpose", given.name, perm=[0, 3, 1, 2]), 1.0, given.zero),
        *(kernel, scales / step, np.zeros(len(kernel), np.int8)),
        *(1.0, zero, np.rint(bias / scales).astype(np.int32)),
        **attributes,
    )
    usual = layer.outputs.clip(0).mean((0, 1, 2))
    return _Tensor(graph("Transpose", result, perm=[0, 2, 3, 1]), step, usual, zero)


def _reshaped(graph: Graph, tensor: str, *shapes: Sequence[int]) -> str:
    """ONNX infers one size at a time (-1) and copies others (0), so some changes take several steps."""
    for shape in shapes:
        tensor = graph("Reshape", tensor, np.array(shape))
    return tensor


def _stem(graph: Graph, layer: Layer, levels_per_grain: float) -> _Tensor:
    """One grey channel starves the kernels. So 2 x 8 pixels become 16 channels, and give two outputs."""
    padded = graph("Pad", "picture", np.array([3, 3, 3, 5]), np.uint8(GOOD_LEVEL))
    blocks = graph("Transpose", _reshaped(graph, padded, [0, 1, -1, 8], [-1, 2, 0, 0]), perm=[0, 2, 1, 3])
    blocks = graph("Unsqueeze", _reshaped(graph, blocks, [0, 0, 16]), np.array([0]))
    given = _Tensor(blocks, np.full(16, 1 / levels_per_grain), np.zeros(16), np.uint8(GOOD_LEVEL))
    pair = np.concatenate([np.pad(layer.kernel[:, 0], [(0, 0), (0, 0), (x, 6 - x)]) for x in (0, 4)])
    pair = pair.reshape(-1, 5, 2, 2, 8).transpose(0, 2, 4, 1, 3).reshape(-1, 16, 5, 2)
    step = _highest(layer.outputs) / 255
    both = layer._replace(kernel=pair, bias=np.tile(layer.bias, 2))
    pairs = _convolution(graph, given, both, np.tile(step, 2), strides=[2, 1])
    return _Tensor(_reshaped(graph, pairs.name, [0, 0, -1, len(step)]), step, pairs.usual)


def _joined(graph: Graph, fine: _Tensor, mix: Layer, coarse: _Tensor, context: Layer) -> _Tensor:
    """The ReLU of the two branches' sum. Resize is slow, so each coarse cell is made twice and broadcast."""
    step = _highest(np.abs(mix.outputs)).clip(_highest(np.abs(context.outputs))) / 127
    twice = context._replace(kernel=np.tile(context.kernel, (2, 1, 1, 1)), bias=np.tile(context.bias, 2))
    around = _convolution(graph, coarse, twice, np.tile(step, 2), _MIDDLE)
    mixed = _convolution(graph, fine, mix, step, _MIDDLE)
    total = graph(
        "QLinearAdd",
        *(_reshaped(graph, mixed.name, [0, 0, 1, -1], [0, -1, 2, 0]), 1.0, _MIDDLE),
        *(_reshaped(graph, around.name, [0, 0, 1, -1]), 1.0, _MIDDLE),
        *(1.0, _ZERO),
        domain="com.microsoft",
    )
    usual = (mix.outputs[:, ::2, ::2] + context.outputs).clip(0).mean((0, 1, 2))
    return _Tensor(_reshaped(graph, total, [0, -1, 1, 0], [0, 0, -1, len(step)]), step, usual)


def quantised(screener: bytes, swatches: Sequence[Swatch], levels_per_grain: float) -> bytes:
    """A graph from an evened uint8 (H, W) picture to the same scores, with ranges that suit this cloth."""
    pictures = draw_examples(swatches, _EXAMPLES, np.random.default_rng(0)).pictures
    stem, *body, context, mix, verdict = Network(screener).layers(pictures)
    graph = Graph()
    tensors = [_stem(graph, stem, levels_per_grain)]
    for layer in body:
        step = _highest(layer.outputs) / 255
        tensors.append(_convolution(graph, tensors[-1], layer, step, **layer.attributes))
    features = _joined(graph, tensors[1], mix, tensors[-1], context)
    # The scores leave as floats: in 256 steps they would be too coarse to fit a tail to.
    kernel, scales, bias = _rounded(verdict.kernel, verdict.bias, features)
    scores = graph(
        "MatMulIntegerToFloat",
        *(features.name, kernel[:, :, 0, 0].T, 1.0, scales, _ZERO, np.int8(0), bias),
        domain="com.microsoft",
    )
    scores = graph("Transpose", scores, perm=[0, 3, 1, 2])
    return graph.model({"picture": ("rows", "columns")}, {scores: (1, len(bias), "down", "across")}, np.uint8)
