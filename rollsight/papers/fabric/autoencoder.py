"""Stage 1 just as the paper has it: the whole frame in RGB, shrunk to 120 px, scored by its mean error."""

import logging
from dataclasses import dataclass

import cv2
import numpy as np
import torch
from torch import Tensor, nn

from engines.arrays import Array, Image
from engines.models.autoencoder.network import Autoencoder, Distillation, edge_weights
from engines.models.autoencoder.patches import PATCH_PX
from engines.models.autoencoder.teacher import Teacher
from engines.models.autoencoder.train import BATCH_SIZE, CONTRAST_JITTER
from engines.models.training import export_onnx
from engines.runtimes.onnx_runtime import Session

# The paper's sections 4.2.6, 5.1 and 5.2.
LEARNING_RATE = 1e-3
HELD_OUT_SHARE = 0.1
REFERENCE_QUANTILE = 0.99
LUMINANCE = torch.tensor([0.299, 0.587, 0.114])[:, None, None]

log = logging.getLogger(__name__)


def shrunk(image: Image) -> Array:
    """(3, 120, 120) float32 RGB, 0 to 1."""
    small = cv2.resize(image, (PATCH_PX, PATCH_PX))
    rgb = cv2.cvtColor(small, cv2.COLOR_GRAY2RGB if small.ndim == 2 else cv2.COLOR_BGR2RGB)
    return np.ascontiguousarray(rgb.transpose(2, 0, 1) / np.float32(255))


@dataclass(frozen=True)
class Screen:
    session: Session
    weights: int
    # What 1% of the clean images that were kept back exceed.
    reference_threshold: float

    def score(self, image: Image) -> float:
        return float(self.session(shrunk(image)[None])[0][0])


class _FrameError(Autoencoder):
    def forward(self, pictures: Tensor) -> Tensor:
        return self.errors(pictures)[0].mean((1, 2, 3))


def train_screen(clean: Array, teacher: Teacher | None, epochs: int, seed: int) -> Screen:
    """From `shrunk` pictures. With a teacher it is the paper's modified autoencoder, else its base one."""
    torch.manual_seed(seed)
    pictures = torch.from_numpy(clean)[torch.randperm(len(clean))]
    held_out, training = pictures.tensor_split([max(1, round(len(pictures) * HELD_OUT_SHARE))])
    network = _FrameError(spread=1.0, attention=teacher is not None, channels=3)
    distillation = Distillation(_taught(teacher, held_out[:1]).shape[1] if teacher else 1)
    optimiser = torch.optim.Adam(nn.ModuleList([network, distillation]).parameters(), LEARNING_RATE)
    plateau = torch.optim.lr_scheduler.ReduceLROnPlateau(optimiser, factor=0.5, patience=5)

    def loss(batch: Tensor) -> Tensor:
        errors, latent = network.errors(batch)
        if teacher is None:
            return errors.mean()
        weighted = errors * edge_weights((batch * LUMINANCE).sum(1, keepdim=True))
        return weighted.mean() + distillation.loss(latent, _taught(teacher, batch))

    for epoch in range(1, epochs + 1):
        network.train()
        for indexes in torch.split(torch.randperm(len(training)), BATCH_SIZE):
            optimiser.zero_grad()
            torch.autograd.backward(loss(_jittered(training[indexes])))
            optimiser.step()
        with torch.no_grad():
            scores = network.eval()(held_out)
        plateau.step(float(scores.mean()))
        log.info("Epoch %d of %d: error %.5f on the images kept back.", epoch, epochs, scores.mean())
    return Screen(
        Session(export_onnx(network, held_out[:1], free_size=False)),
        sum(weights.numel() for weights in network.parameters()),
        float(scores.quantile(REFERENCE_QUANTILE)),
    )


def _jittered(batch: Tensor) -> Tensor:
    for axis in (2, 3):
        batch = torch.where(torch.rand(len(batch), 1, 1, 1) < 0.5, batch.flip(axis), batch)
    brightness, contrast = 1 + CONTRAST_JITTER * (2 * torch.rand(2, len(batch), 1, 1, 1) - 1)
    mean = batch.mean((1, 2, 3), keepdim=True)
    return torch.clamp(brightness * (mean + contrast * (batch - mean)), 0, 1)


def _taught(teacher: Teacher, batch: Tensor) -> Tensor:
    images = (255 * batch).round().byte().flip(1).permute(0, 2, 3, 1).contiguous().numpy()
    return torch.from_numpy(np.stack([teacher.features(image) for image in images]))
