"""The torch pieces that the detectors share."""

import torch
from torch import Tensor, nn
from torch.nn import functional


def convolution(
    inputs: int, outputs: int, kernel: int = 3, stride: int = 1, activation: type[nn.Module] = nn.ReLU
) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel, stride, padding=(kernel - 1) // 2, bias=False),
        nn.BatchNorm2d(outputs),
        activation(),
    )


def doubled(features: Tensor) -> Tensor:
    return functional.interpolate(features, scale_factor=2.0)


def cell_centres(features: Tensor) -> Tensor:
    """(rows, columns, 2): x and y, in cells, for features of (batch, channels, rows, columns)."""
    ys, xs = torch.meshgrid(torch.arange(features.shape[2]), torch.arange(features.shape[3]), indexing="ij")
    return torch.stack([xs, ys], -1).float() + 0.5


def generalised_overlap(first: Tensor, second: Tensor) -> Tensor:
    """GIoU, -1 to 1, of each pair of boxes. Both are (..., 4): centre, then size."""
    boxes = torch.stack([first, second])
    starts, ends = boxes[..., :2] - boxes[..., 2:] / 2, boxes[..., :2] + boxes[..., 2:] / 2
    shared = (ends.amin(0) - starts.amax(0)).clamp(0).prod(-1)
    union = boxes[..., 2:].prod(-1).sum(0) - shared
    hull = (ends.amax(0) - starts.amin(0)).prod(-1)
    return shared / union - (hull - union) / hull
