"""A camera's fixed pattern: the lines of a line-scan sensor, and dust on the glass."""

import io
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from engines.arrays import Array, Floats

PATTERN_NAME = "camera.npz"
# With fewer frames than this, the camera's pattern cannot be told from the cloth's.
_LEAST_FRAMES = 5
_SPOT_CELL_PX = 4
# Anything wider is the cloth's.
_WIDEST_LINE_PX = 7
_WIDEST_SPOT_CELLS = 12
_STANDS_OUT_BY = 5


@dataclass(frozen=True)
class CameraPattern:
    """What the camera adds to each pixel, as a fraction of the brightness."""

    # One value for each column of the frame.
    lines: Floats
    # One value for each 4 x 4 pixels of the frame, nearly all zero.
    spots: Floats

    def describe(self) -> list[str]:
        starts = np.flatnonzero(np.diff((self.lines != 0).astype(int), prepend=0) > 0) + 1
        spots = cv2.connectedComponents((self.spots != 0).view(np.uint8))[0] - 1
        found = [f"a line at column {column}" for column in starts] + [f"{spots} spots of dust"] * (spots > 0)
        if not found:
            return []
        return [
            f"Taken for the camera's own, and ignored in frames {len(self.lines)} px wide: {', '.join(found)}. "
            "If one is in the cloth, learn again from other cloth."
        ]

    def to_bytes(self) -> bytes:
        content = io.BytesIO()
        np.savez(content, lines=self.lines, spots=self.spots)
        return content.getvalue()

    @classmethod
    def from_bytes(cls, content: bytes) -> "CameraPattern":
        with np.load(io.BytesIO(content)) as arrays:
            return cls(arrays["lines"], arrays["spots"])


class PatternRemover:
    """Takes a pattern out of the frames of the camera that it was noted on: those of that width."""

    def __init__(self, pattern: CameraPattern) -> None:
        self._width_px = len(pattern.lines)
        self._spot_rows = len(pattern.spots)
        self._columns = np.flatnonzero(pattern.lines)
        self._line_gains = 1 / (1 + pattern.lines[self._columns])
        spots = cv2.resize(pattern.spots, None, fx=_SPOT_CELL_PX, fy=_SPOT_CELL_PX)
        self._pixels = np.nonzero(spots)
        self._spot_gains = 1 / (1 + spots[self._pixels])

    def __call__(self, grey: Array) -> Array:
        if grey.shape[1] != self._width_px or not len(self._columns) + len(self._spot_gains):
            return grey
        grey = grey.copy()
        grey[:, self._columns] = np.minimum(grey[:, self._columns] * self._line_gains + 0.5, 255)
        if len(grey) // _SPOT_CELL_PX == self._spot_rows:
            grey[self._pixels] = np.minimum(grey[self._pixels] * self._spot_gains + 0.5, 255)
        return grey


def _standing_out(fixed: Array, least: float) -> Array:
    return np.asarray(np.abs(fixed) > max(least, _STANDS_OUT_BY * 1.48 * float(np.median(np.abs(fixed)))))


def note_pattern(departures: Sequence[Floats]) -> CameraPattern | None:
    """From whole frames of one size, each pixel as a fraction off good cloth, and zero off the cloth."""
    if len(departures) < _LEAST_FRAMES:
        return None
    columns = np.median([frame.mean(0) for frame in departures], axis=0).astype(np.float32)
    window = np.lib.stride_tricks.sliding_window_view(
        np.pad(columns, _WIDEST_LINE_PX, "edge"), 2 * _WIDEST_LINE_PX + 1
    )
    lines = columns - np.median(window, axis=1)
    on_cloth = columns != 0
    is_line = np.zeros(len(lines), np.uint8)
    is_line[on_cloth] = _standing_out(lines[on_cloth], 0.01) if on_cloth.any() else 0
    lines *= cv2.dilate(is_line[None], np.ones((1, 3), np.uint8))[0]

    size = tuple(side // _SPOT_CELL_PX for side in departures[0].shape[::-1])
    small = [
        cv2.resize(cv2.blur(frame - lines, (5, 5)), size, interpolation=cv2.INTER_AREA)
        for frame in departures
    ]
    spots = np.median(small, axis=0)
    # Dust darkens every frame. Chance, or a few flawed frames, does not.
    in_nearly_all = np.mean([frame < spots / 3 for frame in small], axis=0) > 0.85
    is_spot = np.zeros(spots.shape, np.uint8)
    if spots.any():
        is_spot[spots != 0] = _standing_out(spots[spots != 0], 0.02)
    is_spot &= in_nearly_all & (spots < 0)
    _, labels, boxes, _ = cv2.connectedComponentsWithStats(cv2.dilate(is_spot, np.ones((3, 3), np.uint8)))
    is_small = np.maximum(boxes[:, cv2.CC_STAT_WIDTH], boxes[:, cv2.CC_STAT_HEIGHT]) <= _WIDEST_SPOT_CELLS
    spots *= is_small[labels] & (labels > 0)
    return CameraPattern(
        np.maximum(lines, -0.9).astype(np.float32), np.maximum(spots, -0.9).astype(np.float32)
    )
