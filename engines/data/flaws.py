"""Paints flaws, as looms and mills make them, on cloth that is generated or real.

Cloth is float32 reflectance with a mean near 1. A flaw's `depth` is the change in reflectance that a spot
four pixels across would have. Larger flaws are painted fainter, so that all are about as hard to see.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum

import cv2
import numpy as np

from engines.arrays import Array, Floats
from engines.data.noise import Rng, blurred, log_uniform, sign, smooth_noise
from protocol.geometry import PixelBox

HOLE, OIL_SPOT, THREAD_ERROR, FLY_YARN = CLASSES = ("hole", "oil spot", "thread error", "fly yarn")

# A painter gets a patch and returns how much of each pixel the flaw covers (0 to 1), and what it looks like.
Painting = tuple[Array, Array]


@dataclass(frozen=True)
class Painted:
    flaw_class: str
    box: PixelBox
    # Which pixels of the box are flawed.
    mask: Array

    def cover(self, shape: tuple[int, ...]) -> Floats:
        """1 on the flaw and 0 elsewhere, over the whole of the cloth that it was painted on."""
        cover = np.zeros(shape, np.float32)
        cover[self.box.y0 : self.box.y1, self.box.x0 : self.box.x1] = self.mask
        return cover


def _blob(shape: tuple[int, ...], rng: Rng, ragged: float, soft_px: float) -> Array:
    rows, columns = (np.linspace(-1, 1, size, dtype=np.float32) for size in shape)
    radius = np.hypot(rows[:, None], columns) + ragged * smooth_noise(rng, shape, min(shape) / 4)
    return np.asarray(np.clip((0.62 - radius) * min(shape) / 2 / soft_px + 0.5, 0, 1))


def _stroke(shape: tuple[int, ...], points: Array, width_px: float) -> Array:
    canvas = np.zeros(shape, np.uint8)
    cv2.polylines(
        canvas, [np.round(points * 8).astype(np.int32)], False, 255, round(width_px), cv2.LINE_AA, 3
    )
    return blurred(canvas.astype(np.float32) / 255, 0.7)


def _path(shape: tuple[int, ...], rng: Rng, curl: float) -> Array:
    """(x, y) along a random curve that fills the patch."""
    heading = rng.uniform(0, 2 * np.pi) + np.cumsum(curl * smooth_noise(rng, (1, 40), 1, 8)[0])
    points = np.cumsum(np.stack([np.cos(heading), np.sin(heading)], 1), 0)
    points -= (points.max(0) + points.min(0)) / 2
    size = np.array(shape[::-1])
    return np.asarray(points * ((size - 10) / (np.ptp(points, axis=0) + 1e-3)).min() + size / 2)


def _shifted(patch: Floats, rng: Rng) -> Array:
    return np.roll(patch, (rng.integers(1, 5), rng.integers(1, 5)), (0, 1))


def _knot(patch: Floats, depth: float, rng: Rng) -> Painting:
    rows, columns = (np.linspace(-2.6, 2.6, size, dtype=np.float32) for size in patch.shape)
    cover = np.exp(-(rows[:, None] ** 2 + (columns + rng.normal(0, 0.3) * rows[:, None]) ** 2) / 2)
    depth *= sign(rng, 0.15 if patch.size < 150 else 0.35) * 2 * (100 / patch.size) ** 0.25
    lumps = 1 + 0.25 * smooth_noise(rng, patch.shape, 2.5)
    return cover, 1 + (patch - 1) * rng.uniform(0.2, 1) + depth * lumps


def _hole(patch: Floats, depth: float, rng: Rng) -> Painting:
    behind = 1 + sign(rng, 0.35) * min(0.9, depth * rng.uniform(1.5, 3))
    left_over = np.clip(smooth_noise(rng, patch.shape, *rng.permutation([2, 12])) - rng.uniform(0.8, 3), 0, 1)
    return _blob(patch.shape, rng, 0.12, 1.2), behind + left_over * (patch - behind)


def _oil_spot(patch: Floats, depth: float, rng: Rng) -> Painting:
    cover = _blob(patch.shape, rng, rng.uniform(0.02, 0.15), min(patch.shape) * rng.uniform(0.04, 0.25))
    return cover, patch * (1 - min(0.7, depth * (150 / patch.size) ** 0.23))


def _smear(patch: Floats, depth: float, rng: Rng) -> Painting:
    """A wiped stain, or the rim that a dried one leaves."""
    stroke = _stroke(patch.shape, _path(patch.shape, rng, rng.uniform(0, 0.2)), rng.uniform(7, 20))
    return blurred(stroke, rng.uniform(1, 3)), patch * (1 - min(0.7, depth * 0.38))


def _fly_yarn(patch: Floats, depth: float, rng: Rng) -> Painting:
    width_px = log_uniform(rng, 1, 7)
    yarn = _stroke(patch.shape, _path(patch.shape, rng, log_uniform(rng, 0.02, 0.3)), width_px)
    twist = 1 + 0.25 * smooth_noise(rng, patch.shape, 5)
    tone = sign(rng) * depth * 0.9 * width_px**-0.3 * twist
    if rng.random() < 0.3:
        shadow = np.maximum(_shifted(yarn, rng) - yarn, 0)
        return np.maximum(yarn, shadow), 1 + tone * yarn - depth * shadow
    return yarn, 1 + (patch - 1) * rng.uniform(0, 0.8) + tone


def _lint(patch: Floats, depth: float, rng: Rng) -> Painting:
    fibres = 1 + 0.5 * smooth_noise(rng, patch.shape, 2.5)
    return _blob(patch.shape, rng, 0.22, 3), 1 + (patch - 1) * 0.3 + sign(rng, 0.6) * depth * 0.8 * fibres


def _along_thread(shape: tuple[int, ...], rng: Rng, width_px: float) -> Array:
    """Covers a nearly straight line down the patch."""
    rows, columns = (np.arange(size, dtype=np.float32) - (size - 1) / 2 for size in shape)
    room_px = max(0.0, (shape[1] - width_px) / 2 - 2)
    middle = rows[:, None] / shape[0] * rng.uniform(-2, 2) * room_px * rng.random()
    ends = np.clip((shape[0] / 2 - np.abs(rows[:, None])) / rng.uniform(1, 8), 0, 1)
    return np.asarray(np.clip((width_px / 2 - np.abs(columns - middle)) / 1.3 + 0.5, 0, 1) * ends)


def _wrong_thread(patch: Floats, depth: float, rng: Rng) -> Painting:
    """A thread that is missing, doubled, thick or of the wrong yarn."""
    width_px = log_uniform(rng, 1.2, 7)
    tone = sign(rng) * depth * (16 / width_px / len(patch)) ** 0.22
    thickness = 1 + rng.uniform(0, 0.5) * smooth_noise(rng, patch.shape, log_uniform(rng, 3, 40), 20)
    under = _shifted(patch, rng) if rng.random() < 0.3 else 1 + (patch - 1) * rng.uniform(0.2, 1.3)
    return _along_thread(patch.shape, rng, width_px), under + tone * thickness


def _misweave(patch: Floats, depth: float, rng: Rng) -> Painting:
    """Threads that float over the wrong neighbours, which changes the pattern more than the shade."""
    floats = blurred(patch, rng.uniform(2, 6), 0.3)
    woven = floats if rng.random() < 0.5 else _shifted(patch, rng)
    relief = 1 + (woven - woven.mean()) * rng.uniform(1, 1.6)
    return _along_thread(patch.shape, rng, rng.uniform(2.5, 8)), relief + depth * rng.uniform(-0.3, 0.3)


def _bar(patch: Floats, depth: float, rng: Rng) -> Painting:
    """A band of threads packed too closely or too loosely, as when a loom stops."""
    rows, columns = patch.shape
    repacked = cv2.resize(patch, (round(columns * rng.uniform(1, 1.5)), rows))[:, :columns]
    cover = blurred(_along_thread(patch.shape, rng, columns * 0.7), 1, rng.uniform(0.5, 3))
    return cover, repacked * (1 + sign(rng) * min(0.5, depth * 0.35))


def _crease(patch: Floats, depth: float, rng: Rng) -> Painting:
    """A ridge, lit on one side and shaded on the other."""
    ridge = blurred(_along_thread(patch.shape, rng, rng.uniform(2, 7)), 2, rng.uniform(1, 2.5))
    slope = np.gradient(ridge, axis=1)
    relief = slope / (np.abs(slope).max() + 1e-6) + rng.uniform(-0.6, 0.6) * ridge
    weave = 1 + (patch - 1) * rng.uniform(0.6, 1.5)
    return np.clip(ridge * 4, 0, 1), weave + sign(rng) * depth * 0.6 * relief


def _scuff(patch: Floats, depth: float, rng: Rng) -> Painting:
    """Rubbed or pulled threads: the weave is lost or distorted."""
    rows, columns = np.indices(patch.shape, np.float32)
    x, y = (place + 2 * smooth_noise(rng, patch.shape, 5) for place in (columns, rows))
    pulled = cv2.remap(patch, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)
    fuzz = depth * 0.5 * (smooth_noise(rng, patch.shape, 2.5) + rng.uniform(-1, 1))
    return _blob(patch.shape, rng, 0.15, 3), 1 + (pulled - 1) * rng.uniform(0.2, 1.2) + fuzz


def _matting(patch: Floats, depth: float, rng: Rng) -> Painting:
    """Size, wax or water that has dried and flattened the nap."""
    cover = _blob(patch.shape, rng, 0.1, min(patch.shape) * rng.uniform(0.05, 0.2))
    matted = 1 + (blurred(patch, rng.uniform(0.3, 1.5)) - 1) * rng.uniform(0.4, 1)
    return cover, matted + sign(rng, 0.7) * depth * rng.uniform(0.08, 0.25)


class Form(IntEnum):
    """What a flaw looks like from afar. Some cloth is full of specks or streaks, and still flawless."""

    SPECK = 0
    STREAK = 1
    CURVE = 2
    PATCH = 3


@dataclass(frozen=True)
class Flaw:
    flaw_class: str
    form: Form
    painter: Callable[[Floats, float, Rng], Painting]
    # The range of the patch's longer side, and of its shorter one if that does not follow from it.
    length_px: tuple[int, int]
    width_px: tuple[int, int] | None
    # How often it is drawn, against the others.
    weight: float


FLAWS = {
    "knot": Flaw(THREAD_ERROR, Form.SPECK, _knot, (8, 26), None, 6),
    "hole": Flaw(HOLE, Form.PATCH, _hole, (10, 70), None, 1),
    "oil spot": Flaw(OIL_SPOT, Form.PATCH, _oil_spot, (12, 160), None, 1.5),
    "matting": Flaw(OIL_SPOT, Form.PATCH, _matting, (50, 160), None, 0.7),
    "smear": Flaw(OIL_SPOT, Form.PATCH, _smear, (80, 300), None, 1),
    "fly yarn": Flaw(FLY_YARN, Form.CURVE, _fly_yarn, (28, 240), None, 2),
    "lint": Flaw(FLY_YARN, Form.SPECK, _lint, (10, 40), None, 0.7),
    "slub": Flaw(THREAD_ERROR, Form.STREAK, _wrong_thread, (14, 90), (10, 14), 1.5),
    "wrong thread": Flaw(THREAD_ERROR, Form.STREAK, _wrong_thread, (100, 700), (12, 24), 1.5),
    "misweave": Flaw(THREAD_ERROR, Form.STREAK, _misweave, (40, 500), (12, 20), 1.2),
    "bar": Flaw(THREAD_ERROR, Form.PATCH, _bar, (200, 900), (16, 70), 0.5),
    "crease": Flaw(THREAD_ERROR, Form.STREAK, _crease, (80, 600), (24, 44), 0.5),
    "scuff": Flaw(THREAD_ERROR, Form.PATCH, _scuff, (16, 80), None, 0.7),
}


def random_flaw(rng: Rng, flaw_class: str | None = None) -> Flaw:
    flaws = [flaw for flaw in FLAWS.values() if flaw_class in (None, flaw.flaw_class)]
    weights = np.array([flaw.weight for flaw in flaws])
    return flaws[rng.choice(len(flaws), p=weights / weights.sum())]


def _span(rng: Rng, size_px: int, room_px: int) -> slice:
    """A random place, which touches either end of the room as often as a flaw cut by a frame would."""
    size_px = min(size_px, room_px)
    start = int(
        np.clip(rng.integers(-size_px // 3, room_px - size_px + size_px // 3 + 1), 0, room_px - size_px)
    )
    return slice(start, start + size_px)


def paint(cloth: Floats, flaw: Flaw, depth: float, rng: Rng) -> Painted:
    """Paints one flaw in place, somewhere on `cloth`, lying along or across it."""
    while True:
        turned = rng.random() < 0.5
        view = cloth.T if turned else cloth
        length_px = log_uniform(rng, *flaw.length_px)
        width_px = log_uniform(rng, *flaw.width_px) if flaw.width_px else length_px * rng.uniform(0.55, 1)
        rows = _span(rng, math.ceil(length_px), view.shape[0])
        columns = _span(rng, max(6, math.ceil(width_px)), view.shape[1])
        patch = np.ascontiguousarray(view[rows, columns])
        cover, flawed = flaw.painter(patch, depth, rng)
        mask = cover > 0.35
        if mask.any():
            break
    view[rows, columns] = np.maximum(patch + cover * (flawed - patch), 0)
    if turned:
        mask, rows, columns = mask.T, columns, rows
    x, y, width, height = cv2.boundingRect(mask.astype(np.uint8, order="C"))
    box = PixelBox(x, y, x + width, y + height).moved(columns.start, rows.start)
    return Painted(flaw.flaw_class, box, mask[y : y + height, x : x + width])
