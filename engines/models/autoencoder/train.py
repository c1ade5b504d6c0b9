"""Trains the paper's autoencoder on good cloth, with a switch for each of its three changes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from engines.arrays import Image
from engines.bundle import Engine
from engines.models.autoencoder.network import Autoencoder, Distillation, edge_weights
from engines.models.autoencoder.patches import good_patches
from engines.models.autoencoder.teacher import Teacher
from engines.models.training import Budget, adamw, export_onnx, fit

# The paper trains on about 800 pictures, in batches of 32.
PATCH_COUNT = 800
BATCH_SIZE = 32
LEARNING_RATE = 5e-3
# Its jitter of brightness and contrast. On an evened picture only contrast is left to vary.
CONTRAST_JITTER = 0.1
MID_GREY = 128


@dataclass(frozen=True)
class Switches:
    attention: bool = True
    edge_loss: bool = True
    distil: bool = True


def train_autoencoder(
    frames: Sequence[tuple[str, Image]], teaching: Engine, switches: Switches, budget: Budget, seed: int = 0
) -> tuple[bytes, int]:
    """A stage-1 graph, and the steps that it had. `teaching` has the detector to distil from."""
    torch.manual_seed(seed)
    rng = np.random.default_rng(seed)
    patches, grain = good_patches(frames, PATCH_COUNT, rng)
    network = Autoencoder(max(float(patches.std()), 1e-3), switches.attention)
    network.to(memory_format=torch.channels_last)
    parts = nn.ModuleList([network])

    if switches.distil:
        teacher, lessons = Teacher(teaching), dict[int, Tensor]()

        def lesson(index: int) -> Tensor:
            # Asked for as needed, so that a slow teacher's time comes out of the budget.
            if index not in lessons:
                grey = (MID_GREY * (1 + grain * patches[index, 0])).clip(0, 255).astype(np.uint8)
                lessons[index] = torch.from_numpy(teacher.features(grey))
            return lessons[index]

        distillation = Distillation(len(lesson(0)))
        parts.append(distillation)

    def batch_loss(_progress: float) -> Tensor:
        indexes = rng.integers(PATCH_COUNT, size=BATCH_SIZE)
        contrast = 1 + CONTRAST_JITTER * (2 * torch.rand(BATCH_SIZE, 1, 1, 1) - 1)
        pictures = torch.from_numpy(patches[indexes]) * contrast
        errors, latent = network.errors(pictures)
        loss = (errors * edge_weights(pictures) if switches.edge_loss else errors).mean()
        if switches.distil:
            taught = torch.stack([lesson(index) for index in indexes.tolist()])
            loss = loss + distillation.loss(latent, taught)
        return loss

    steps = fit(parts, adamw({parts: LEARNING_RATE}, weight_decay=0), batch_loss, budget)
    return export_onnx(network, torch.from_numpy(patches[:1])), steps
