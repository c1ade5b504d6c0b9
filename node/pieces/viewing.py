"""Pieces that pass through a free-running camera's view. Each is followed, and pictured once."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import cv2
import numpy as np

from engines.arrays import Array, Image
from engines.vision.images import ImageError
from node.pieces.belt import Belt
from node.pieces.triggers import unseen
from node.sources.cameras.capture import Capture, Lost, Report
from node.sources.frame import CountLost, Frame, unreadable
from node.sources.live import DROPPED
from protocol.geometry import PixelBox

NEVER_WHOLE = "it was never whole in the picture"

# Lengths are in the pixels of the belt's small copy. Anything smaller is dirt.
LEAST_AREA_PX = 40
LEAST_LENGTH_PX = 12
# Of belt, around a piece's picture.
MARGIN_PX = 6
# From where a piece was expected in the next picture.
REACH_PX = 48
STILL_PX = 1.5
RESTS_AFTER_S = 0.4
# A piece that is missing from this many pictures in a row has left.
GONE_AFTER = 3
# In a longer gap between pictures, a piece may have come and gone.
LONGEST_GAP_S = 0.5
COVERED_AFTER_S = 60.0
COVERED = f"something has covered the belt for {COVERED_AFTER_S:g} s"


class _Blob(NamedTuple):
    box: PixelBox
    # Of the small copy: which of its top, bottom, left and right the blob reaches.
    sides: frozenset[str]
    is_whole: bool

    @property
    def centre(self) -> complex:
        return complex(self.box.x0 + self.box.x1, self.box.y0 + self.box.y1) / 2


def _spans(sides: Iterable[str]) -> bool:
    return {"top", "bottom"} <= set(sides) or {"left", "right"} <= set(sides)


@dataclass(eq=False)
class _Followed:
    blob: _Blob
    # Where it last moved, and when.
    rest: tuple[PixelBox, float]
    step: complex = 0
    sides: set[str] = field(default_factory=set)
    has_moved: bool = False
    missing: int = 0
    # Its picture so far, and how far from the view's middle it was in that.
    best: Frame | None = None
    best_off_px: float = math.inf
    is_counted: bool = False


class Viewer:
    """A piece is pictured where it rests or is nearest the view's middle. Pieces that touch are one."""

    def __init__(self) -> None:
        self._belt: Belt | None = None
        self._followed: list[_Followed] = []
        self._last_s = self._bare_at_s = math.inf
        self.trouble: str | None = None

    def pieces_in(self, reports: Iterable[Report]) -> Iterator[Frame | CountLost]:
        is_skipping = False
        for report in reports:
            if isinstance(report, Lost):
                yield from self._lose_sight(report.reason)
            elif isinstance(report, Capture):
                is_skipping = is_skipping or bool(report.frames_lost or report.rows_lost)
                if is_skipping and report.at_s - self._last_s > LONGEST_GAP_S:
                    yield from self._lose_sight(DROPPED)
                if not report.rows_lost:
                    is_skipping = False
                    try:
                        yield from self._follow(report, report.load())
                    except ImageError as error:
                        yield from self._lose_sight(unreadable(error))
        for piece in self._followed:
            if not piece.is_counted:
                yield piece.best or unseen(NEVER_WHOLE, None)

    def _lose_sight(self, reason: str) -> Iterator[Frame | CountLost]:
        """What lies there afterwards may be another piece, and is counted."""
        followed, self._followed = self._followed, []
        yield from (piece.best for piece in followed if piece.best and not piece.is_counted)
        yield CountLost(reason)

    def _follow(self, capture: Capture, image: Image) -> Iterator[Frame | CountLost]:
        self._belt = self._belt or Belt(image)
        covered, self._last_s = self._belt.covered(image), capture.at_s
        yield from self._note_cover(covered, capture.at_s)
        self._match(_blobs_in(covered, self._belt.rim), capture.at_s)
        for piece in self._followed:
            if not piece.is_counted and (frame := self._picture_of(piece, capture, image, covered.shape)):
                piece.is_counted, piece.best = True, None
                yield frame
        self._followed = [piece for piece in self._followed if piece.missing < GONE_AFTER]

    def _note_cover(self, covered: Array, at_s: float) -> Iterator[CountLost]:
        """A change of light looks like one piece that never leaves, and hides all that follow."""
        self._bare_at_s = at_s if covered.mean() < 0.9 else min(self._bare_at_s, at_s)
        is_stuck = at_s - self._bare_at_s > COVERED_AFTER_S
        was, self.trouble = self.trouble, COVERED if is_stuck else None
        # At its end too, since another lot may have started meanwhile.
        if was != self.trouble:
            yield CountLost(COVERED)

    def _match(self, blobs: list[_Blob], at_s: float) -> None:
        """The nearest pairs first. A blob that is left over is a new piece."""
        pairs = [(_apart_px(piece, blob), piece, blob) for piece in self._followed for blob in blobs]
        unmatched = set(self._followed)
        for apart_px, piece, blob in sorted(pairs, key=lambda pair: pair[0]):
            is_near = apart_px <= REACH_PX or piece.blob.box.is_near(blob.box)
            if is_near and piece in unmatched and blob in blobs:
                unmatched.remove(piece)
                blobs.remove(blob)
                piece.step = (blob.centre - piece.blob.centre) / (piece.missing + 1)
                piece.blob, piece.missing = blob, 0
                if np.abs(np.subtract(blob.box, piece.rest[0])).max() > STILL_PX:
                    piece.rest, piece.has_moved = (blob.box, at_s), True
        for piece in unmatched:
            piece.missing += 1
        self._followed += [_Followed(blob, (blob.box, at_s)) for blob in blobs]

    def _picture_of(
        self, piece: _Followed, capture: Capture, image: Image, small_shape: tuple[int, ...]
    ) -> Frame | None:
        """Once no better one is to be had. A hand that comes and goes by one side is no piece."""
        if piece.missing >= GONE_AFTER:
            return piece.best or (unseen(NEVER_WHOLE, None, capture.name) if _spans(piece.sides) else None)
        if piece.missing:
            return None
        blob = piece.blob
        piece.sides |= blob.sides
        x, y = small_shape[1] // 2, small_shape[0] // 2
        # One that was put under a close-up camera between two pictures: no more of it will ever be shown.
        is_close_up = (
            _spans(blob.sides) and blob.box.is_near(PixelBox(x, y, x + 1, y + 1)) and not piece.has_moved
        )
        if not (blob.is_whole or is_close_up):
            # What looked like a close-up is only passing through.
            piece.best = piece.best if piece.best_off_px < math.inf else None
            return piece.best
        off_px = abs(blob.centre - complex(x, y)) if blob.is_whole else math.inf
        if off_px > piece.best_off_px + STILL_PX:
            return piece.best
        is_resting = capture.at_s - piece.rest[1] >= RESTS_AFTER_S
        if is_resting or off_px <= piece.best_off_px:
            box = blob.box if blob.is_whole else PixelBox(0, 0, small_shape[1], small_shape[0])
            piece.best, piece.best_off_px = _cut_out(capture, image, box, small_shape), off_px
        return piece.best if is_resting else None


