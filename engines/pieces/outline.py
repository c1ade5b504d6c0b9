"""Finds a piece of leather against the belt or table, with no knowledge of either.

The picture is split into two colours under one smooth light. If they are plainly two, and differ in texture
too, one is the belt. A stain keeps the grain, so a picture of stained leather is still all leather.
"""

from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from engines.arrays import Array, Floats, Image
from engines.pieces.overview import DARK_LEVELS, Overview, fitted, overview_of

_SPLITS = 4
# Two colours are apart by this many times the usual unevenness of each, and by this log ratio.
_LEAST_CONTRAST, _LEAST_STEP = 4.0, 0.06
# Two materials differ by one of these ratios, as no stain or shadow does.
_OTHER_DETAIL, _OTHER_BRIGHTNESS = 1.8, 2.8
# Hardly more than a sensor's noise.
_BARE_DETAIL = 0.008
# Of the picture. Anything less is a flaw in a close-up, or dirt on a bare belt.
_LEAST_BELT_SHARE, _LEAST_PIECE_SHARE, _LEAST_PLAIN_PIECE_SHARE = 0.02, 0.05, 0.2
_NARROWEST_PIECE_PX = 48
# A piece stands out from the belt in a step, where a flaw in a close-up fades into the leather.
_PLAINLY_LEATHER, _MOST_VAGUE_SHARE = 0.7, 0.2
# Of the piece. Anything less beside it is an offcut.
_SECOND_PIECE_SHARE = 0.1
# The middle of a hole is at most this far from the belt's colour towards the leather's.
_HOLE_LIKENESS = 0.15


@dataclass(frozen=True)
class Leather:
    """The grids are the overview's."""

    overview: Overview
    # From 0 to 1, and a half on the outline. Holes are inside it.
    inside: Floats
    # The same, for the holes through which the belt shows.
    holes: Floats
    fills_picture: bool = False
    is_cut_off: bool = False
    has_company: bool = False

    @property
    def solid(self) -> Array:
        """The cells that are leather."""
        return (self.inside > 0.5) & (self.holes <= 0.5)

    def mask(self) -> Image:
        """1 at each pixel of the picture that is inside the outline, and 0 elsewhere."""
        return self.pixels_of(self.inside)

    def pixels_of(self, grid: Array) -> Image:
        mask = self.overview.enlarged(cv2.convertScaleAbs(grid, alpha=255), self.overview.whole)
        cv2.threshold(mask, 127, 1, cv2.THRESH_BINARY, mask)
        return np.asarray(mask, np.uint8)


class _Colour(NamedTuple):
    # As `Overview.logs`, at every cell.
    logs: Floats
    cells: Array


def _upper_group(values: Array) -> Array:
    """Splits (samples, channels) in two, along the line in which they differ most."""
    # A few stark flaws must not pass for one of the two.
    clipped = values.clip(*np.quantile(values, [_LEAST_BELT_SHARE, 1 - _LEAST_BELT_SHARE], axis=0))
    centred = clipped - clipped.mean(axis=0)
    along = centred @ np.linalg.eigh(centred.T @ centred)[1][:, -1]
    levels = np.rint(255 * (along - along.min()) / (np.ptp(along) or 1)).astype(np.uint8)
    return np.asarray(levels > cv2.threshold(levels, 0, 1, cv2.THRESH_OTSU)[0])


def _split(logs: Array, terms: Array, guess: Array) -> tuple[float, Floats]:
    """How plainly the samples are of two colours, and the weights of the light's terms and of the step."""
    for _ in range(_SPLITS):
        both = np.column_stack([terms, _upper_group(guess)])
        weights, unevenness = fitted(both, logs, np.zeros(len(logs)))
        guess = logs - terms @ weights[:-1]
    return float(np.linalg.norm(weights[-1])) / (unevenness + 1e-6), weights


def _two_colours(overview: Overview) -> tuple[_Colour, _Colour] | None:
    sample = overview.sampled(np.ones(overview.shape, bool))
    logs, terms = overview.logs[sample], overview.terms(*sample)
    # Where the light varies more than the two colours do, their hues still tell them apart.
    guesses = (logs, logs - logs.mean(axis=1, keepdims=True))[: logs.shape[1]]
    contrast, weights = max((_split(logs, terms, guess) for guess in guesses), key=lambda split: split[0])
    step = weights[-1]
    if contrast < _LEAST_CONTRAST or np.linalg.norm(step) < _LEAST_STEP:
        return None
    first = overview.surface(weights[:-1])
    is_second = (overview.logs - first) @ step > step @ step / 2
    return _Colour(first, ~is_second), _Colour(first + step, is_second)


