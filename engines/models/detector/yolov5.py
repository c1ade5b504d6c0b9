"""The paper's stage 2, YOLOv5n (CSPDarknet, SPPF, PANet, three anchored heads), and its loss."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from engines.models.detector.layers import cell_centres, convolution, doubled, generalised_overlap
from engines.models.training import export_onnx

STRIDES_PX = (8, 16, 32)
# Widths and heights, three for each stride.
ANCHORS_PX = torch.tensor(
    [[[10, 13], [16, 30], [33, 23]], [[30, 61], [62, 45], [59, 119]], [[116, 90], [156, 198], [373, 326]]]
).float()
# An anchor answers for boxes within this factor of its own size.
ANCHOR_REACH = 4.0
OBJECTNESS_WEIGHTS = (4.0, 1.0, 0.4)


def _silu(inputs: int, outputs: int, kernel: int = 1, stride: int = 1) -> nn.Module:
    return convolution(inputs, outputs, kernel, stride, activation=nn.SiLU)


class CrossStage(nn.Module):
    """Half of the channels pass through bottlenecks and half go round them."""

    def __init__(self, inputs: int, outputs: int, depth: int = 1, residual: bool = True) -> None:
        super().__init__()
        half = outputs // 2
        self.residual = residual
        self.through, self.around, self.join = (
            _silu(inputs, half),
            _silu(inputs, half),
            _silu(outputs, outputs),
        )
        self.bottlenecks = nn.ModuleList(
            nn.Sequential(_silu(half, half), _silu(half, half, 3)) for _ in range(depth)
        )

    def forward(self, *parts: Tensor) -> Tensor:
        features = torch.cat(parts, 1) if len(parts) > 1 else parts[0]
        through = self.through(features)
        for bottleneck in self.bottlenecks:
            through = through + bottleneck(through) if self.residual else bottleneck(through)
        joined: Tensor = self.join(torch.cat([through, self.around(features)], 1))
        return joined


class PoolingPyramid(nn.Module):
    """SPPF: the features beside their maxima over 5, 9 and 13 cells."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.narrow, self.join = _silu(channels, channels // 2), _silu(channels * 2, channels)

    def forward(self, features: Tensor) -> Tensor:
        pyramid = [self.narrow(features)]
        for _ in range(3):
            pyramid.append(functional.max_pool2d(pyramid[-1], 5, stride=1, padding=2))
        joined: Tensor = self.join(torch.cat(pyramid, 1))
        return joined


