"""The default detector: any backbone, under one anchor-free head at a stride of 8 px."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from engines.models.detector.layers import cell_centres, convolution, doubled, generalised_overlap

STRIDE_PX = 8
TYPICAL_REACH_PX = 24
# The bell of cells that answer for a flaw, as a share of its box's sides; and its least width, in cells.
BELL_SHARE = 0.15
NARROWEST_BELL_CELLS = 0.5
BOX_LOSS_WEIGHT = 2.0


class DenseDetector(nn.Module):
    """`backbone` gives features at strides of 8, 16 and 32 px, with these `channels`."""

    def __init__(self, backbone: nn.Module, channels: Sequence[int], class_count: int, width: int) -> None:
        super().__init__()
        self.backbone = backbone
        self.head = Head(channels, class_count, width)
        self.to(memory_format=torch.channels_last)

    def cells(self, pictures: Tensor) -> tuple[Tensor, Tensor]:
        """Boxes (batch, rows, columns, 4) as centre and size in px, and logits (..., classes)."""
        reaches, logits = (
            output.float().permute(0, 2, 3, 1) for output in self.head(self.backbone(pictures))
        )
        reaches_px = reaches.clamp(max=4).exp() * TYPICAL_REACH_PX
        before, after = reaches_px[..., :2], reaches_px[..., 2:]
        centres = cell_centres(logits.permute(0, 3, 1, 2)) * STRIDE_PX + (after - before) / 2
        return torch.cat([centres, before + after], -1), logits

    def forward(self, pictures: Tensor) -> Tensor:
        """(batch, 4 + classes, cells), as YOLOv8 lays it out."""
        boxes, logits = self.cells(pictures)
        return torch.cat([boxes, logits.sigmoid()], -1).flatten(1, 2).transpose(1, 2)

    def loss(self, pictures: Tensor, flaws: Tensor) -> Tensor:
        """`flaws` is (n, 6): the picture's index, the class, and the box's centre and size in pixels."""
        boxes, logits = self.cells(pictures)
        bells = _bells(flaws, cell_centres(logits.permute(0, 3, 1, 2)) * STRIDE_PX)
        owner, row, column = bells.nonzero(as_tuple=True)
        bell = bells[owner, row, column]
        # Each flaw counts the same, however many cells it covers.
        share = bell / bells.sum((1, 2))[owner]
        cells = (flaws[owner, 0].long(), row, column)
        overlap = generalised_overlap(boxes[cells], flaws[owner, 2:])

        # A cell's score learns how well its box fits, so that the best box wins.
        targets, weights = torch.zeros_like(logits), torch.ones_like(logits)
        targets[(*cells, flaws[owner, 1].long())] = bell.sqrt() * (0.3 + 0.7 * overlap.detach().clamp(0))
        weights[cells] = (share / bell * 16).clamp(max=8)[:, None]
        errors = functional.binary_cross_entropy_with_logits(logits, targets, reduction="none")
        class_loss = (weights * errors * (logits.sigmoid() - targets) ** 2).sum() / 8
        return (class_loss + BOX_LOSS_WEIGHT * (share * (1 - overlap)).sum()) / max(len(flaws), len(pictures))


class Head(nn.Module):
    def __init__(self, channels: Sequence[int], class_count: int, width: int) -> None:
        super().__init__()
        self.narrow = nn.ModuleList(convolution(inputs, width, kernel=1) for inputs in channels)
        self.blend = nn.ModuleList(convolution(width, width) for _ in channels)
        self.reaches = nn.Conv2d(width, 4, 3, padding=1)
        self.logits = nn.Conv2d(width, class_count, 3, padding=1)
        assert self.logits.bias is not None
        nn.init.constant_(self.logits.bias, -4.0)

    def forward(self, levels: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
        """For each cell: its log distances to a box's left, top, right and bottom; and class logits."""
        features = self.blend[-1](self.narrow[-1](levels[-1]))
        for level in reversed(range(len(levels) - 1)):
            features = self.blend[level](self.narrow[level](levels[level]) + doubled(features))
        return self.reaches(features), self.logits(features)


def _bells(flaws: Tensor, centres_px: Tensor) -> Tensor:
    """(flaws, rows, columns): 1 at the cell nearest each flaw's centre, falling to 0 well inside its box."""
    sigmas_px = (flaws[:, None, None, 4:] * BELL_SHARE).clamp(min=NARROWEST_BELL_CELLS * STRIDE_PX)
    bells = torch.exp(-0.5 * ((centres_px - flaws[:, None, None, 2:4]) / sigmas_px).square().sum(-1))
    bells = bells / bells.amax((1, 2), keepdim=True)
    return bells * (bells > 0.1)
