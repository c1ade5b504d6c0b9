"""Writes ONNX graphs without torch."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from onnx import NodeProto, TensorProto, helper, numpy_helper

from engines.arrays import Array

# The highest that TensorRT 8.2, on the first Jetson Nano, can read.
OPSET = 13
_IR_VERSION = 8
# Seven bits. With eight, the sums overflow on x86 processors that lack VNNI.
MOST_INT8_WEIGHT = 63

Shape = Sequence[int | str]


class Graph:
    """Call it to add an operator. Tensors are known by name, and arrays become constants."""

    def __init__(self) -> None:
        self._nodes: list[NodeProto] = []
        self._constants: list[TensorProto] = []

    def __call__(self, operator: str, *inputs: str | Array | np.integer | float, **attributes: Any) -> str:
        output = f"{operator}{len(self._nodes)}"
        names = [tensor if isinstance(tensor, str) else self._constant(tensor) for tensor in inputs]
        self._nodes.append(helper.make_node(operator, names, [output], **attributes))
        return output

    def _constant(self, values: Array | np.integer | float) -> str:
        array = np.asarray(values)
        name = f"constant{len(self._constants)}"
        if array.dtype.kind == "f":
            array = array.astype(np.float32)
        self._constants.append(numpy_helper.from_array(array, name))
        return name

    def model(
        self, inputs: Mapping[str, Shape], outputs: Mapping[str, Shape], input_type: type = np.float32
    ) -> bytes:
        kinds = (helper.np_dtype_to_tensor_dtype(np.dtype(input_type)), TensorProto.FLOAT)
        ends = [
            [helper.make_tensor_value_info(name, kind, shape) for name, shape in tensors.items()]
            for tensors, kind in zip((inputs, outputs), kinds, strict=True)
        ]
        graph = helper.make_graph(self._nodes, "rollsight", ends[0], ends[1], self._constants)
        domains = sorted({node.domain for node in self._nodes} - {""})
        opsets = [helper.make_opsetid("", OPSET), *(helper.make_opsetid(domain, 1) for domain in domains)]
        model = helper.make_model(graph, opset_imports=opsets, ir_version=_IR_VERSION)
        return bytes(model.SerializeToString())