def _rim(cells: Array) -> Array:
    return np.concatenate([cells[0], cells[-1], cells[:, 0], cells[:, -1]])


def _detail(overview: Overview, cells: Array) -> float:
    """Away from their edges, which are full of detail."""
    depth_px = overview.depth_px(cells)
    return float(np.median(overview.detail[depth_px >= min(24, depth_px.max())])) + 1e-4


def _belt_and_leather(overview: Overview) -> tuple[_Colour, _Colour] | None:
    colours = _two_colours(overview)
    if colours is None or min(colour.cells.mean() for colour in colours) < _LEAST_BELT_SHARE:
        return None
    inner, outer = sorted(colours, key=lambda colour: _rim(colour.cells).mean())
    outer_detail = _detail(overview, outer.cells)
    rougher = _detail(overview, inner.cells) / outer_detail
    brighter = float(np.exp((inner.logs[0, 0] - outer.logs[0, 0]).mean()))
    if rougher > _OTHER_DETAIL:
        return outer, inner
    if rougher < 1 / _OTHER_DETAIL and _rim(inner.cells).any():
        return inner, outer
    is_other = rougher < 1 / _OTHER_DETAIL or max(brighter, 1 / brighter) > _OTHER_BRIGHTNESS
    is_other = is_other or outer_detail < _BARE_DETAIL
    return (outer, inner) if is_other and inner.cells.mean() > _LEAST_PLAIN_PIECE_SHARE else None


def _unlikeness(overview: Overview, belt: _Colour, leather: _Colour) -> Floats:
    """0 on the belt and 1 on leather. In levels, so that it is a half in a cell that is half of each."""
    belt_levels, leather_levels = (np.exp(colour.logs) - DARK_LEVELS for colour in (belt, leather))
    seen, apart = (np.linalg.norm(each - belt_levels, axis=2) for each in (overview.levels, leather_levels))
    return np.asarray(np.minimum(seen / apart, 1), np.float32)


def _feathered(cells: Array, soft: Array) -> Floats:
    """1 in these cells and 0 elsewhere, but `soft` along their edge, which places it within a cell."""
    bits = cells.astype(np.uint8)
    on_edge = cv2.morphologyEx(bits, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)) > 0
    return np.where(on_edge, np.where(cells, np.maximum(soft, 0.51), np.minimum(soft, 0.49)), bits).astype(
        np.float32
    )


def _holes(is_gap: Array, unlike: Floats) -> Array:
    """The gaps that are mostly of the belt's own colour. A pale stain is not."""
    count, labels = cv2.connectedComponents(is_gap.view(np.uint8))
    sizes, alike = (
        np.bincount(labels[cells], minlength=count) for cells in (is_gap, unlike < _HOLE_LIKENESS)
    )
    return np.asarray(((alike >= 9) & (alike > sizes / 2))[labels.astype(int)] & is_gap)


def _on_belt(overview: Overview, belt: _Colour, leather: _Colour) -> Leather | None:
    unlike = _unlikeness(overview, belt, leather)
    is_leather = overview.smoothed(unlike, 1.5) > 0.5
    found, _ = cv2.findContours(is_leather.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    if not found or is_leather[belt.cells].mean() > 0.5:
        return None
    largest, *others = sorted(found, key=cv2.contourArea, reverse=True)
    piece = cv2.drawContours(np.zeros(overview.shape, np.uint8), [largest], 0, [1], -1) > 0
    if piece.mean() < _LEAST_PIECE_SHARE or 2 * overview.depth_px(piece).max() < _NARROWEST_PIECE_PX:
        return None
    if np.mean(unlike[piece & is_leather] < _PLAINLY_LEATHER) > _MOST_VAGUE_SHARE:
        return None
    # What runs out of the picture is the machine, or a neighbour that has a picture of its own.
    last = np.subtract(overview.shape[::-1], 1)
    has_company = any(
        cv2.contourArea(other) > _SECOND_PIECE_SHARE * cv2.contourArea(largest)
        and ((other > 0) & (other < last)).all()
        for other in others
    )
    holes = _feathered(_holes(piece & ~is_leather, unlike), 1 - unlike)
    is_cut_off = bool(_rim(piece).any())
    return Leather(overview, _feathered(piece, unlike), holes, False, is_cut_off, has_company)


def find_leather(image: Image) -> Leather:
    """In a grey or BGR picture. One with no belt to be seen is all leather, or else is a bare belt."""
    overview = overview_of(image)
    parts = _belt_and_leather(overview)
    if parts and (leather := _on_belt(overview, *parts)):
        return leather
    everywhere = np.ones(overview.shape, np.float32)
    return Leather(overview, everywhere, np.zeros_like(everywhere), fills_picture=True)
