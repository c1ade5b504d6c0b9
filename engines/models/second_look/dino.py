"""DINOv2-small (Oquab et al., 2023) as an ONNX graph, built from its published weights."""

import math
from collections.abc import Mapping, Sequence

import cv2
import numpy as np

from engines.arrays import Array
from engines.runtimes.graph import MOST_INT8_WEIGHT, Graph

PATCH_PX = 14
WIDTH = 384
_HEADS = 6


def _normalised(graph: Graph, tokens: str) -> str:
    centred = graph("Sub", tokens, graph("ReduceMean", tokens, axes=[-1]))
    variance = graph("ReduceMean", graph("Pow", centred, 2.0), axes=[-1])
    return graph("Div", centred, graph("Sqrt", graph("Add", variance, 1e-6)))


def _block(graph: Graph, tokens: str, weights: Mapping[str, Array], prefix: str, in_integers: bool) -> str:
    def norm(name: str, x: str) -> str:
        scaled = graph("Mul", _normalised(graph, x), weights[f"{prefix}{name}.weight"])
        return graph("Add", scaled, weights[f"{prefix}{name}.bias"])

    def linear(name: str, x: str, gain: Array | float = 1.0) -> str:
        matrix, bias = weights[f"{prefix}{name}.weight"].T * gain, weights[f"{prefix}{name}.bias"] * gain
        if not in_integers:
            return graph("Add", graph("MatMul", x, matrix), bias)
        scales = np.abs(matrix).max(0) / MOST_INT8_WEIGHT
        integers = np.rint(matrix / scales).astype(np.int8)
        return graph("DynamicQuantizeMatMul", x, integers, scales, "", bias, domain="com.microsoft")

    def heads(x: str, order: list[int]) -> str:
        return graph("Transpose", graph("Reshape", x, np.array([0, 0, _HEADS, -1])), perm=order)

    x = norm("norm1", tokens)
    query = heads(linear("attention.attention.query", x, (WIDTH / _HEADS) ** -0.5), [0, 2, 1, 3])
    key = heads(linear("attention.attention.key", x), [0, 2, 3, 1])
    value = heads(linear("attention.attention.value", x), [0, 2, 1, 3])
    mixed = graph("MatMul", graph("Softmax", graph("MatMul", query, key), axis=-1), value)
    x = graph("Reshape", graph("Transpose", mixed, perm=[0, 2, 1, 3]), np.array([0, 0, WIDTH]))
    tokens = graph(
        "Add", tokens, linear("attention.output.dense", x, weights[f"{prefix}layer_scale1.lambda1"])
    )

    x = linear("mlp.fc1", norm("norm2", tokens))
    gelu = graph("Mul", graph("Mul", x, graph("Add", graph("Erf", graph("Div", x, math.sqrt(2))), 1.0)), 0.5)
    return graph("Add", tokens, linear("mlp.fc2", gelu, weights[f"{prefix}layer_scale2.lambda1"]))


def features_graph(
    weights: Mapping[str, Array], side_patches: int, blocks: Sequence[int], in_integers: bool = False
) -> bytes:
    """From grey (N, 1, S, S) pictures to (N, the class token and the patches, 384 for each block)."""
    graph = Graph()
    patches = graph(
        "Conv",
        "pictures",
        weights["embeddings.patch_embeddings.projection.weight"].sum(1, keepdims=True),
        weights["embeddings.patch_embeddings.projection.bias"],
        strides=[PATCH_PX, PATCH_PX],
    )
    tokens = graph("Transpose", graph("Reshape", patches, np.array([0, WIDTH, -1])), perm=[0, 2, 1])
    learned = weights["embeddings.position_embeddings"][0]
    side = math.isqrt(len(learned) - 1)
    planes = learned[1:].T.reshape(WIDTH, side, side)
    places = [
        cv2.resize(plane, (side_patches,) * 2, interpolation=cv2.INTER_CUBIC).ravel() for plane in planes
    ]
    first = learned[:1] + weights["embeddings.cls_token"][0]
    tokens = graph(
        "Add", graph("Pad", tokens, np.array([0, 1, 0, 0, 0, 0])), np.vstack([first, np.transpose(places)])
    )
    taps = []
    for index in range(max(blocks)):
        tokens = _block(graph, tokens, weights, f"encoder.layer.{index}.", in_integers)
        if index + 1 in blocks:
            taps.append(_normalised(graph, tokens))
    side_px = side_patches * PATCH_PX
    features = graph("Concat", *taps, axis=2)
    return graph.model(
        {"pictures": ("batch", 1, side_px, side_px)},
        {features: ("batch", 1 + side_patches**2, WIDTH * len(taps))},
    )
