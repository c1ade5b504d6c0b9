"""From a frame to the evened picture of its cloth. Learning and inspecting both see frames through this."""

from dataclasses import dataclass

import cv2
import numpy as np

from engines.arrays import Array, Floats, Image
from engines.vision import health
from engines.vision.camera_pattern import PatternRemover
from engines.vision.edges import Edges, find_edges
from engines.vision.light import QUARTER, Light, evened, measure_light, quartered
from engines.vision.selvedge import flatten_selvedge
from engines.vision.survey import Survey, survey
from engines.vision.tiles import CELL_PX, GRID_PX


@dataclass(frozen=True)
class Cloth:
    """The cloth in one frame."""

    grey: Image
    survey: Survey
    edges: Edges
    # The frame's columns that hold any cloth, rounded out so that the screener needs no padding.
    columns: slice
    light: Light

    def evened(self, contrast: float, selvedge_px: int, camera: PatternRemover | None = None) -> Image:
        """`columns` of the frame, where good cloth and all that is off the cloth are GOOD_LEVEL."""
        grey, gains = self.grey, None
        if camera and camera.suits(grey):
            grey = camera.mended(grey)
            gains = camera.column_gains(self.grey)[self.columns]
        picture = evened(grey[:, self.columns], self.light, contrast, gains)
        if self.edges.left_is_seen:
            flatten_selvedge(picture, self.edges.left_px - self.columns.start, selvedge_px, contrast)
        if self.edges.right_is_seen:
            flatten_selvedge(picture[:, ::-1], self.columns.stop - self.edges.right_px, selvedge_px, contrast)
        return picture

    def body(self, selvedge_px: int) -> slice:
        """The frame's columns between the selvedges."""
        inner = self.edges.inner
        selvedge_px = min(selvedge_px, (inner.stop - inner.start) // 4)
        return slice(
            inner.start + selvedge_px * self.edges.left_is_seen,
            inner.stop - selvedge_px * self.edges.right_is_seen,
        )

    def body_cells(self, selvedge_px: int) -> slice:
        """The same, as columns of a score map."""
        body = self.body(selvedge_px)
        return slice(
            (body.start - self.columns.start) // CELL_PX, -((self.columns.start - body.stop) // CELL_PX)
        )

    def margin_cells(self, selvedge_px: int) -> Array:
        """Which columns of a score map are not the body's."""
        is_margin = np.ones(-((self.columns.start - self.columns.stop) // CELL_PX), bool)
        is_margin[self.body_cells(selvedge_px)] = False
        return is_margin


def _rounded_out(start: int, stop: int, width_px: int) -> slice:
    size = min(width_px, stop - start + (start - stop) % GRID_PX)
    start = max(0, stop - size)
    return slice(start, start + size)


def _level_down(columns: Floats) -> Array:
    return cv2.blur(cv2.reduce(columns, 1, cv2.REDUCE_AVG), (1, 3))


def _without_background(quarter: Floats, inner: slice) -> Floats:
    """Carries the cloth's brightness out over the background, which would darken or lighten the edge."""
    start, stop = inner.start // QUARTER + 2, inner.stop // QUARTER - 2
    if start > 2:
        quarter[:, :start] = _level_down(quarter[:, start : start + 8])
    if stop < quarter.shape[1] - 3:
        quarter[:, stop:] = _level_down(quarter[:, max(0, stop - 8) : stop])
    return quarter


def find_cloth(grey: Array, learned_level: float = 0.0) -> Cloth:
    """Raises UnfitFrameError if the frame is too small, dark or glaring, or shows no cloth."""
    health.check_size(grey.shape)
    seen = survey(grey)
    edges = find_edges(seen, grey.shape)
    health.check_exposure(seen, edges.inner, learned_level)
    columns = _rounded_out(int(edges.left_px.min()), int(edges.right_px.max()), grey.shape[1])
    inner = slice(edges.inner.start - columns.start, edges.inner.stop - columns.start)
    light = measure_light(_without_background(quartered(grey[:, columns]), inner))
    return Cloth(grey, seen, edges, columns, light)
