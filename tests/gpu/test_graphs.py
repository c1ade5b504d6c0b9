"""Every kind of graph that rollsight makes, against what TensorRT asks of one."""

from importlib import resources

import numpy as np
import onnx
import pytest
import torch

from engines.bundle import Engine
from engines.data.classed import Example, Examples
from engines.data.zippers import FLAWS, generated_zipper
from engines.models.autoencoder.network import Autoencoder
from engines.models.canny import canny_graph
from engines.models.classifier.architectures import Settings
from engines.models.classifier.train import train_classifier
from engines.models.detector.architectures import Survey, resnet18
from engines.models.detector.yolov5 import YoloV5n
from engines.models.screener.backprop import Network
from engines.models.second_look import weights
from engines.models.second_look.backbone import BLOCKS, SIDE_PATCHES
from engines.models.second_look.dino import features_graph
from engines.models.training import Budget, export_onnx
from engines.runtimes.cpu import CPU
from engines.runtimes.graph import OPSET, Graph
from engines.runtimes.tensorrt import runner
from engines.runtimes.tensorrt.half import in_half_precision
from engines.runtimes.tensorrt.profiles import declared_inputs, widened
from protocol.errors import InputError

# The operators of TensorRT 8.2 that we may use. Look up another in onnx-tensorrt's docs/operators.md.
TENSORRT_8_2 = """
    Abs Add AveragePool BatchNormalization Cast Clip Concat Constant ConstantOfShape Conv ConvTranspose
    DepthToSpace Div Equal Erf Exp Expand Flatten Floor Gather Gemm GlobalAveragePool Greater Identity
    Less Log MatMul Max MaxPool Min Mul Neg Pad Pow Range ReduceL2 ReduceMax ReduceMean ReduceSum Relu Reshape
    Resize Shape Sigmoid Slice Softmax Softplus SpaceToDepth Split Sqrt Squeeze Sub Tanh Tile Transpose
    HardSigmoid LeakyRelu Unsqueeze Where
"""
# The place of the input that it must know when it parses.
CONSTANT_INPUTS = {"Conv": 1, "ConvTranspose": 1, "Slice": 3, "Squeeze": 1, "Unsqueeze": 1}


def _starter(name):
    return (resources.files("engines") / "starters" / name).read_bytes()


def _exported(network, channels, free_size=True):
    # Untrained batch norms are all alike, and the exporter would share their weights as no real model does.
    with torch.no_grad():
        network.train()(torch.randn(2, channels, 64, 64))
    return export_onnx(network, torch.zeros(1, channels, 64, 64), free_size=free_size)


def _classifier():
    zippers = [
        Example(generated_zipper(seed, flaw), str(flaw)) for seed, flaw in enumerate([None, FLAWS[0]] * 4)
    ]
    engine = train_classifier(
        Engine.empty(), Examples(zippers, "None"), Budget(steps=2), settings=Settings(64)
    )
    return engine.files["classifier.onnx"]


GRAPHS = {
    "small classifier": _classifier,
    "starter screener": lambda: _starter("screener.onnx"),
    "learned screener": lambda: Network(_starter("screener.onnx")).to_onnx(),
    "second look": lambda: features_graph(
        weights.read_weights(weights.SHA256, max(BLOCKS)), SIDE_PATCHES, BLOCKS
    ),
    "starter detector": lambda: _starter("detector.onnx"),
    "resnet18": lambda: _exported(resnet18(("hole", "stain"), Survey(640, 20, colour=False)).network, 1),
    "yolov5n": lambda: _exported(YoloV5n(2), 3, free_size=False),
    "autoencoder": lambda: _exported(Autoencoder(1.0, attention=True), 1),
    "canny": lambda: canny_graph(strong=1.0),
}


@pytest.fixture(scope="module", params=GRAPHS)
def graph(request):
    torch.manual_seed(0)
    try:
        return GRAPHS[request.param]()
    except InputError as error:
        pytest.skip(str(error))


def shapes_for(graph):
    return {
        name: tuple(size or (64 if axis else 1) for axis, size in enumerate(sizes))
        for name, sizes in declared_inputs(onnx.load_from_string(graph).graph).items()
    }


def test_it_keeps_to_what_tensorrt_8_2_has(graph):
    model = onnx.load_from_string(graph)
    nodes = model.graph.node
    assert all(not opset.domain and opset.version <= OPSET for opset in model.opset_import)
    assert {node.op_type for node in nodes} <= set(TENSORRT_8_2.split())
    constants = {tensor.name for tensor in model.graph.initializer}
    constants |= {node.output[0] for node in nodes if node.op_type == "Constant"}
    for node in nodes:
        if node.op_type in CONSTANT_INPUTS:
            assert set(node.input[CONSTANT_INPUTS[node.op_type] :][:1]) <= constants, node
        if node.op_type == "Resize":
            assert all(attribute.s != b"cubic" for attribute in node.attribute)


def test_its_fp16_form_is_well_typed_and_gives_nearly_the_same(graph):
    half = in_half_precision(graph)
    onnx.checker.check_model(onnx.load_from_string(half), full_check=True)
    rng = np.random.default_rng(0)
    inputs = [rng.normal(size=shape).astype(np.float32) for shape in shapes_for(graph).values()]
    for got, expected in zip(CPU.load(half)(*inputs), CPU.load(graph)(*inputs), strict=True):
        np.testing.assert_allclose(got, expected, atol=0.03 * np.abs(expected).max(), strict=True)


@pytest.fixture
def trt():
    return pytest.importorskip("tensorrt_rtx", reason="NVIDIA's builder is not installed: see docs/gpu.md")


@pytest.mark.parametrize("fp16", [False, True], ids=["float32", "fp16"])
def test_nvidias_builder_makes_a_plan_of_it(trt, graph, fp16):
    declared = declared_inputs(onnx.load_from_string(graph).graph)
    profile = widened({}, declared, shapes_for(graph))
    assert runner.build(trt, in_half_precision(graph) if fp16 else graph, profile, fp16)


def test_nvidias_builder_refuses_a_graph_of_mixed_types(trt):
    graph = Graph()
    mixed = graph("Add", "values", graph("Cast", "values", to=onnx.TensorProto.FLOAT16))
    with pytest.raises(RuntimeError, match="TensorRT c"):
        runner.build(trt, graph.model({"values": (4,)}, {mixed: (4,)}), {}, fp16=True)


def test_it_takes_the_smallest_shape_of_its_plan(graph):
    """TensorRT proper insists on this. The builder that needs no GPU does not look."""
    profile = widened({}, declared_inputs(onnx.load_from_string(graph).graph), shapes_for(graph))
    shapes = shapes_for(graph) | {name: bounds.smallest for name, bounds in profile.items()}
    outputs = CPU.load(graph)(*(np.zeros(shape, np.float32) for shape in shapes.values()))
    assert all(output.size for output in outputs)
