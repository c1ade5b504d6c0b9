"""The classifiers for the line: a light trunk, a map of evidence for each class, and pooling."""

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


def normalised(pictures: Tensor) -> Tensor:
    mean, spread = (torch.tensor(each).view(1, 3, 1, 1) for each in (IMAGENET_MEAN, IMAGENET_SPREAD))
    return (pictures - mean) / spread


class PooledClassifier(nn.Module):
    """A class's logit is the mean of one map, for its look all over, plus the soft maximum of another.

    The second finds a small flaw. The good class has none, since no one place shows that a piece is good.
    """

    def __init__(self, trunk: nn.Module, channels: int, is_flaw: Sequence[bool]) -> None:
        super().__init__()
        self.trunk = trunk
        self.head = nn.Conv2d(channels, 2 * len(is_flaw), 1, bias=False)
        self.is_flaw = torch.tensor(is_flaw).float().view(1, -1, 1, 1)
        nn.init.zeros_(self.head.weight)

    def forward(self, pictures: Tensor) -> tuple[Tensor, Tensor]:
        """Logits, and each class's Grad-CAM: the two maps' sum, as either pooling's gradients add up to 1."""
        features = self.trunk(normalised(pictures).contiguous(memory_format=torch.channels_last))
        all_over, local = self.head(functional.dropout(features, DROPOUT, self.training)).chunk(2, 1)
        local = local * self.is_flaw
        # Without its peak taken off, the exponential would overflow in half precision.
        peak = local.amax((2, 3), keepdim=True).detach()
        soft_peak = (local - peak).exp().mean((2, 3)).log() + peak.flatten(1)
        return all_over.mean((2, 3)) + soft_peak, all_over + local


class Together(nn.ModuleList):
    """Classifiers whose logits add up, and so their Grad-CAMs too. Their maps are of one size."""

    def forward(self, pictures: Tensor) -> tuple[Tensor, Tensor]:
        logits, maps = zip(*(member(pictures) for member in self), strict=True)
        return reduce(torch.add, logits), reduce(torch.add, maps)


def small(is_flaw: Sequence[bool]) -> PooledClassifier:
    """A pretrained MobileNetV3, as far as its maps are a sixteenth of the picture's size."""
    network = pretrained(PRETRAINED)
    # The first layers see only edges and grain, and cost the most to train.
    first = nn.Sequential(network.conv_stem, network.bn1, network.blocks[0]).requires_grad_(False)
    return PooledClassifier(nn.Sequential(first, *network.blocks[1:STAGES]), CHANNELS, is_flaw)


def tiny(is_flaw: Sequence[bool]) -> PooledClassifier:
    """From scratch, so it needs no download and carries no data set's terms."""
    halvings = [convolution(*channels, stride=2) for channels in pairwise(TINY_CHANNELS[:-1])]
    trunk = nn.Sequential(*halvings, convolution(*TINY_CHANNELS[-2:]))
    return PooledClassifier(trunk, TINY_CHANNELS[-1], is_flaw)
