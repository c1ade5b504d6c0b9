"""Writes ONNX graphs without torch."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from onnx import NodeProto, TensorProto, helper, numpy_helper

from engines.arrays import Array

# The highest that TensorRT 8.2, on the first Jetson Nano, can read.
OPSET = 13
_IR_VERSION = 8

Shape = Sequence[int | str]


class Graph:
    """Call it to add an operator. Tensors are known by name, and arrays become constants."""

    def __init__(self) -> None:
        self._nodes: list[NodeProto] = []
        self._constants: list[TensorProto] = []

    def __call__(self, operator: str, *inputs: str | Array | float, **attributes: Any) -> str:
        output = f"{operator}{len(self._nodes)}"
        names = [tensor if isinstance(tensor, str) else self._constant(tensor) for tensor in inputs]
        self._nodes.append(helper.make_node(operator, names, [output], **attributes))
        return output

    def _constant(self, values: Array | float) -> str:
        array = np.asarray(values)
        name = f"constant{len(self._constants)}"
        array = array.astype(np.float32 if array.dtype.kind == "f" else np.int64)
        self._constants.append(numpy_helper.from_array(array, name))
        return name

    def model(self, inputs: Mapping[str, Shape], outputs: Mapping[str, Shape]) -> bytes:
        ends = [
            [helper.make_tensor_value_info(name, TensorProto.FLOAT, shape) for name, shape in tensors.items()]
            for tensors in (inputs, outputs)
        ]
        graph = helper.make_graph(self._nodes, "rollsight", ends[0], ends[1], self._constants)
        model = helper.make_model(
            graph, opset_imports=[helper.make_opsetid("", OPSET)], ir_version=_IR_VERSION
        )
        return bytes(model.SerializeToString())
