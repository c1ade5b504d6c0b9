"""The paper's autoencoder, on grey cloth at full resolution, scored in cells and not by the frame."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from engines.models.detector.layers import convolution, doubled
from engines.vision.tiles import CELL_PX

LATENT_CHANNELS = 48
# The paper's lambda in its equation 1.
EDGE_WEIGHT = 0.5
# Its lambda in its equation 2.
DISTILLATION_WEIGHT = 0.3


class AttentionGate(nn.Module):
    """Scales a decoder block's output by what entered the block (the paper's section 4.2.3)."""

    def __init__(self, signal_channels: int, channels: int) -> None:
        super().__init__()
        inner = signal_channels // 4
        self.from_signal, self.from_features = (
            nn.Conv2d(signal_channels, inner, 1),
            nn.Conv2d(channels, inner, 1),
        )
        self.opening = convolution(inner, 1, kernel=1, activation=nn.Sigmoid)

    def forward(self, signal: Tensor, features: Tensor) -> Tensor:
        opening: Tensor = self.opening(
            (doubled(self.from_signal(signal)) + self.from_features(features)).relu()
        )
        return opening * features


class DecoderBlock(nn.Module):
    def __init__(self, inputs: int, outputs: int, gated: bool) -> None:
        super().__init__()
        self.enlarge = nn.Sequential(
            nn.ConvTranspose2d(inputs, outputs, 3, stride=2, padding=1, output_padding=1, bias=False),
            nn.BatchNorm2d(outputs),
            nn.ReLU(),
        )
        self.gate = AttentionGate(inputs, outputs) if gated else None

    def forward(self, features: Tensor) -> Tensor:
        enlarged: Tensor = self.enlarge(features)
        return self.gate(features, enlarged) if self.gate else enlarged


class Autoencoder(nn.Module):
    """`spread` is the standard deviation of the article's evened pictures."""

    def __init__(self, spread: float, attention: bool, channels: int = 1) -> None:
        super().__init__()
        self.spread = spread
        self.encoder = nn.Sequential(
            convolution(channels, 8, stride=2),
            convolution(8, 16, stride=2),
            convolution(16, 32, stride=2),
            convolution(32, LATENT_CHANNELS),
        )
        self.decoder = nn.Sequential(
            DecoderBlock(LATENT_CHANNELS, 32, attention),
            DecoderBlock(32, 16, attention),
            DecoderBlock(16, 8, gated=False),
            nn.Conv2d(8, channels, 3, padding=1),
        )

    def errors(self, pictures: Tensor) -> tuple[Tensor, Tensor]:
        """Each pixel's squared error, and the latent (batch, 48, rows / 8, columns / 8)."""
        scaled = pictures / self.spread
        latent = self.encoder(scaled)
        difference = self.decoder(latent) - scaled
        return difference * difference, latent

    def forward(self, pictures: Tensor) -> Tensor:
        """(batch, 1, rows / 8, columns / 8): the mean error in the 16 px square around each cell."""
        return functional.avg_pool2d(self.errors(pictures)[0], 2 * CELL_PX, CELL_PX, CELL_PX // 2)


class Distillation(nn.Module):
    """Draws the latent to a projection of a teacher's features (the paper's section 4.2.5)."""

    def __init__(self, teacher_channels: int) -> None:
        super().__init__()
        self.projection = nn.Conv2d(teacher_channels, LATENT_CHANNELS, 1)

    def loss(self, latent: Tensor, taught: Tensor) -> Tensor:
        wanted = self.projection(functional.adaptive_avg_pool2d(taught, (latent.shape[2], latent.shape[3])))
        return DISTILLATION_WEIGHT * functional.mse_loss(latent, wanted)


def edge_weights(pictures: Tensor) -> Tensor:
    """1, and up to EDGE_WEIGHT more where a picture's Sobel gradient is steepest."""
    sobel = torch.outer(torch.tensor([1.0, 2, 1]), torch.tensor([-1.0, 0, 1]))
    slopes = functional.conv2d(
        functional.pad(pictures, [1] * 4, "replicate"), torch.stack([sobel, sobel.T])[:, None]
    )
    steepness = torch.hypot(slopes[:, :1], slopes[:, 1:])
    return 1 + EDGE_WEIGHT * steepness / steepness.amax((2, 3), keepdim=True).clamp(min=1e-6)
