"""Runs a screener's ONNX graph forwards and backwards in NumPy, so that `learn` can train it without torch.

Tensors here are (N, H, W, channels), which makes each convolution one matrix product.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import onnx
from numpy.lib.stride_tricks import sliding_window_view
from onnx import helper, numpy_helper

from engines.arrays import Array

# From the gradient of an operator's output to those of its inputs.
_Backward = Callable[[Array], list[Array | None]]
_Step = tuple[Array, _Backward]


class Layer(NamedTuple):
    """A convolution, and what it gave for some pictures before any ReLU."""

    kernel: Array
    bias: Array
    attributes: dict[str, Any]
    outputs: Array


def _attributes(node: onnx.NodeProto) -> dict[str, Any]:
    return {setting.name: helper.get_attribute_value(setting) for setting in node.attribute}


def _convolution(node: onnx.NodeProto, x: Array, kernel: Array, bias: Array) -> _Step:
    settings = _attributes(node)
    stride, gap, pad = (settings[name][0] for name in ("strides", "dilations", "pads"))
    outputs, inputs, side, _ = kernel.shape
    padded = np.pad(x, [(0, 0), (pad, pad), (pad, pad), (0, 0)]) if pad else x
    windows = sliding_window_view(padded, (gap * (side - 1) + 1,) * 2, (1, 2))[
        :, ::stride, ::stride, :, ::gap, ::gap
    ]
    count, rows, columns = windows.shape[:3]
    patches = windows.transpose(0, 1, 2, 4, 5, 3).reshape(-1, side * side * inputs)
    matrix = kernel.transpose(2, 3, 1, 0).reshape(-1, outputs)

    def backward(gradient: Array) -> list[Array | None]:
        flat = gradient.reshape(-1, outputs)
        of_weights = [
            (patches.T @ flat).reshape(side, side, inputs, outputs).transpose(3, 2, 0, 1),
            flat.sum(0),
        ]
        if inputs == 1:
            # The picture itself needs none.
            return [None, *of_weights]
        of_padded = np.zeros_like(padded)
        for y, x in np.ndindex(side, side):
            reached = of_padded[:, y * gap :: stride, x * gap :: stride][:, :rows, :columns]
            reached += (flat @ kernel[:, :, y, x].copy()).reshape(reached.shape)
        return [of_padded[:, pad : -pad or None, pad : -pad or None], *of_weights]

    return (patches @ matrix + bias).reshape(count, rows, columns, outputs), backward


def _relu(_: onnx.NodeProto, x: Array) -> _Step:
    return np.maximum(x, 0), lambda gradient: [gradient * (x > 0)]


def _add(_: onnx.NodeProto, one: Array, other: Array) -> _Step:
    return one + other, lambda gradient: [gradient, gradient]


def _doubled(_: onnx.NodeProto, x: Array) -> _Step:
    def backward(gradient: Array) -> list[Array | None]:
        rows = gradient[:, ::2] + gradient[:, 1::2]
        return [rows[:, :, ::2] + rows[:, :, 1::2]]

    return x.repeat(2, 1).repeat(2, 2), backward


_OPERATORS: dict[str, Callable[..., _Step]] = {
    "Conv": _convolution,
    "Relu": _relu,
    "Add": _add,
    "Resize": _doubled,
}


class Network:
    def __init__(self, graph: bytes) -> None:
        self._model = onnx.load_from_string(graph)
        self._nodes = [node for node in self._model.graph.node if node.op_type != "Constant"]
        self.weights = {
            tensor.name: numpy_helper.to_array(tensor).copy() for tensor in self._model.graph.initializer
        }

    def names_in_order(self) -> list[str]:
        """Each convolution's kernel, then its bias."""
        return [name for node in self._nodes for name in node.input if name in self.weights]

    def weights_in_order(self) -> list[Array]:
        return [self.weights[name] for name in self.names_in_order()]

    def _run(self, pictures: Array) -> tuple[dict[str, Array], list[tuple[str, list[str], _Backward]]]:
        values = {**self.weights, self._model.graph.input[0].name: pictures[..., None]}
        tape = []
        for node in self._nodes:
            names = [name for name in node.input if name in values]
            values[node.output[0]], backward = _OPERATORS[node.op_type](
                node, *(values[name] for name in names)
            )
            tape.append((node.output[0], names, backward))
        return values, tape

    def layers(self, pictures: Array) -> list[Layer]:
        values, _ = self._run(pictures)
        return [
            Layer(values[node.input[1]], values[node.input[2]], _attributes(node), values[node.output[0]])
            for node in self._nodes
            if node.op_type == "Conv"
        ]

    def forward(self, pictures: Array) -> tuple[Array, Callable[[Array], dict[str, Array]]]:
        """The logits of (N, H, W) pictures, and the function from their gradient to the weights'."""
        values, tape = self._run(pictures)
        output_name = self._model.graph.output[0].name

        def weight_gradients(of_logits: Array) -> dict[str, Array]:
            gradients = {output_name: of_logits.transpose(0, 2, 3, 1)}
            for output, names, backward in reversed(tape):
                for name, gradient in zip(names, backward(gradients.pop(output)), strict=True):
                    if gradient is not None:
                        gradients[name] = gradients[name] + gradient if name in gradients else gradient
            return gradients

        return values[output_name].transpose(0, 3, 1, 2), weight_gradients

    def to_onnx(self) -> bytes:
        for tensor in self._model.graph.initializer:
            tensor.CopyFrom(numpy_helper.from_array(self.weights[tensor.name], tensor.name))
        return bytes(self._model.SerializeToString())