def _apart_px(piece: _Followed, blob: _Blob) -> float:
    return abs(piece.blob.centre + piece.step * (piece.missing + 1) - blob.centre)


def _blobs_in(covered: Array, rim: Array) -> list[_Blob]:
    _, parts, stats, _ = cv2.connectedComponentsWithStats(covered)
    edges = {"top": parts[:2], "bottom": parts[-2:], "left": parts[:, :2], "right": parts[:, -2:]}
    cut_off = set(parts[rim].tolist())
    return [
        _Blob(
            PixelBox(x, y, x + width, y + height),
            frozenset(side for side, edge in edges.items() if part in edge),
            part not in cut_off,
        )
        for part, (x, y, width, height, area) in enumerate(stats.tolist())
        if part and area >= LEAST_AREA_PX and max(width, height) >= LEAST_LENGTH_PX
    ]


def _cut_out(capture: Capture, image: Image, box: PixelBox, small_shape: tuple[int, ...]) -> Frame:
    zoom = image.shape[1] / small_shape[1]
    x0, y0 = (max(0, round((edge - MARGIN_PX) * zoom)) for edge in box[:2])
    x1, y1 = (round((edge + MARGIN_PX) * zoom) for edge in box[2:])
    shown = image[y0:y1, x0:x1]
    return Frame(capture.name, shown.copy, shape=shown.shape, at_s=capture.at_s, corner_px=(x0, y0))
