"""Classes by likeness to the training pictures, in the mean features of a frozen network.

It is kernel ridge regression, so it takes seconds, and tells exactly how it does on a picture left out.
"""

import logging
import math
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from engines.arrays import Array
from engines.models.classifier.networks import grad_cam, normalised
from engines.models.classifier.pictures import Pictures
from engines.models.training import Budget, pretrained
from protocol.progress import with_progress

PRETRAINED, STAGES = "efficientnet_b0.ra_in1k", 4
# The graph carries the features of each picture that it remembers.
MOST_REMEMBERED = 1_500
BATCH_SIZE = 4
# Likeness falls to 1/e at this share of the mean squared distance between pictures.
REACH = 0.5
RIDGE = 0.005
# A feature counts for no more than this many of its standard deviations.
FURTHEST = 2.0
# The factors that are tried, from votes to logits.
TRUSTS = (0.0, 1.0, 1.5, 2.0, 3.0, 4.0, 6.0, 8.0, 11.0)

log = logging.getLogger(__name__)


class Texture(nn.Module):
    """The first stages of a pretrained EfficientNet, frozen."""

    def __init__(self) -> None:
        super().__init__()
        network = pretrained(PRETRAINED)
        blocks = [block for stage in network.blocks[:STAGES] for block in stage]
        self.layers = nn.Sequential(network.conv_stem, network.bn1, *blocks)
        # What follows each block's depthwise convolution is its widest view of the picture.
        self.taps: list[Any] = [block.bn2 if hasattr(block, "conv_pwl") else block.bn1 for block in blocks]
        self.eval().requires_grad_(False).to(memory_format=torch.channels_last)

    def forward(self, pictures: Tensor) -> tuple[Tensor, Tensor]:
        """The mean of every tapped channel, and the maps of the last tap."""
        maps: list[Tensor] = []
        hooks = [tap.register_forward_hook(lambda _, __, output: maps.append(output)) for tap in self.taps]
        self.layers(normalised(pictures).contiguous(memory_format=torch.channels_last))
        for hook in hooks:
            hook.remove()
        return torch.cat([functional.adaptive_avg_pool2d(each, 1).flatten(1) for each in maps], 1), maps[-1]


class Likeness(nn.Module):
    def __init__(self, texture: Texture, pictures: Pictures, budget: Budget) -> None:
        """It remembers as many of the pictures as the budget's minutes allow."""
        super().__init__()
        self.texture = texture
        batches = _classes_in_turn(pictures.labels)
        ticks = replace(budget, steps=budget.steps and len(batches)).progress()
        seen = [
            (batch, self.texture(pictures.batch(batch)[0])[0])
            for batch, _ in zip(
                with_progress(batches, "Remembering batches", len(batches)), ticks, strict=False
            )
        ]
        indexes, means = np.concatenate([batch for batch, _ in seen]), torch.cat([each for _, each in seen])

        self.mean, self.spread = means.mean(0), FURTHEST * (means.std(0) + 0.01 * means.std())
        squashed = self._squashed(means)
        # Distances of about 1 are safe in half precision.
        self.scale = (REACH * 2 * squashed.var(0).sum().item() + 1e-3) ** -0.5
        self.remembered = squashed * self.scale

        labels, classes = torch.from_numpy(pictures.labels[indexes]), len(pictures.spec.classes)
        targets = functional.one_hot(labels, classes).double() - 1 / classes
        votes, left_out = _ridge(self._likeness(self.remembered).double(), targets, pictures.groups[indexes])
        weights = pictures.picked(indexes).class_weights()
        trust = min(
            TRUSTS, key=lambda each: functional.cross_entropy(each * left_out, labels, weights).item()
        )
        is_right = left_out.argmax(1) == labels
        # 0 for a guess, and 1 if never wrong. Poor votes would only blur the answer that they are added to.
        self.skill = max(0.0, ((is_right * weights[labels]).mean().item() - 1 / classes) / (1 - 1 / classes))
        trust *= self.skill
        self.votes = trust * votes
        # The logits that each training picture would get if its group were not remembered.
        self.left_out = torch.zeros(len(pictures), classes).index_copy(
            0, torch.from_numpy(indexes), trust * left_out
        )
        right = int(is_right.sum())
        log.info(
            "By likeness to the others alone, %d of %d pictures get the right class.", right, len(labels)
        )

    def forward(self, pictures: Tensor) -> tuple[Tensor, Tensor]:
        """Logits, and each class's Grad-CAM on the last maps."""
        means, maps = self.texture(pictures)
        squashed = self._squashed(means)
        features = squashed * self.scale
        votes = self._likeness(features)[:, None] * self.votes.T
        logits = votes.sum(2)
        last = slice(-int(maps.shape[1]), None)
        by_feature = 2 * (votes @ self.remembered[:, last] - logits[..., None] * features[:, None, last])
        gradients = by_feature * (self.scale * (1 - squashed**2) / self.spread)[:, None, last]
        return logits, grad_cam(gradients, maps)

    def _squashed(self, means: Tensor) -> Tensor:
        return ((means - self.mean) / self.spread).tanh()

    def _likeness(self, features: Tensor) -> Tensor:
        lengths = (features**2).sum(1, keepdim=True) + (self.remembered**2).sum(1)
        return torch.exp(2 * features @ self.remembered.T - lengths)


def _classes_in_turn(labels: Array) -> list[Array]:
    """Batches of indexes, in an order that can be cut short anywhere without losing a class."""
    ranks = np.empty(len(labels), int)
    for label in np.unique(labels):
        ranks[labels == label] = np.random.default_rng(0).permutation(np.count_nonzero(labels == label))
    order = np.argsort(ranks, kind="stable")[:MOST_REMEMBERED]
    return np.array_split(order, math.ceil(len(order) / BATCH_SIZE))


def _ridge(likeness: Tensor, targets: Tensor, groups: Array) -> tuple[Tensor, Tensor]:
    """Each picture's votes, and the answer that it would get from the other groups' pictures alone."""
    inverse = torch.linalg.inv(likeness + RIDGE * torch.eye(len(likeness)))
    votes, left_out = inverse @ targets, targets.clone()
    for group in np.unique(groups):
        members = torch.from_numpy(np.flatnonzero(groups == group))
        left_out[members] -= torch.linalg.solve(inverse[members][:, members], votes[members])
    return votes.float(), left_out.float()
