"""Finds where the cloth begins and ends across a frame.

Lenses soften and dim towards the sides, but smoothly. An edge is a step, with something much plainer,
darker or brighter than the cloth all the way from it to the frame's side.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from statistics import fmean

import numpy as np
from numpy.lib.stride_tricks import as_strided

from engines.arrays import Array, Image
from engines.vision.medians import running_median
from engines.vision.survey import BAND_PX, STEP_PX, Survey

_PLAINER_BY = 2.0
_DARKER_OR_BRIGHTER_BY = 1.9
# Wider than any selvedge's pattern, so that the median over it is the cloth's own.
_WINDOW_STEPS = 64
# In grey levels. It keeps two blank areas from differing by a ratio.
_LEAST_CHANGE = 0.25
_FLOORS = np.array([[2], [_LEAST_CHANGE]], np.float32)
# The very edge is part background.
_INSET_PX = 8
# Texture shows a step early, so the cloth ends about this far out. A step in brightness says just where.
_USUAL_OUTSET_PX = 5
_SEARCHED_PX = 14
_LEAST_STEP = 0.1
# Within 30 px of an edge the texture rises this many times, as no lens makes it.
_SHARPLY = 1.6
_STEEPEST_SLOPE = 0.08


@dataclass(frozen=True)
class Edge:
    """A straight line down the frame. A notch or a fringe does not bend it."""

    top_px: float
    slope: float

    def columns(self, shape: tuple[int, ...]) -> Array:
        places = np.rint(self.top_px + self.slope * np.arange(shape[0]))
        return np.asarray(np.minimum(np.maximum(places, 0), shape[1]), np.int32)


@dataclass(frozen=True)
class Edges:
    """For each row, the first column of cloth and the column after its last."""

    left_px: Array
    right_px: Array
    # False where the cloth runs out of the frame.
    left_is_seen: bool
    right_is_seen: bool

    @cached_property
    def inner(self) -> slice:
        """The columns that are cloth in every row."""
        return slice(int(self.left_px.max()), int(self.right_px.min()))


def _backgrounds(seen: Survey) -> Iterator[tuple[int, float, float] | None]:
    """From each side: the step that is most surely background, its texture, and the cloth's beyond it."""
    _, bands, steps = seen.grids.shape
    from_left = seen.grids[::2].sum(1) / bands + _FLOORS
    # (level and texture, side, steps from that side)
    profiles = np.empty((2, 2, steps), np.float32)
    profiles[:, 0], profiles[:, 1] = from_left, from_left[:, ::-1]
    inner_level, inner_texture = running_median(profiles, 0, _WINDOW_STEPS, skip=4)
    outer = profiles.cumsum(2) / np.arange(1, steps + 1, dtype=np.float32)
    most_level, most_texture = np.maximum(outer, profiles)
    plainer = inner_texture / most_texture / _PLAINER_BY
    unlit = np.maximum(inner_level / most_level, np.minimum(outer[0], profiles[0]) / inner_level)
    # Cloth before a black or a glaring surround differs from it too, but is the rougher of the two.
    further = inner_texture.take(np.arange(steps) + _WINDOW_STEPS // 2, axis=1, mode="wrap")
    is_smoother = outer[1] < 1.2 * np.minimum(inner_texture, further)
    unlike = np.maximum(plainer, unlit / _DARKER_OR_BRIGHTER_BY * is_smoother)
    for side, outside in enumerate(unlike.argmax(1).tolist()):
        textures = float(outer[1, side, outside]), float(inner_texture[side, outside])
        yield (outside, *textures) if unlike[side, outside] >= 1 else None


def _edge_near(change: Array, outside: int, plain: float, textured: float) -> Edge | None:
    """The first thing around step `outside` that is rougher than the background, if it comes sharply."""
    start = max(0, outside - _WINDOW_STEPS // 2)
    slope, straightened = _straightened(change, start, outside + _WINDOW_STEPS)
    is_rough = straightened > max(2 * plain, (plain + textured) / 2) - _LEAST_CHANGE
    first = int(is_rough.argmax())
    before = fmean(straightened[max(0, first - 8) : max(1, first - 2)].tolist())
    if not is_rough[first] or max(straightened[first : first + 4].tolist()) < _SHARPLY * before:
        return None
    middle_px = (start + first) * STEP_PX + _INSET_PX
    return Edge(middle_px - slope * len(change) * BAND_PX / 2, slope)


@lru_cache(maxsize=16)
def _slants(bands: int) -> tuple[Array, Array]:
    """Each slope that an edge may have, and (slopes, bands) how many steps that moves it in each band."""
    most_steps = int(_STEEPEST_SLOPE * (bands - 1) * BAND_PX / STEP_PX)
    # The straightest comes first, and so wins a tie.
    drifts = np.array(sorted(range(-most_steps, most_steps + 1), key=abs))
    shifts = np.rint(drifts[:, None] * np.linspace(-0.5, 0.5, bands)).astype(int)
    return drifts * STEP_PX / max(1, bands - 1) / BAND_PX, shifts


def _straightened(change: Array, start: int, stop: int) -> tuple[float, Array]:
    """The slant along which the bands agree best between these steps, and their mean along it."""
    bands = len(change)
    slopes, shifts = _slants(bands)
    reach = int(shifts[-1, -1])
    near = change.take(np.arange(start - reach, stop + reach), axis=1, mode="clip")
    by_shift = as_strided(near, (bands, 2 * reach + 1, stop - start), (*near.strides, near.strides[1]))
    sums = by_shift[np.arange(bands), shifts + reach].sum(1)
    best = int(np.square(np.square(sums[:, 2:] - sums[:, :-2])).sum(1).argmax())
    return float(slopes[best]), sums[best] / bands


def find_edges(seen: Survey, shape: tuple[int, ...]) -> Edges:
    sides = zip((seen.change_across, seen.change_across[:, ::-1]), _backgrounds(seen), strict=True)
    left, right = (background and _edge_near(change, *background) for change, background in sides)
    left_px, right_px = (
        edge.columns(shape) if edge else np.zeros(shape[0], np.int32) for edge in (left, right)
    )
    return Edges(left_px, shape[1] - right_px, left is not None, right is not None)


def true_edges_px(grey: Image, edges: Edges) -> tuple[int, int]:
    """In the middle row, to a pixel. `Edges` lie a little inside, which will not do for a width."""
    middle = len(grey) // 2
    rows = grey[max(middle - BAND_PX // 4, 0) : middle + BAND_PX // 4]
    left_px, right_px = int(edges.left_px[middle]), int(edges.right_px[middle])
    if edges.left_is_seen:
        left_px -= _outset_px(rows[:, max(left_px - _SEARCHED_PX, 0) : left_px][:, ::-1])
    if edges.right_is_seen:
        right_px += _outset_px(rows[:, right_px : right_px + _SEARCHED_PX])
    return left_px, right_px


def _outset_px(outwards: Image) -> int:
    """Where these columns split best into two levels, unless the background is as bright as the cloth."""
    levels = outwards.sum(axis=0, dtype=np.int32).tolist()
    total, inside, count = sum(levels), 0, len(levels)
    best, best_px = _LEAST_STEP * total, min(_USUAL_OUTSET_PX, count)
    for px, level in enumerate(levels[:-1], 1):
        inside += level
        if (step := abs(inside * count - total * px) / (px * (count - px)) ** 0.5) > best:
            best, best_px = step, px
    return best_px
