"""The five kinds of flaw that the leather paper names, painted onto generated leather."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from engines.arrays import Array, Floats, Image
from engines.data.belt import laid_on
from engines.data.noise import Rng, blurred, sign, smooth_noise

# No flaw goes further than this from its middle.
REACH_PX = 96
# As BGR gains: red dye, ink, grease, bleach and mould.
_STAINS = ((0.55, 0.5, 1.0), (1.25, 0.8, 0.5), (0.58, 0.58, 0.55), (1.9, 1.6, 1.25), (1.0, 1.25, 0.7))
_FLESH_BGR = np.array([170, 195, 215], np.float32)


class _Patch(NamedTuple):
    """The leather around a flaw, and each pixel's distance along and across it."""

    levels: Floats
    along: Array
    across: Array


def _step(inside_px: Array, softness_px: float = 1.0) -> Floats:
    """1 well inside an edge, a half on it, and 0 well outside."""
    return np.asarray(np.clip(0.5 + inside_px / (2 * softness_px), 0, 1), np.float32)


def _blob(patch: _Patch, radius_px: float, stretch: float, rng: Rng) -> Array:
    """How far each pixel is inside a ragged oval."""
    ragged = 0.13 * radius_px * smooth_noise(rng, patch.along.shape, radius_px * 0.8)
    return np.asarray(radius_px + ragged - np.hypot(patch.along / stretch, patch.across))


def _stroke(patch: _Patch, half_length_px: float, rng: Rng) -> tuple[Array, Array]:
    """Each pixel's distance across a bent line, and the line's strength there, which ends at 0."""
    along = patch.along / half_length_px
    return patch.across - rng.uniform(-0.2, 0.2) * half_length_px * along**2, np.maximum(1 - along**4, 0)


def _color(patch: _Patch, rng: Rng) -> Array:
    inside_px = _blob(patch, rng.uniform(9, 28), rng.uniform(1, 2), rng)
    gains = np.array(_STAINS[rng.integers(len(_STAINS))]) ** rng.uniform(0.6, 1)
    laid_on(patch.levels, patch.levels * gains, _step(inside_px, rng.uniform(2, 5)))
    return inside_px > 0


def _cut(patch: _Patch, rng: Rng) -> Array:
    across_px, strength = _stroke(patch, rng.uniform(22, 70), rng)
    half_px = rng.uniform(2.5, 4.5) * np.sqrt(strength)
    inside_px = np.where(strength > 0, half_px - np.abs(across_px), -9)
    laid_on(patch.levels, _FLESH_BGR, _step(inside_px) * rng.uniform(0.3, 0.7))
    laid_on(patch.levels, patch.levels * 0.2, _step(inside_px) * _step(0.3 * half_px - across_px))
    return inside_px > 0


def _fold(patch: _Patch, rng: Rng) -> Array:
    across_px, strength = _stroke(patch, rng.uniform(50, 88), rng)
    flank = across_px / (rng.uniform(4, 8) * np.sqrt(strength + 0.01))
    light = sign(rng) * rng.uniform(0.55, 0.95) * np.sqrt(strength) * flank * np.exp(-(flank**2) / 2)
    patch.levels[:] *= np.exp(light)[..., None]
    return np.asarray((np.abs(flank) < 2) & (strength > 0.05))


def _glue(patch: _Patch, rng: Rng) -> Array:
    radius_px = rng.uniform(8, 19)
    inside_px = _blob(patch, radius_px, rng.uniform(1, 1.7), rng)
    # It fills the grain, is darker at its rim, and mirrors the lamp.
    wet = blurred(patch.levels, 4) * (0.62 + 0.28 * _step(inside_px - 3, 2))[..., None]
    laid_on(patch.levels, wet, _step(inside_px))
    from_glint = np.hypot(patch.along / 1.6, patch.across - 0.35 * radius_px) / (0.22 * radius_px)
    glint = np.exp(-(from_glint**2)) * _step(inside_px) * rng.uniform(0.5, 0.9)
    laid_on(patch.levels, np.full(3, 245), glint)
    return inside_px > 0


def _poke(patch: _Patch, rng: Rng) -> Array:
    radius_px = rng.uniform(5, 9)
    inside_px = _blob(patch, radius_px, rng.uniform(1, 1.3), rng)
    torn = _step(smooth_noise(rng, inside_px.shape, 3) + 0.6)
    laid_on(patch.levels, _FLESH_BGR, _step(inside_px) * torn * rng.uniform(0.5, 0.9))
    laid_on(patch.levels, patch.levels * 0.12, _step(inside_px - 0.4 * radius_px))
    return inside_px > 0


_PAINTERS: dict[str, Callable[[_Patch, Rng], Array]] = {
    "color": _color,
    "cut": _cut,
    "fold": _fold,
    "glue": _glue,
    "poke": _poke,
}
CLASSES = tuple(_PAINTERS)


def paint_flaw(scene: Floats, mask: Image, flaw_class: str, middle: tuple[int, int], rng: Rng) -> None:
    """Paints one around `middle` (x, y) of a scene of BGR levels, and marks it in the mask."""
    x, y = middle
    around = np.s_[max(0, y - REACH_PX) : y + REACH_PX, max(0, x - REACH_PX) : x + REACH_PX]
    places: Array = np.indices(mask[around].shape, np.float32)
    down, right = places[0] - min(y, REACH_PX), places[1] - min(x, REACH_PX)
    angle = rng.uniform(0, 2 * math.pi)
    cos, sin = math.cos(angle), math.sin(angle)
    patch = _Patch(scene[around], right * cos + down * sin, down * cos - right * sin)
    mask[around][_PAINTERS[flaw_class](patch, rng)] = CLASSES.index(flaw_class) + 1
