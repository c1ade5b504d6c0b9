"""Trains the detector that ships in the package, from scratch, on generated cloth alone.

OMP_NUM_THREADS=1 python -m engines.models.detector.starter
"""

import logging
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

import cv2
import msgspec
import numpy as np
import torch
from torch import Tensor, nn

from engines.arrays import Floats, Image
from engines.bundle import Engine
from engines.data.cloth import KINDS, draw_cloth, random_article
from engines.data.flaws import CLASSES, paint, random_flaw
from engines.data.noise import Rng, log_uniform
from engines.models.detector.augment import Example, stacked
from engines.models.detector.boxes import clipped
from engines.models.detector.infer import Detector, with_detector
from engines.models.detector.layers import convolution
from engines.models.detector.network import DenseDetector
from engines.models.detector.prepare import levelled
from engines.models.detector.spec import GRAPH_NAME, DetectorSpec
from engines.models.training import Budget, adamw, export_onnx, fast_precision, fit
from engines.vision.light import grain_of

SEED = 0
STEPS = 6000
BATCH_SIZE = 32
CLOTH_PIECES = 3000
PIECE_PX = 160
# The sizes of the crops that the cascade sends.
CROPS_PX = (96, 96, 128)
FLAWLESS_SHARE = 0.12
DEPTH_IN_GRAINS = (6, 30)
WIDTHS = (16, 32, 48, 64)
SPEC = DetectorSpec(CLASSES, min_score=0.35, side_px=PIECE_PX * 2, channels=1, levels="contrast")


class TinyBackbone(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Sequential(convolution(1, 8, stride=2), convolution(8, WIDTHS[0], stride=2))
        self.stages = nn.ModuleList(
            nn.Sequential(convolution(inputs, outputs, stride=2), convolution(outputs, outputs))
            for inputs, outputs in pairwise(WIDTHS)
        )

    def forward(self, pictures: Tensor) -> list[Tensor]:
        levels = [self.stem(pictures)]
        for stage in self.stages:
            levels.append(stage(levels[-1]))
        return levels[1:]


def cloth_pieces(count: int, rng: Rng) -> list[Floats]:
    kinds = (KINDS[index % len(KINDS)] for index in range(count))
    return [draw_cloth(random_article(rng, kind), (PIECE_PX, PIECE_PX), rng) for kind in kinds]


def flawed_crop(pieces: Sequence[Floats], side_px: int, rng: Rng) -> Example:
    """A photographed square, roughly centred on one freshly painted flaw; or, now and then, on none."""
    cloth = pieces[int(rng.integers(len(pieces)))].copy()
    boxes, classes, corner = np.zeros((0, 4)), np.zeros(0, int), np.zeros(2, int)
    if rng.random() > FLAWLESS_SHARE:
        classes = rng.integers(len(CLASSES), size=1)
        depth = grain_of(cloth) * log_uniform(rng, *DEPTH_IN_GRAINS)
        box = np.array(paint(cloth, random_flaw(rng, CLASSES[classes[0]]), depth, rng).box)
        centre = (box[:2] + box[2:]) / 2 + rng.uniform(-0.25, 0.25, 2) * side_px
        corner = (centre - side_px / 2).clip(0, PIECE_PX - side_px).astype(int)
        boxes = clipped(box[None] - np.tile(corner, 2), side_px, side_px)
    left, top = corner
    return Example(_photographed(cloth[top : top + side_px, left : left + side_px], rng), boxes, classes)


def _photographed(cloth: Floats, rng: Rng) -> Image:
    sharp = cv2.GaussianBlur(cloth, (5, 5), log_uniform(rng, 0.2, 0.9))
    levels = sharp * rng.uniform(50, 190) + rng.uniform(0.5, 2.5) * rng.standard_normal(
        cloth.shape, np.float32
    )
    return np.asarray(levels.clip(0, 255)[..., None], np.uint8)


def train_starter(steps: int = STEPS, piece_count: int = CLOTH_PIECES) -> Engine:
    torch.manual_seed(SEED)
    rng = np.random.default_rng(SEED)
    pieces = cloth_pieces(piece_count, rng)
    network = DenseDetector(TinyBackbone(), WIDTHS[1:], len(CLASSES), width=32)

    def batch_loss(_progress: float) -> Tensor:
        side_px = int(rng.choice(CROPS_PX))
        crops = [flawed_crop(pieces, side_px, rng) for _ in range(BATCH_SIZE)]
        batch = stacked([crop._replace(picture=levelled(crop.picture, SPEC)) for crop in crops])
        with fast_precision():
            return network.loss(*map(torch.from_numpy, batch))

    fit(network, adamw({network: 6e-3}), batch_loss, Budget(steps=steps))
    graph = export_onnx(network, torch.zeros(1, 1, PIECE_PX, PIECE_PX))
    return with_detector(Engine.empty(), graph, SPEC, "starter detector")


def naming_table(engine: Engine, crop_count: int = 2000) -> str:
    """How fresh crops of each class are named, on cloth that training never saw."""
    rng = np.random.default_rng(SEED + 1)
    pieces, detector = cloth_pieces(crop_count // 4, rng), Detector(engine)
    names = [*CLASSES, "nothing"]
    counts = np.zeros((len(names), len(names)), int)
    for _ in range(crop_count):
        crop = flawed_crop(pieces, max(CROPS_PX), rng)
        found = detector.detect(crop.picture[..., 0])
        counts[
            crop.classes[0] if len(crop.classes) else -1, names.index(found[0].flaw_class) if found else -1
        ] += 1
    rows = [("painted/named", names), *zip(names, counts.tolist(), strict=True)]
    return "\n".join("".join(f"{cell:>14}" for cell in (name, *cells)) for name, cells in rows)


if __name__ == "__main__":
    logging.basicConfig(level=logging.INFO)
    starter = train_starter()
    folder = Path(__file__).parents[2] / "starters"
    folder.mkdir(exist_ok=True)
    (folder / GRAPH_NAME).write_bytes(starter.files[GRAPH_NAME])
    (folder / "detector.json").write_bytes(msgspec.json.format(msgspec.json.encode(SPEC)) + b"\n")
    print(naming_table(starter))