class YoloV5n(nn.Module):
    def __init__(self, class_count: int) -> None:
        super().__init__()
        self.to_8 = nn.Sequential(
            _silu(3, 16, 6, 2),
            _silu(16, 32, 3, 2),
            CrossStage(32, 32),
            _silu(32, 64, 3, 2),
            CrossStage(64, 64, 2),
        )
        self.to_16 = nn.Sequential(_silu(64, 128, 3, 2), CrossStage(128, 128, 3))
        self.to_32 = nn.Sequential(_silu(128, 256, 3, 2), CrossStage(256, 256), PoolingPyramid(256))
        self.narrow_32, self.narrow_16 = _silu(256, 128), _silu(128, 64)
        self.up_16, self.up_8 = CrossStage(256, 128, residual=False), CrossStage(128, 64, residual=False)
        self.shrink_8, self.shrink_16 = _silu(64, 64, 3, 2), _silu(128, 128, 3, 2)
        self.down_16, self.down_32 = (
            CrossStage(128, 128, residual=False),
            CrossStage(256, 256, residual=False),
        )
        heads = [nn.Conv2d(channels, 3 * (5 + class_count), 1) for channels in (64, 128, 256)]
        for head, stride_px in zip(heads, STRIDES_PX, strict=True):
            assert head.bias is not None
            # Start by expecting a few objects in a picture, not one in every other cell.
            head.bias.data.view(3, -1)[:, 4] = math.log(8 / (640 / stride_px) ** 2)
        self.heads = nn.ModuleList(heads)
        self.values_per_box = 5 + class_count

    def levels(self, pictures: Tensor) -> list[Tensor]:
        """For each stride, (batch, anchor, rows, columns, 5 + classes): centre and size, then logits."""
        at_8 = self.to_8(pictures)
        at_16 = self.to_16(at_8)
        top_32 = self.narrow_32(self.to_32(at_16))
        top_16 = self.narrow_16(self.up_16(doubled(top_32), at_16))
        out_8 = self.up_8(doubled(top_16), at_8)
        out_16 = self.down_16(self.shrink_8(out_8), top_16)
        out_32 = self.down_32(self.shrink_16(out_16), top_32)
        levels = []
        for level, features in enumerate((out_8, out_16, out_32)):
            raw = self.heads[level](features).float()
            raw = raw.reshape(-1, 3, self.values_per_box, raw.shape[2], raw.shape[3]).permute(0, 1, 3, 4, 2)
            centres = (cell_centres(features) + 2 * raw[..., :2].sigmoid() - 1) * STRIDES_PX[level]
            sizes = (2 * raw[..., 2:4].sigmoid()) ** 2 * ANCHORS_PX[level].view(3, 1, 1, 2)
            levels.append(torch.cat([centres, sizes, raw[..., 4:]], -1))
        return levels

    def forward(self, pictures: Tensor) -> Tensor:
        """(batch, boxes, 5 + classes), from RGB pictures of 0 to 1."""
        table = torch.cat([level.flatten(1, 3) for level in self.levels(pictures)], 1)
        return torch.cat([table[..., :4], table[..., 4:].sigmoid()], -1)

    def loss(self, pictures: Tensor, flaws: Tensor) -> Tensor:
        """`flaws` is (n, 6): the picture's index, the class, and the box's centre and size in pixels."""
        total = torch.zeros(())
        for level, predicted in enumerate(self.levels(pictures)):
            objectness = torch.zeros(predicted.shape[:4])
            owner, anchor, row, column = _assign(flaws, level, predicted[0, 0].permute(2, 0, 1)[None])
            if len(owner):
                cells = (flaws[owner, 0].long(), anchor, row, column)
                overlap = generalised_overlap(predicted[cells][:, :4], flaws[owner, 2:])
                objectness[cells] = overlap.detach().clamp(0)
                classes = functional.one_hot(flaws[owner, 1].long(), self.values_per_box - 5).float()
                class_loss = functional.binary_cross_entropy_with_logits(predicted[cells][:, 5:], classes)
                total = total + 0.05 * (1 - overlap).mean() + 0.025 * class_loss
            objectness_loss = functional.binary_cross_entropy_with_logits(predicted[..., 4], objectness)
            total = total + 0.25 * OBJECTNESS_WEIGHTS[level] * objectness_loss
        return total * len(pictures)


def _assign(flaws: Tensor, level: int, features: Tensor) -> tuple[Tensor, ...]:
    """Flaw, anchor, row and column: anchors of a like size, at the centre's cell and its two nearest."""
    ratios = flaws[:, None, 4:] / ANCHORS_PX[level]
    fits = torch.maximum(ratios, 1 / ratios).amax(-1) < ANCHOR_REACH
    away = (flaws[:, None, None, 2:4] / STRIDES_PX[level] - cell_centres(features)).abs()
    near = (away.amax(-1) < 1) & (away.amin(-1) <= 0.5)
    return (fits[:, :, None, None] & near[:, None]).nonzero(as_tuple=True)


def untrained_graph(class_count: int = 4) -> bytes:
    """The peer for benchmarks. It takes (batch, 3, rows, columns), with sides that are multiples of 32."""
    torch.manual_seed(0)
    return export_onnx(YoloV5n(class_count), torch.zeros(1, 3, 64, 64))
