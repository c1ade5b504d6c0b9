"""The paper's baseline with no learning: how much of the cloth Canny's method marks as edges."""

from collections.abc import Sequence

import cv2
import numpy as np

from engines.arrays import Array, Image
from engines.models.autoencoder.patches import good_patches
from engines.runtimes.graph import Graph
from engines.vision.tiles import CELL_PX

SMOOTHING = cv2.getGaussianKernel(5, 1.4)[:, 0]
SOBEL = np.outer([1.0, 2, 1], [-1.0, 0, 1])
# The share of good cloth that is steep enough to start an edge. Half as steep carries one on.
STRONG_SHARE = 0.3
# A graph has no loops, so an edge is followed only this far from a strong pixel.
FOLLOWED_PX = 8
WINDOW_PX = 32
SAMPLED_PATCHES = 100
# A step across an edge, as (down, right), for each of the four directions that it may have.
STEPS_ACROSS = ((0, 1), (1, 1), (1, 0), (1, -1))


def fit_canny(frames: Sequence[tuple[str, Image]]) -> bytes:
    """A stage-1 graph, with Canny's two thresholds set from good cloth."""
    patches, _ = good_patches(frames, SAMPLED_PATCHES, np.random.default_rng(0))
    smooth = [cv2.sepFilter2D(patch[0], -1, SMOOTHING, SMOOTHING) for patch in patches]
    steepness = [np.hypot(cv2.Sobel(patch, -1, 1, 0), cv2.Sobel(patch, -1, 0, 1)) for patch in smooth]
    return canny_graph(float(np.quantile(steepness, 1 - STRONG_SHARE)))


def canny_graph(strong: float) -> bytes:
    """From (1, 1, H, W) pictures to (1, 1, H/8, W/8): the share of edge pixels around each cell."""
    graph = Graph()

    def filtered(picture: str, *kernels: Array) -> str:
        return graph("Conv", picture, np.stack(kernels)[:, None], pads=[len(kernels[0]) // 2] * 4)

    def over(first: str, second: str | float) -> str:
        return graph("Cast", graph("Greater", first, second), to=1)

    def highest(channels: str) -> str:
        return graph("ReduceMax", channels, axes=[1])

    smooth = filtered("picture", np.outer(SMOOTHING, SMOOTHING))
    steepness = graph("ReduceL2", filtered(smooth, SOBEL, SOBEL.T), axes=[1])
    directed = [(down * SOBEL.T + right * SOBEL) / np.hypot(down, right) for down, right in STEPS_ACROSS]
    slopes = graph("Abs", filtered(smooth, *directed))
    is_direction = graph("Cast", graph("Equal", slopes, highest(slopes)), to=1)
    ahead, behind = (
        filtered(steepness, *(_neighbour(side * down, side * right) for down, right in STEPS_ACROSS))
        for side in (1, -1)
    )
    on_crest = highest(graph("Mul", is_direction, over(steepness, graph("Max", ahead, behind))))
    crests = graph("Mul", steepness, on_crest)

    edges, weak = over(crests, strong), over(crests, strong / 2)
    for _ in range(FOLLOWED_PX):
        edges = graph("Mul", weak, graph("MaxPool", edges, kernel_shape=[3, 3], pads=[1] * 4))
    margin_px = (WINDOW_PX - CELL_PX) // 2
    density = graph(
        "AveragePool",
        edges,
        kernel_shape=[WINDOW_PX] * 2,
        strides=[CELL_PX] * 2,
        pads=[margin_px] * 4,
        count_include_pad=1,
    )
    return graph.model({"picture": (1, 1, "rows", "columns")}, {density: (1, 1, "cell rows", "cell columns")})


def _neighbour(down: int, right: int) -> Array:
    """The 3 x 3 filter that fetches one neighbour."""
    kernel = np.zeros((3, 3))
    kernel[1 + down, 1 + right] = 1
    return kernel
