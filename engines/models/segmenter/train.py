"""Trains a segmenter on images with masks, within a budget."""

import logging
import time

import msgspec
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from engines.bundle import Engine
from engines.data.masked import MaskedSet
from engines.models.segmenter.architectures import ARCHITECTURES, Design
from engines.models.segmenter.infer import with_segmenter
from engines.models.segmenter.windows import Windows
from engines.models.training import Budget, export_onnx, fast_precision, fit
from engines.vision.detail import detail_of
from engines.vision.tiles import GRID_PX

# Noting the reference answers, writing the engine, and ending the process.
CLOSING_S = 4.0
# The cut-off is lowered if it marks under this share of the flawed pixels, in so many pixels of windows.
LEAST_RECALL, CHECKED_PX = 0.2, 64 * 128 * 128
# A line averages mirror images, which draws the highest chances down.
CUT_OFF_MARGIN = 0.8

log = logging.getLogger(__name__)


def train_segmenter(
    engine: Engine,
    masked: MaskedSet,
    budget: Budget,
    architecture: str = "small",
    seed: int = 0,
    mm_per_px: float | None = None,
    scale: float | None = None,
) -> Engine:
    """The engine with a new segmenter. A set's valid and test parts are left for `evaluate`.

    `scale` replaces the one that suits the set's flaws.
    """
    torch.manual_seed(seed)
    masked = masked.for_training()
    _warn_of_unseen_classes(masked)
    design = ARCHITECTURES[architecture](masked)
    details = [float(np.median(detail_of(each.image))) for each in masked.images]
    spec = msgspec.structs.replace(
        design.spec,
        mm_per_px=mm_per_px,
        scale=scale or design.spec.scale,
        least_detail=min(details),
        most_detail=max(details),
    )
    windows = Windows(masked.images, spec, design.window_px, np.random.default_rng(seed))
    log.info("Training on %d images at scale %.2f.", len(masked.images), spec.scale)

    def exported() -> bytes:
        return export_onnx(design.network, torch.zeros(1, 3, GRID_PX, GRID_PX))

    def batch_loss(_progress: float) -> Tensor:
        pictures, masks = map(torch.from_numpy, windows.batch(design.batch_size))
        with fast_precision():
            return design.network.loss(pictures.permute(0, 3, 1, 2), masks)

    # A rehearsal of the ending shows how long to leave for it, and that it will work.
    began_s = time.monotonic()
    exported()
    ending_s = 2 * (time.monotonic() - began_s) + CLOSING_S
    steps = fit(design.network, design.optimiser, batch_loss, budget.keeping_back(ending_s))
    spec = msgspec.structs.replace(spec, cut_off=_cut_off(design, windows, spec.cut_off))
    step = f"{spec.architecture} segmenter, {steps} steps on {len(masked.images)} images, seed {seed}"
    return with_segmenter(engine, exported(), spec, step)


def _cut_off(design: Design, windows: Windows, usual: float) -> float:
    """A half-trained network marks nothing, and would pass every hide. It must err to rejects."""
    chances = []
    for _ in range(CHECKED_PX // (design.batch_size * design.window_px**2)):
        pictures, masks = map(torch.from_numpy, windows.batch(design.batch_size))
        with torch.no_grad(), fast_precision():
            sound = design.network(pictures.permute(0, 3, 1, 2))[:, :1].float()
        chances.append(1 - functional.interpolate(sound, masks.shape[1:])[:, 0][masks > 0].numpy())
    flawed = np.concatenate(chances)
    needed = float(np.quantile(flawed, 1 - LEAST_RECALL)) if flawed.size else 0.0
    if needed > usual:
        return usual
    log.warning(
        "The segmenter misses flaws that it was trained on, so its cut-off is lowered to %.2f, and it will "
        "mark sound leather too. It needs more minutes, or its masks checked.",
        CUT_OFF_MARGIN * needed,
    )
    return CUT_OFF_MARGIN * needed


def _warn_of_unseen_classes(masked: MaskedSet) -> None:
    seen = {int(index) for each in masked.images for index in np.unique(each.mask[each.mask > 0])}
    for index, name in enumerate(masked.classes, start=1):
        if index not in seen:
            log.warning("No training mask has any %r, so the segmenter will never find it.", name)
