"""Finds where the cloth begins and ends across a frame.

Lenses soften and dim towards the sides, but smoothly. An edge is a step, with something much plainer, darker or
brighter than the cloth all the way from it to the frame's side.
"""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from engines.arrays import Array
from engines.vision.survey import BAND_PX, STEP_PX, Survey

_PLAINER_BY = 2.0
_DARKER_OR_BRIGHTER_BY = 1.9
# Wider than any selvedge's pattern, so that the median over it is the cloth's own.
_WINDOW_STEPS = 65
# The very edge is part background.
_INSET_PX = 8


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

    @property
    def inner(self) -> slice:
        """The columns that are cloth in every row."""
        return slice(int(self.left_px.max()), int(self.right_px.min()))


def _inner_medians(profile: Array) -> Array:
    """For each step, the median of the window that starts there. Every fourth step tells it well enough."""
    windows = sliding_window_view(np.pad(profile, (0, _WINDOW_STEPS - 1), "reflect"), _WINDOW_STEPS)[::4, ::2]
    return np.repeat(np.partition(windows, _WINDOW_STEPS // 4)[:, _WINDOW_STEPS // 4], 4)[: len(profile)]


def _outer_means(profile: Array) -> Array:
    """For each step, the mean of all up to it."""
    return np.asarray(np.cumsum(profile) / np.arange(1, len(profile) + 1))


def _first_edge(brightness: Array, change: Array) -> Edge | None:
    """The edge nearest to column 0, if background lies before it."""
    level, texture = brightness.mean(0) + 2, change.mean(0) + 0.25
    inner_level, inner_texture = _inner_medians(level), _inner_medians(texture)
    outer_level, outer_texture = _outer_means(level), _outer_means(texture)
    plainer = inner_texture / np.maximum(outer_texture, texture) / _PLAINER_BY
    dimmer = inner_level / np.maximum(outer_level, level) / _DARKER_OR_BRIGHTER_BY
    brighter = np.minimum(outer_level, level) / inner_level / _DARKER_OR_BRIGHTER_BY
    # Background is never both brighter than the cloth and as rough; cloth before a black surround is.
    brighter[outer_texture > inner_texture] = 0
    dimmer[outer_texture > 1.5 * inner_texture] = 0
    unlike = np.maximum(plainer, np.maximum(dimmer, brighter))
    if unlike.max() < 1:
        return None
    outside = int(unlike.argmax())
    # In each band, the edge is the first thing past there that is rougher than the background.
    plain = float(outer_texture[outside])
    rough = max(2 * plain, (plain + float(inner_texture[outside])) / 2)
    start = max(0, outside - _WINDOW_STEPS // 2)
    is_rough = change[:, start : outside + _WINDOW_STEPS] + 0.25 > rough
    bands = np.flatnonzero(is_rough.any(1))
    if not len(bands):
        return None
    rows_px, columns_px = (bands + 0.5) * BAND_PX, (start + is_rough.argmax(1)[bands]) * STEP_PX
    # Theil and Sen's line, through the pairs that lie half the frame apart.
    half = len(bands) // 2
    slopes = (columns_px[half:][:half] - columns_px[:half]) / (rows_px[half:][:half] - rows_px[:half])
    slope = float(np.median(slopes)) if half else 0.0
    return Edge(float(np.median(columns_px - slope * rows_px)) + _INSET_PX, slope)


def find_edges(seen: Survey, shape: tuple[int, ...]) -> Edges:
    rows, columns = shape
    left = _first_edge(seen.brightness, seen.change_across)
    right = _first_edge(cv2.flip(seen.brightness, 1), cv2.flip(seen.change_across, 1))
    left_px, right_px = (
        np.clip(edge.columns(rows), 0, columns) if edge else np.zeros(rows, np.int32)
        for edge in (left, right)
    )
    return Edges(left_px, columns - right_px, left is not None, right is not None)
