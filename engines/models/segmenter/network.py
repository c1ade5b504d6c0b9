"""The default segmenter: any backbone, under a thin decoder that answers for each 2 x 2 pixels."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from engines.models.detector.layers import convolution, doubled

# Sound leather starts this much likelier than any flaw, as a logit.
SOUND_PRIOR = 4.0
DICE_WEIGHT = 1.0


class SmallSegmenter(nn.Module):
    """`backbone` gives features at strides of 4, 8, 16 and 32 px. The decoder has `widths` there."""

    def __init__(
        self, backbone: nn.Module, channels: Sequence[int], widths: Sequence[int], class_count: int
    ) -> None:
        super().__init__()
        self.backbone, self.decoder = backbone, Decoder(channels, widths, class_count)
        self.to(memory_format=torch.channels_last)

    def forward(self, pictures: Tensor) -> Tensor:
        """Probabilities (batch, 1 + classes, rows / 2, columns / 2)."""
        logits: Tensor = self.decoder(self.backbone(pictures))
        return logits.softmax(1)

    def loss(self, pictures: Tensor, masks: Tensor) -> Tensor:
        logits = self.decoder(self.backbone(pictures)).float().contiguous()
        truth = functional.avg_pool2d(one_hot(masks, logits.shape[1]), 2)
        return functional.cross_entropy(logits, truth) + DICE_WEIGHT * dice_loss(logits.softmax(1), truth)


class Decoder(nn.Module):
    def __init__(self, channels: Sequence[int], widths: Sequence[int], class_count: int) -> None:
        super().__init__()
        self.across = nn.ModuleList(
            convolution(*pair, kernel=1) for pair in zip(channels, widths, strict=True)
        )
        finer_widths = (widths[0], *widths[:-1])
        self.blend = nn.ModuleList(convolution(*pair) for pair in zip(widths, finer_widths, strict=True))
        self.logits = nn.Conv2d(widths[0], 4 * (1 + class_count), 1)
        assert self.logits.bias is not None
        nn.init.constant_(self.logits.bias[:4], SOUND_PRIOR)

    def forward(self, levels: Sequence[Tensor]) -> Tensor:
        features = self.blend[-1](self.across[-1](levels[-1]))
        for level in reversed(range(len(levels) - 1)):
            features = self.blend[level](self.across[level](levels[level]) + doubled(features))
        return functional.pixel_shuffle(self.logits(features), 2)


class TinyBackbone(nn.Module):
    """For training from scratch."""

    CHANNELS = (24, 40, 64, 64)

    def __init__(self) -> None:
        super().__init__()
        self.stem = convolution(3, 12, stride=2)
        self.stages = nn.ModuleList(
            nn.Sequential(convolution(inputs, outputs, stride=2), convolution(outputs, outputs))
            for inputs, outputs in zip((12, *self.CHANNELS), self.CHANNELS, strict=False)
        )

    def forward(self, pictures: Tensor) -> list[Tensor]:
        levels = [self.stem(pictures)]
        for stage in self.stages:
            levels.append(stage(levels[-1]))
        return levels[1:]


def one_hot(masks: Tensor, count: int) -> Tensor:
    """(batch, count, rows, columns) from class indexes (batch, rows, columns)."""
    return (masks[:, None] == torch.arange(count, dtype=masks.dtype)[:, None, None]).float()


def dice_loss(chances: Tensor, truth: Tensor) -> Tensor:
    """Over the flaws that the batch holds. Sound leather is left out, since it would swamp them."""
    shared, claimed, present = (each[:, 1:].sum((0, 2, 3)) for each in (chances * truth, chances, truth))
    losses = 1 - 2 * shared / (claimed + present + 1)
    return (losses * (present > 0)).sum() / (present > 0).sum().clamp(min=1)
