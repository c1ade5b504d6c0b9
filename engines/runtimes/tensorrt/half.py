"""Rewrites a float32 graph to compute in FP16, for a TensorRT that no longer does so itself."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

# Nearly all of the arithmetic is in these.
_HEAVY = {"Conv", "ConvTranspose", "Gemm", "MatMul"}
# These stay in FP16 when given it, which lets TensorRT fuse them. Sums, powers and the like could overflow.
_FOLLOWING = {"Add", "Clip", "Concat", "LeakyRelu", "MaxPool", "Mul", "Relu", "Sigmoid", "Transpose"}
# Likewise, but their other inputs are sizes and indexes.
_FOLLOWING_FIRST_INPUT = {"Reshape", "Resize", "Slice", "Split"}


def in_half_precision(graph: bytes) -> bytes:
    """Its inputs and outputs keep their names and stay float32."""
    model = onnx.load_from_string(graph)
    constants = {tensor.name: tensor for tensor in model.graph.initializer}
    made_in_half: set[str] = set()
    converted: set[str] = set()
    nodes = []

    def in_half(name: str) -> str:
        if name and name not in made_in_half and name not in converted:
            converted.add(name)
            if name in constants:
                values = numpy_helper.to_array(constants[name]).clip(-65504, 65504).astype(np.float16)
                model.graph.initializer.append(numpy_helper.from_array(values, f"{name}.fp16"))
            else:
                nodes.append(helper.make_node("Cast", [name], [f"{name}.fp16"], to=TensorProto.FLOAT16))
        return name and f"{name}.fp16"

    def need_in_full(name: str) -> None:
        if name in made_in_half and name not in converted:
            converted.add(name)
            nodes.append(helper.make_node("Cast", [f"{name}.fp16"], [name], to=TensorProto.FLOAT))

    for node in model.graph.node:
        values = node.input[:1] if node.op_type in _FOLLOWING_FIRST_INPUT else node.input[:]
        follows = node.op_type in _FOLLOWING | _FOLLOWING_FIRST_INPUT and made_in_half.intersection(values)
        if node.op_type in _HEAVY or follows:
            node.input[: len(values)] = [in_half(name) for name in values]
            made_in_half.update(node.output)
            node.output[:] = [f"{name}.fp16" for name in node.output]
        for name in node.input:
            need_in_full(name)
        nodes.append(node)
    for output in model.graph.output:
        need_in_full(output.name)
    used = {name for node in nodes for name in node.input}
    kept = [tensor for tensor in model.graph.initializer if tensor.name in used]
    inputs = [tensor for tensor in model.graph.input if tensor.name not in constants]
    model.graph.CopyFrom(helper.make_graph(nodes, model.graph.name, inputs, model.graph.output, kept))
    return bytes(model.SerializeToString())
