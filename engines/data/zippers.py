"""Generated zippers on a belt, good or with one flaw. Each runs down its picture."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np

from engines.arrays import Array, Floats, Image
from engines.data.belt import belt, laid_on, photographed
from engines.data.noise import Rng, blurred, sign, smooth_noise

GOOD = "good"
MM_PER_PX = 0.25
WIDTH_PX, LENGTH_PX = 160, 320
_TAPE_BGR, _BRASS_BGR = np.array([84, 52, 40], np.float32), np.array([95, 180, 215], np.float32)
_HALF_TAPE_PX, _END_PX = 54, 22
_PITCH_PX = 6


@dataclass
class _Zipper:
    # (rows, columns, 3) levels, and how far each pixel is inside the tape.
    tape: Floats
    inside_px: Array
    # For each tooth: its row, its side (-1 or 1), how far it is pulled to that side, and its size.
    rows: Array
    sides: Array
    pulled_px: Array
    sizes: Array


def _distances(x: float, y: float) -> tuple[Array, Array]:
    """Each pixel's distance right of and below a place, which is measured from the picture's top middle."""
    down, right = np.indices((LENGTH_PX, WIDTH_PX), np.float32)
    return right - WIDTH_PX / 2 - x, down - y


def _sound(rng: Rng) -> _Zipper:
    right, down = _distances(0, LENGTH_PX / 2)
    weave = np.sin(right * 1.6) * np.sin(down * 1.3 + rng.uniform(0, 6)) + smooth_noise(
        rng, right.shape, 5, 1.5
    )
    # Each half has a cord under the teeth and a line of stitches.
    ribs = 0.25 * np.exp(-(((np.abs(right) - 30) / 1.5) ** 2)) - 0.45 * np.exp(-((right / 9) ** 2))
    tape = (1 + 0.09 * weave + ribs)[..., None] * _TAPE_BGR
    edge_px = _HALF_TAPE_PX + 0.4 * smooth_noise(rng, right.shape, 25, 60)
    inside_px = np.minimum(edge_px - np.abs(right), LENGTH_PX / 2 - _END_PX - np.abs(down))
    rows = np.arange(_END_PX + 12 + rng.uniform(0, 4), LENGTH_PX - _END_PX - 10, _PITCH_PX)
    sides = sign(rng) * (-1) ** np.arange(len(rows))
    return _Zipper(
        tape, inside_px, rows, sides, rng.normal(0, 0.25, len(rows)), rng.normal(1, 0.02, len(rows))
    )


def _broken_teeth(zipper: _Zipper, row: float, rng: Rng) -> None:
    zipper.sizes[np.abs(zipper.rows - row) < rng.uniform(6, 14)] = 0


def _split_teeth(zipper: _Zipper, row: float, rng: Rng) -> None:
    zipper.pulled_px += rng.uniform(7, 12) * np.exp(-(((zipper.rows - row) / rng.uniform(16, 34)) ** 2))


def _frayed_tape(zipper: _Zipper, row: float, rng: Rng) -> None:
    right, down = _distances(sign(rng) * _HALF_TAPE_PX, row)
    bite = np.exp(-((right / 22) ** 2) - (down / rng.uniform(12, 26)) ** 2)
    zipper.inside_px -= bite * (rng.uniform(12, 20) + 7 * smooth_noise(rng, bite.shape, 2, 9))


def _stain(zipper: _Zipper, row: float, rng: Rng) -> None:
    right, down = _distances(sign(rng) * rng.uniform(24, 40), row)
    radius_px = rng.uniform(7, 13) * (1 + 0.2 * smooth_noise(rng, right.shape, 8))
    cover = np.clip((radius_px - np.hypot(right, down / 1.4)) / 3, 0, 1) * rng.uniform(0.4, 0.7)
    laid_on(zipper.tape, rng.uniform(120, 220, 3), cover)


_FLAWS: dict[str, Callable[[_Zipper, float, Rng], None]] = {
    "broken teeth": _broken_teeth,
    "split teeth": _split_teeth,
    "frayed tape": _frayed_tape,
    "stain": _stain,
}
FLAWS = tuple(_FLAWS)


def _teeth(zipper: _Zipper) -> Floats:
    """How much of each pixel they cover."""
    cover = np.zeros((LENGTH_PX, WIDTH_PX), np.uint8)
    for row, side, pulled_px, size in zip(
        zipper.rows, zipper.sides, zipper.pulled_px, zipper.sizes, strict=True
    ):
        if size:
            # A shank on the tape, and a head that locks between the other side's.
            for from_middle_px, axes_px in ((7.5, (13, 5.5)), (-0.5, (7, 4.5))):
                middle = (WIDTH_PX / 2 + side * (from_middle_px + pulled_px), row)
                cv2.ellipse(
                    cover, (middle, (size * axes_px[0], size * axes_px[1]), 0), [255], -1, cv2.LINE_AA
                )
    return np.asarray(cover / np.float32(255), np.float32)


def generated_zipper(seed: int, flaw: str | None = None) -> Image:
    """A BGR picture of one zipper, with belt all around it. `flaw` is one of `FLAWS`."""
    rng = np.random.default_rng([seed, 3])
    zipper = _sound(rng)
    if flaw is not None:
        _FLAWS[flaw](zipper, rng.uniform(_END_PX + 30, LENGTH_PX - _END_PX - 30), rng)
    teeth = _teeth(zipper)
    shine = 0.85 - 0.6 * np.gradient(blurred(teeth, 1.0), axis=0)
    laid_on(zipper.tape, shine[..., None] * _BRASS_BGR, teeth)
    askew = cv2.getRotationMatrix2D((WIDTH_PX / 2, LENGTH_PX / 2), rng.uniform(-2.5, 2.5), 1)
    askew[:, 2] = askew[:, 2] + rng.uniform(-6, 6, 2)
    tape, cover = (
        cv2.warpAffine(layer.astype(np.float32), askew, (WIDTH_PX, LENGTH_PX))
        for layer in (zipper.tape, np.clip(zipper.inside_px, 0, 1))
    )
    scene = belt((LENGTH_PX, WIDTH_PX), rng)
    laid_on(scene, tape, cover)
    scene *= np.float32(math.exp(rng.uniform(-0.1, 0.1)))
    return photographed(scene, rng)
