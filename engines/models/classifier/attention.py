"""Kinds of attention that can end a fusion. Each scales an (n, channels, h, w) map by gates from 0 to 1."""

import math
from collections.abc import Callable

import torch
from torch import Tensor, nn

REDUCTION = 16


class SqueezeExcitation(nn.Module):
    """The paper's choice, its equations 11 to 13."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        hidden = channels // REDUCTION
        self.gates = nn.Sequential(nn.Conv2d(channels, hidden, 1), nn.ReLU(), nn.Conv2d(hidden, channels, 1))

    def forward(self, maps: Tensor) -> Tensor:
        return maps * torch.sigmoid(self.gates(maps.mean((2, 3), keepdim=True)))


class EfficientChannel(nn.Module):
    """ECA: a channel's gate depends only on its neighbours."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        reach = int((math.log2(channels) + 1) / 2) // 2
        self.gates = nn.Conv1d(1, 1, 2 * reach + 1, padding=reach, bias=False)

    def forward(self, maps: Tensor) -> Tensor:
        return maps * torch.sigmoid(self.gates(maps.mean((2, 3))[:, None]))[:, 0, :, None, None]


class Coordinate(nn.Module):
    """A gate for each channel and row, times one for each channel and column."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        hidden = channels // REDUCTION
        self.shared = nn.Sequential(nn.Conv1d(channels, hidden, 1), nn.BatchNorm1d(hidden), nn.Hardswish())
        self.rows, self.columns = nn.Conv1d(hidden, channels, 1), nn.Conv1d(hidden, channels, 1)

    def forward(self, maps: Tensor) -> Tensor:
        by_row, by_column = self.shared(torch.cat([maps.mean(3), maps.mean(2)], 2)).split(maps.shape[2:], 2)
        return (
            maps
            * torch.sigmoid(self.rows(by_row))[..., None]
            * torch.sigmoid(self.columns(by_column))[:, :, None]
        )


ATTENTIONS: dict[str, Callable[[int], nn.Module]] = {
    "se": SqueezeExcitation,
    "eca": EfficientChannel,
    "coordinate": Coordinate,
    "none": nn.Identity,
}
