"""Pieces that are longer than a picture, put together from frames whose places along the belt are known."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import groupby

import numpy as np

from engines.arrays import Image
from engines.vision.images import MOST_PIXELS, ImageError
from node.pieces.belt import Belt
from node.pieces.triggers import unseen
from node.sources.frame import CountLost, Frame, Jump, Missed, Passing, unreadable

TOO_LONG = f"it went on for over {MOST_PIXELS // 10**6} megapixels"
CUT_SHORT = "the pictures ended before it did"
LATE_START = "the belt ran before the camera gave a frame"

# Each of these is a share of the picture's width. A row with less on it is bare.
LEAST_COVER = 0.01
# So much bare belt ends a piece, and is kept at each end of its picture.
MARGIN = 0.03
# Anything shorter is dirt.
LEAST_LENGTH = 0.03
# A camera that the belt triggers gives its first frame once so many frames of belt have passed, at most.
FIRST_FRAME_WITHIN = 2


@dataclass
class _Begun:
    # The frame in which it began.
    first: Frame
    strips: list[Image]
    rows_px: int = 0
    # Since its last row.
    bare_px: int = 0
    fault: str | None = None

    def add(self, strip: Image, *, is_bare: bool) -> None:
        self.bare_px = self.bare_px + len(strip) if is_bare else 0
        self.rows_px += len(strip)
        if self.rows_px * strip.shape[1] > MOST_PIXELS:
            self.fault, self.strips = TOO_LONG, []
        else:
            self.strips.append(strip)


class Scanner:
    """Pieces that lie side by side, with no bare row between them, are one."""

    def __init__(self) -> None:
        self._belt: Belt | None = None
        self._width_px = 0
        # The latest bare rows, if there are any.
        self._before: list[Image] = []
        self._begun: _Begun | None = None
        # Why the rows just before were not seen. A piece that begins at once began among them.
        self._gap: str | None = None
        self._gap_px = 0.0

    def pieces_in(self, passings: Iterable[Passing]) -> Iterator[Frame | CountLost]:
        first_at_px = 0
        for passing in passings:
            if isinstance(passing, Jump):
                first_at_px = passing.at_px
            elif isinstance(passing, Frame):
                try:
                    image = passing.load()
                    if first_at_px > FIRST_FRAME_WITHIN * len(image):
                        yield from self._miss(LATE_START, first_at_px)
                    first_at_px = 0
                    yield from self._scan(passing, image)
                except ImageError as error:
                    yield from self._miss(unreadable(error), 0)
            elif isinstance(passing, Missed):
                yield from self._miss(passing.reason, passing.rows_px)
            else:
                yield from self._miss(passing.reason, math.inf)
        if self._begun:
            self._begun.fault = self._begun.fault or (None if self._begun.bare_px else CUT_SHORT)
            yield from self._end(None)

    def _miss(self, reason: str, rows_px: float) -> Iterator[CountLost]:
        """A short gap within a piece spoils only that one. Any other may hide more."""
        self._gap, self._gap_px = reason, rows_px + (self._gap_px if self._gap else 0)
        self._before.clear()
        if self._begun:
            self._begun.fault = self._begun.fault or reason
        if self._begun is None or self._gap_px > self._width_px:
            yield CountLost(reason)

    def _scan(self, frame: Frame, image: Image) -> Iterator[Frame]:
        self._belt = self._belt or Belt(image)
        cover, self._width_px = self._belt.covered(image).mean(axis=1), image.shape[1]
        is_bare = cover[np.arange(len(image)) * len(cover) // len(image)] < LEAST_COVER
        onwards = slice(None, None, -1 if frame.rows_reversed else 1)
        rows, at_px = image[onwards], frame.overlap_px
        for are_bare, run in groupby(is_bare[onwards][at_px:]):
            strip = rows[at_px : at_px + len(list(run))]
            at_px += len(strip)
            if are_bare:
                yield from self._take_bare(strip, frame)
            else:
                self._take_covered(strip, frame)
            self._gap = None

    def _take_covered(self, strip: Image, frame: Frame) -> None:
        if self._begun is None:
            self._begun = _Begun(frame, [*self._before], fault=self._gap)
        self._begun.add(strip, is_bare=False)
        self._begun.fault = self._begun.fault or frame.doubt

    def _take_bare(self, strip: Image, frame: Frame) -> Iterator[Frame]:
        margin_px = round(MARGIN * self._width_px)
        if self._begun:
            self._begun.add(strip[: margin_px - self._begun.bare_px], is_bare=True)
            if self._begun.bare_px >= margin_px:
                yield from self._end(frame.at_s)
        self._before = [np.concatenate([*self._before, strip[-margin_px:]])[-margin_px:]]

    def _end(self, at_s: float | None) -> Iterator[Frame]:
        begun, self._begun = self._begun, None
        assert begun is not None
        first = begun.first
        if begun.fault == TOO_LONG:
            yield unseen(TOO_LONG, at_s, first.name)
        elif begun.fault or begun.rows_px - begun.bare_px >= LEAST_LENGTH * self._width_px:
            # Turned back, since a hide that is mirrored would be cut wrongly.
            image = np.concatenate(begun.strips)[:: -1 if first.rows_reversed else 1]
            load = partial(np.ascontiguousarray, image)
            yield Frame(
                first.name, load, doubt=begun.fault, shape=image.shape, at_s=at_s, corner_px=(0, None)
            )
