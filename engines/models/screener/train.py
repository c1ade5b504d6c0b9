"""The screener's network, and its training with torch."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from engines.models.screener.examples import CROP_PX, Swatch, draw_examples
from engines.models.training import Budget, adamw, export_onnx, fast_precision, fit

_BATCH = 12
_WAITING_BATCHES = 50
_PEAK_RATE = 8e-3


def _layer(inputs: int, outputs: int, side: int = 3, stride: int = 1, dilation: int = 1) -> nn.Sequential:
    padding = (dilation * (side - 1) - stride + 2) // 2
    convolution = nn.Conv2d(inputs, outputs, side, stride, padding, dilation, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU())


class Screener(nn.Module):
    """An evened (N, 1, H, W) picture in, one logit for each 8 x 8 pixels out."""

    def __init__(self, stem_px: int = 8, coarse: int = 16) -> None:
        super().__init__()
        self.fine = nn.Sequential(_layer(1, 16, stem_px, 4), _layer(16, 32, stride=2))
        self.coarse = nn.Sequential(
            _layer(32, coarse, stride=2),
            _layer(coarse, coarse, dilation=2),
            _layer(coarse, coarse, dilation=4),
            nn.Conv2d(coarse, 32, 1),
        )
        self.mix = nn.Conv2d(32, 32, 1)
        self.verdict = nn.Conv2d(32, 1, 1)
        # Nearly every cell is clean.
        nn.init.constant_(self.verdict.get_parameter("bias"), -4)

    def forward(self, picture: Tensor) -> Tensor:
        fine = self.fine(picture)
        context = functional.interpolate(self.coarse(fine), scale_factor=2.0)
        logits: Tensor = self.verdict(torch.relu(self.mix(fine) + context))
        return logits


def train_screener(swatches: Sequence[Swatch], budget: Budget, seed: int = 0, **shape: int) -> bytes:
    """Trains a screener from scratch, and returns it as ONNX."""
    torch.manual_seed(seed)
    rng = np.random.default_rng(seed)
    network = Screener(**shape).to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    recent: list[list[Tensor]] = []

    def batch_loss(_: float) -> Tensor:
        # Painting costs more than learning, so each batch is seen again later, turned and mirrored.
        if len(recent) > _WAITING_BATCHES and rng.random() < 0.5:
            pictures, flawed, clean = (part.mT.flip(1) for part in recent.pop(0))
        else:
            recent.append([torch.from_numpy(part) for part in draw_examples(swatches, _BATCH, rng)])
            pictures, flawed, clean = recent[-1]
        with fast_precision():
            logits = network(pictures[:, None])[:, 0]
        losses = functional.softplus(-logits.float()) * flawed + functional.softplus(logits.float()) * clean
        return losses.sum() / _BATCH

    fit(network, adamw({network: _PEAK_RATE}, weight_decay=0.02), batch_loss, budget)
    return export_onnx(network, torch.zeros(1, 1, CROP_PX, CROP_PX))
