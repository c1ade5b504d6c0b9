"""The classifiers for the line: a light trunk, a map of evidence for each class, and pooling."""

import math
from collections.abc import Sequence
from functools import reduce
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from engines.models.detector.layers import convolution
from engines.models.training import pretrained

PRETRAINED, STAGES, CHANNELS = "mobilenetv3_large_100.ra_in1k", 5, 112
IMAGENET_MEAN, IMAGENET_SPREAD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
TINY_CHANNELS = (3, 16, 32, 48, 64, 64)
DROPOUT = 0.1
# The axes that each mirror image is flipped along.
MIRRORS = ((2,), (3,))


def normalised(pictures: Tensor) -> Tensor:
    mean, spread = (torch.tensor(each).view(1, 3, 1, 1) for each in (IMAGENET_MEAN, IMAGENET_SPREAD))
    return (pictures - mean) / spread


def grad_cam(gradients: Tensor, maps: Tensor) -> Tensor:
    """(n, classes, h, w), from each logit's gradients by the means of (n, channels, h, w) maps."""
    return (gradients @ maps.flatten(2)).reshape(*gradients.shape[:2], *maps.shape[2:])


class PooledClassifier(nn.Module):
    """A flaw's logit is the soft maximum of its map, so a small flaw counts as much as a large one.

    The good class's is 0, since no one place shows that a piece is good.
    """

    def __init__(self, trunk: nn.Module, channels: int, is_flaw: Sequence[bool]) -> None:
        super().__init__()
        self.trunk = trunk
        self.head = nn.Conv2d(channels, len(is_flaw), 1)
        self.is_flaw = torch.tensor(is_flaw).float().view(1, -1, 1, 1)
        nn.init.zeros_(self.head.weight)
        assert self.head.bias is not None
        # All flaws together start as likely as none.
        nn.init.constant_(self.head.bias, -math.log(sum(is_flaw)))

    def forward(self, pictures: Tensor) -> tuple[Tensor, Tensor]:
        """Logits, and each class's Grad-CAM: its map with no bias, as the pooling's gradients sum to 1."""
        features = self.trunk(normalised(pictures).contiguous(memory_format=torch.channels_last))
        maps = self.is_flaw * functional.conv2d(
            functional.dropout(features, DROPOUT, self.training), self.head.weight
        )
        # Without its peak taken off, the exponential would overflow in half precision.
        peak = maps.amax((2, 3), keepdim=True).detach()
        soft_peak = (maps - peak).exp().mean((2, 3)).log() + peak.flatten(1)
        assert self.head.bias is not None
        return soft_peak + self.is_flaw.flatten() * self.head.bias, maps


class Mirrored(nn.Module):
    """A classifier's mean answer on a picture and its mirror images, which is steadier, times a weight."""

    def __init__(self, classifier: nn.Module, weight: float) -> None:
        super().__init__()
        self.classifier, self.share = classifier, weight / (1 + len(MIRRORS))

    def forward(self, pictures: Tensor) -> tuple[Tensor, Tensor]:
        # As one batch: a second call would share weights in a way that TensorRT 8.2 refuses.
        together = torch.cat([pictures, *(pictures.flip(axes) for axes in MIRRORS)])
        logits, maps = (each.split(len(pictures)) for each in self.classifier(together))
        upright = (each.flip(axes) for each, axes in zip(maps[1:], MIRRORS, strict=True))
        return self.share * reduce(torch.add, logits), self.share * reduce(torch.add, upright, maps[0])


class Together(nn.ModuleList):
    """Classifiers whose logits add up, and so their Grad-CAMs too. Their maps are of one size."""

    def forward(self, pictures: Tensor) -> tuple[Tensor, Tensor]:
        logits, maps = zip(*(member(pictures) for member in self), strict=True)
        return reduce(torch.add, logits), reduce(torch.add, maps)


def small(is_flaw: Sequence[bool]) -> PooledClassifier:
    """A pretrained MobileNetV3, as far as its maps are a sixteenth of the picture's size."""
    network = pretrained(PRETRAINED, drop_path_rate=DROPOUT)
    # The first layers see only edges and grain, and cost the most to train.
    first = nn.Sequential(network.conv_stem, network.bn1, network.blocks[0]).requires_grad_(False)
    return PooledClassifier(nn.Sequential(first, *network.blocks[1:STAGES]), CHANNELS, is_flaw)


def tiny(is_flaw: Sequence[bool]) -> PooledClassifier:
    """From scratch, so it needs no download and carries no data set's terms."""
    halvings = [convolution(*channels, stride=2) for channels in pairwise(TINY_CHANNELS[:-1])]
    trunk = nn.Sequential(*halvings, convolution(*TINY_CHANNELS[-2:]))
    return PooledClassifier(trunk, TINY_CHANNELS[-1], is_flaw)
