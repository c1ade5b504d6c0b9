"""The leather paper's Attention U-Net, in its last version: RGB after CLAHE, with an auxiliary output."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from engines.models.detector.layers import convolution
from engines.models.segmenter.network import dice_loss, one_hot

WIDTHS = (32, 64, 128, 256, 512)
DROPOUTS = (0.05, 0.1, 0.15, 0.2, 0.3)
SQUEEZE_RATIO = 8
# The decoder's level that the auxiliary output reads: a quarter of the picture's size.
AUXILIARY_LEVEL = 2
FOCAL_GAMMA = 2
FOCAL_WEIGHT, DICE_WEIGHT, AUXILIARY_WEIGHT = 0.6, 0.4, 0.4


class Block(nn.Module):
    """Two convolutions, squeeze-and-excitation, and spatial dropout."""

    def __init__(self, inputs: int, outputs: int, dropout: float) -> None:
        super().__init__()
        self.convolutions = nn.Sequential(convolution(inputs, outputs), convolution(outputs, outputs))
        squeezed = outputs // SQUEEZE_RATIO
        self.excitation = nn.Sequential(
            nn.AdaptiveAvgPool2d(1),
            nn.Conv2d(outputs, squeezed, 1),
            nn.ReLU(),
            nn.Conv2d(squeezed, outputs, 1),
            nn.Sigmoid(),
        )
        self.dropout = nn.Dropout2d(dropout)

    def forward(self, features: Tensor) -> Tensor:
        features = self.convolutions(features)
        dropped: Tensor = self.dropout(features * self.excitation(features))
        return dropped


class AttentionGate(nn.Module):
    """The decoder's features decide which of the encoder's get through."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.skip, self.guide = nn.Conv2d(width, width // 2, 1), nn.Conv2d(width, width // 2, 1)
        self.share = nn.Sequential(nn.ReLU(), nn.Conv2d(width // 2, 1, 1), nn.Sigmoid())

    def forward(self, skip: Tensor, guide: Tensor) -> Tensor:
        gated: Tensor = skip * self.share(self.skip(skip) + self.guide(guide))
        return gated


class AttentionUNet(nn.Module):
    def __init__(self, class_count: int) -> None:
        super().__init__()
        self.down = nn.ModuleList(map(Block, (3, *WIDTHS), WIDTHS, DROPOUTS))
        self.doublings = nn.ModuleList(nn.ConvTranspose2d(2 * width, width, 2, 2) for width in WIDTHS[:-1])
        self.gates = nn.ModuleList(map(AttentionGate, WIDTHS[:-1]))
        self.up = nn.ModuleList(map(Block, WIDTHS[1:], WIDTHS, DROPOUTS))
        self.main = nn.Conv2d(WIDTHS[0], 1 + class_count, 1)
        self.auxiliary = nn.Conv2d(WIDTHS[AUXILIARY_LEVEL], 1 + class_count, 1)
        self.to(memory_format=torch.channels_last)

    def _decoded(self, pictures: Tensor) -> list[Tensor]:
        """The decoder's features, finest first."""
        levels = [self.down[0](pictures)]
        for block in self.down[1:]:
            levels.append(block(functional.max_pool2d(levels[-1], 2)))
        for level in reversed(range(len(self.up))):
            guide = self.doublings[level](levels[level + 1])
            levels[level] = self.up[level](torch.cat([self.gates[level](levels[level], guide), guide], 1))
        return levels

    def forward(self, pictures: Tensor) -> Tensor:
        """Probabilities (batch, 1 + classes, rows, columns)."""
        logits: Tensor = self.main(self._decoded(pictures)[0])
        return logits.softmax(1)

    def loss(self, pictures: Tensor, masks: Tensor) -> Tensor:
        levels = self._decoded(pictures)
        truth = one_hot(masks, self.main.out_channels)
        coarse_truth = functional.avg_pool2d(truth, 2**AUXILIARY_LEVEL)
        auxiliary = _focal_and_dice(self.auxiliary(levels[AUXILIARY_LEVEL]), coarse_truth)
        return _focal_and_dice(self.main(levels[0]), truth) + AUXILIARY_WEIGHT * auxiliary


def _focal_and_dice(logits: Tensor, truth: Tensor) -> Tensor:
    logs = logits.float().contiguous().log_softmax(1)
    focal = -(truth * (1 - logs.exp()) ** FOCAL_GAMMA * logs).sum(1).mean()
    return FOCAL_WEIGHT * focal + DICE_WEIGHT * dice_loss(logs.exp(), truth)
