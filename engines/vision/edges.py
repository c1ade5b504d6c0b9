"""Finds where the cloth begins and ends across a frame.

Lenses soften and dim towards the sides, but smoothly. An edge is a step, with something much plainer,
darker or brighter than the cloth all the way from it to the frame's side.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from engines.arrays import Array
from engines.vision.medians import running_median
from engines.vision.survey import BAND_PX, STEP_PX, Survey

_PLAINER_BY = 2.0
_DARKER_OR_BRIGHTER_BY = 1.9
# Wider than any selvedge's pattern, so that the median over it is the cloth's own.
_WINDOW_STEPS = 64
# In grey levels. It keeps two blank areas from differing by a ratio.
_LEAST_CHANGE = 0.25
# The very edge is part background.
_INSET_PX = 8
# Within 30 px of an edge the texture rises this many times, as no lens makes it.
_SHARPLY = 1.6
_STEEPEST_SLOPE = 0.08


@dataclass(frozen=True)
class Edge:
    """A straight line down the frame. A notch or a fringe does not bend it."""

    top_px: float
    slope: float

    def columns(self, rows: int) -> Array:
        return np.rint(self.top_px + self.slope * np.arange(rows)).astype(np.int32)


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


def _first_edge(level: Array, texture: Array, change: Array) -> Edge | None:
    """The edge nearest to step 0, if background lies before it. `texture` is the mean of `change`'s bands."""
    profiles = np.array([level + 2, texture + _LEAST_CHANGE])
    inner_level, inner_texture = running_median(profiles, 0, _WINDOW_STEPS, skip=4)
    outer = profiles.cumsum(1) / np.arange(1, len(level) + 1, dtype=np.float32)
    most_level, most_texture = np.maximum(outer, profiles)
    plainer = inner_texture / most_texture / _PLAINER_BY
    unlit = np.maximum(inner_level / most_level, np.minimum(outer[0], profiles[0]) / inner_level)
    # Cloth before a black or a glaring surround differs from it too, but is the rougher of the two.
    further_texture = np.minimum(inner_texture, np.roll(inner_texture, -_WINDOW_STEPS // 2))
    unlike = np.maximum(plainer, unlit / _DARKER_OR_BRIGHTER_BY * (outer[1] < 1.2 * further_texture))
    outside = int(unlike.argmax())
    if unlike[outside] < 1:
        return None
    start = max(0, outside - _WINDOW_STEPS // 2)
    slope, straightened = _straightened(change, np.arange(start, outside + _WINDOW_STEPS))
    # The edge is the first thing there that is rougher than the background.
    plain = float(outer[1, outside])
    is_rough = straightened + _LEAST_CHANGE > max(2 * plain, (plain + float(inner_texture[outside])) / 2)
    first = int(is_rough.argmax())
    before = straightened[max(0, first - 8) : max(1, first - 2)].mean()
    if not is_rough[first] or straightened[first : first + 4].max() < _SHARPLY * before:
        return None
    middle_px = (start + first) * STEP_PX + _INSET_PX
    return Edge(middle_px - slope * len(change) * BAND_PX / 2, slope)


def _straightened(change: Array, steps: Array) -> tuple[float, Array]:
    """The slant along which the bands agree best at these steps, and their mean along it."""
    bands = len(change)
    most_steps = int(_STEEPEST_SLOPE * (bands - 1) * BAND_PX / STEP_PX)
    # The straightest comes first, and so wins a tie.
    drifts = np.array(sorted(range(-most_steps, most_steps + 1), key=abs))
    shifts = np.rint(drifts[:, None] * np.linspace(-0.5, 0.5, bands)).astype(int)
    places = np.clip(shifts[..., None] + steps, 0, change.shape[1] - 1)
    means = change[np.arange(bands)[:, None], places].mean(1)
    steps_up = means[:, 2:] - means[:, :-2]
    best = int(np.square(np.square(steps_up)).sum(1).argmax())
    return float(drifts[best] * STEP_PX / max(1, bands - 1) / BAND_PX), means[best]


def find_edges(seen: Survey, shape: tuple[int, ...]) -> Edges:
    rows, columns = shape
    level, texture = seen.brightness.mean(0), seen.change_across.mean(0)
    left = _first_edge(level, texture, seen.change_across)
    right = _first_edge(level[::-1], texture[::-1], seen.change_across[:, ::-1])
    left_px, right_px = (
        np.clip(edge.columns(rows), 0, columns) if edge else np.zeros(rows, np.int32)
        for edge in (left, right)
    )
    return Edges(left_px, columns - right_px, left is not None, right is not None)
