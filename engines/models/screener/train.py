"""The screener's network, and its training with torch."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from engines.data.flaws import Form
from engines.models.screener.backprop import Network
from engines.models.screener.examples import CROP_PX, Swatch, endless_examples
from engines.models.training import Budget, adamw, export_onnx, fast_precision, fit

_BATCH = 12
_RATE_FROM_SCRATCH, _RATE_GOING_ON = 8e-3, 1e-3
_STEM, _FINE, _COARSE = 16, 32, 16


class Screener(nn.Module):
    """An evened (N, 1, H, W) picture in; for each 8 x 8 pixels, one logit for each form of flaw out.

    Export folds the batch norms into the convolutions, so a network that goes on from a graph has none.
    """

    def __init__(self, *, batch_norms: bool) -> None:
        super().__init__()

        def layer(inputs: int, outputs: int, side: int = 3, stride: int = 1, dilation: int = 1) -> nn.Module:
            padding = (dilation * (side - 1) - stride + 2) // 2
            convolution = nn.Conv2d(inputs, outputs, side, stride, padding, dilation, bias=not batch_norms)
            return nn.Sequential(
                convolution, nn.BatchNorm2d(outputs) if batch_norms else nn.Identity(), nn.ReLU()
            )

        # The first kernel is wide enough to cancel a weave, which is what hides a small flaw.
        self.fine = nn.Sequential(layer(1, _STEM, 10, 4), layer(_STEM, _FINE, stride=2))
        self.coarse = nn.Sequential(
            layer(_FINE, _COARSE, stride=2),
            layer(_COARSE, _COARSE, dilation=2),
            layer(_COARSE, _COARSE, dilation=4),
            nn.Conv2d(_COARSE, _FINE, 1),
        )
        self.mix = nn.Conv2d(_FINE, _FINE, 1)
        self.verdict = nn.Conv2d(_FINE, len(Form), 1)
        # Nearly every cell is clean.
        nn.init.constant_(self.verdict.get_parameter("bias"), -5)

    def forward(self, picture: Tensor) -> Tensor:
        fine = self.fine(picture)
        context = functional.interpolate(self.coarse(fine), scale_factor=2.0)
        logits: Tensor = self.verdict(torch.relu(self.mix(fine) + context))
        return logits


def train_screener(
    swatches: Sequence[Swatch], budget: Budget, seed: int, start: bytes | None = None
) -> bytes:
    """Trains from scratch, or goes on from the graph `start`. Returns the result as ONNX."""
    torch.manual_seed(seed)
    network = Screener(batch_norms=start is None)
    if start is not None:
        for parameter, weights in zip(network.parameters(), Network(start).weights_in_order(), strict=True):
            parameter.data.copy_(torch.from_numpy(weights))
    network.to(memory_format=torch.channels_last)
    batches = endless_examples(swatches, _BATCH, np.random.default_rng(seed))

    def batch_loss(_: float) -> Tensor:
        pictures, flawed, clean = (torch.from_numpy(part) for part in next(batches))
        with fast_precision():
            logits = network(pictures[:, None]).float()
        return (functional.softplus(-logits) * flawed + functional.softplus(logits) * clean).sum() / _BATCH

    rate = _RATE_FROM_SCRATCH if start is None else _RATE_GOING_ON
    fit(network, adamw({network: rate}, weight_decay=0.02), batch_loss, budget)
    return export_onnx(network, torch.zeros(1, 1, CROP_PX, CROP_PX))
