"""Training examples for the screener: good cloth with flaws painted on it."""

import math
from collections import deque
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from engines.arrays import Floats
from engines.data.cloth import KINDS, draw_cloth, random_article
from engines.data.flaws import Form, paint, random_flaw
from engines.data.noise import Rng, log_uniform, sign, smooth_noise
from engines.vision.light import grain_of
from engines.vision.tiles import CELL_PX

CROP_PX = 192
_WAITING_BATCHES = 10
_GENERATED = 400
# Kept out of training, to measure how the starter does on cloth that it never saw.
UNSEEN_KINDS = ("satin", "herringbone", "rib")
TRAINING_KINDS = (*(kind for kind in KINDS if kind not in UNSEEN_KINDS), *("plain", "twill") * 3)
_DEPTH_IN_GRAINS = (4.5, 16)
# A flawed cell weighs this many clean ones.
_FLAW_WEIGHT = 3.0
# How freely each form's score (a row) may rise on each form of flaw (a column). The scores for curves and
# patches must ignore specks and streaks, so that they stay keen on cloth that is full of those.
_MAY_ANSWER = np.array([[1, 1, 1, 1], [0.9, 1, 1, 1], [0.7, 0.9, 1, 1], [0.5, 0.5, 0.7, 1]], np.float32)


class Swatch(NamedTuple):
    """Good cloth, as reflectance with a mean of 1, and its grain."""

    cloth: Floats
    grain: float


class Examples(NamedTuple):
    """(N, H, W) pictures, and (N, forms, H/8, W/8) weights for calling each cell flawed or clean."""

    pictures: Floats
    flawed: Floats
    clean: Floats


def _crop(swatch: Swatch, rng: Rng) -> Floats:
    rows, columns = swatch.cloth.shape
    top, left = rng.integers(rows - CROP_PX + 1), rng.integers(columns - CROP_PX + 1)
    return swatch.cloth[top : top + CROP_PX, left : left + CROP_PX][:: sign(rng), :: sign(rng)].copy()


def with_flaws(
    cloth: Floats, swatch: Swatch, rng: Rng, strength: float = 1.0
) -> tuple[Floats, Floats, Floats]:
    """One of `Examples`, from a crop of the swatch, which is painted on."""
    cells = CROP_PX // CELL_PX
    flawed, near = np.zeros((2, len(Form), cells, cells), np.float32)
    for _ in range(rng.integers(5)):
        depth = swatch.grain * log_uniform(rng, *_DEPTH_IN_GRAINS) * (3 if rng.random() < 0.07 else 1)
        flaw = random_flaw(rng)
        painted = paint(cloth, flaw, depth * strength, rng)
        cover = cv2.resize(painted.cover(cloth.shape), (cells, cells), interpolation=cv2.INTER_AREA)
        core = (cover / cover.max()) ** 2
        # Large flaws count for more than small ones, but far less than by their area.
        flawed[flaw.form] += core * (_FLAW_WEIGHT * core.sum() ** -0.5)
        near[flaw.form] += cv2.dilate(cover, np.ones((3, 3), np.uint8))
    clean = 1 - np.tensordot(_MAY_ANSWER, near > 0, 1).clip(0, 1)
    light = 1 + swatch.grain * rng.uniform(0, 0.6) * smooth_noise(rng, cloth.shape, 120)
    picture = (cloth * light - 1) / (swatch.grain * log_uniform(rng, 0.85, 1.18))
    if rng.random() < 0.15:
        # Off the cloth, a picture is blank.
        blank_px, (down, across) = int(rng.integers(1, 40)), (sign(rng), sign(rng))
        for grid, size in ((picture, blank_px), (flawed, -(-blank_px // CELL_PX))):
            (grid if down > 0 else grid.mT)[..., ::across][..., :size] = 0
    return picture, flawed, clean


def draw_examples(swatches: Sequence[Swatch], count: int, rng: Rng, strength: float = 1.0) -> Examples:
    chosen = (swatches[index] for index in rng.integers(len(swatches), size=count))
    drawn = [with_flaws(_crop(swatch, rng), swatch, rng, strength) for swatch in chosen]
    return Examples(*(np.stack(part).astype(np.float32, copy=False) for part in zip(*drawn, strict=True)))


def endless_examples(
    swatches: Sequence[Swatch], count: int, rng: Rng, strength: float = 1.0
) -> Iterator[Examples]:
    """Painting costs more than learning, so each batch comes a second time, later and upside down."""
    waiting: deque[Examples] = deque()
    while True:
        waiting.append(draw_examples(swatches, count, rng, strength))
        yield waiting[-1]
        if len(waiting) > _WAITING_BATCHES:
            yield Examples(*(part[..., ::-1, ::-1].copy() for part in waiting.popleft()))


def generated_swatches(count: int, rng: Rng, kinds: Sequence[str] = TRAINING_KINDS) -> list[Swatch]:
    swatches = []
    for index in range(count):
        cloth = draw_cloth(random_article(rng, kinds[index % len(kinds)]), (CROP_PX + 48,) * 2, rng)
        cloth += rng.standard_normal(cloth.shape, np.float32) * rng.uniform(0.004, 0.02)
        swatches.append(Swatch(cloth, grain_of(cloth)))
    return swatches


def with_generated(real: Sequence[Swatch], seed: int) -> list[Swatch]:
    """Half real and half generated, so that training does not forget every other cloth."""
    return [
        *list(real) * math.ceil(_GENERATED / len(real)),
        *generated_swatches(_GENERATED, np.random.default_rng(seed)),
    ]
