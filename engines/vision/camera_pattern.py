"""A camera's fixed pattern: the lines of a line-scan sensor, and dust on the glass."""

import io
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from engines.arrays import Array, Floats
from engines.vision.medians import MAD_TO_SPREAD, running_median

PATTERN_NAME = "camera.npz"
# With fewer frames than this, the camera's pattern cannot be told from the cloth's.
_LEAST_FRAMES = 5
# A speck on a line-scan sensor's glass comes and goes, so its line need not be in every frame.
_LEAST_LINE_FRAMES, _LEAST_LINE_SHARE = 3, 0.3
# A line in fewer than most frames is the camera's only if it is no stronger than a speck makes it.
_STRONGEST_PASSING_LINE = 0.15
# A frame's line is taken out up to this many times its noted strength. Any more is the cloth's.
_MOST_LINE_GAIN = 1.4
# Each line costs time in every frame, and the weaker ones raise nothing.
_MOST_LINES = 12
_SPOT_CELL_PX = 4
# Anything wider is the cloth's.
_WIDEST_LINE_PX = 10
_WIDEST_SPOT_CELLS = 12


@dataclass(frozen=True)
class CameraPattern:
    """What the camera adds to each pixel, as a fraction of the brightness. Nearly all of it is zero."""

    # One value for each column of the frame.
    lines: Floats
    # One value for each 4 x 4 pixels of the frame.
    spots: Floats

    def describe(self) -> list[str]:
        columns = [str(run.start + int(np.abs(self.lines[run]).argmax())) for run in _runs(self.lines != 0)]
        spots = cv2.connectedComponents((self.spots != 0).view(np.uint8))[0] - 1
        lines = (
            f"lines at columns {', '.join(columns)}"
            if len(columns) > 1
            else f"a line at column {''.join(columns)}"
        )
        found = [lines] * bool(columns) + [f"dust spots: {spots}"] * bool(spots)
        if not found:
            return []
        return [
            f"Taken for the camera's own, and ignored in frames {len(self.lines)} px wide: "
            f"{'; '.join(found)}. If one is in the cloth, learn again from other cloth."
        ]

    def to_bytes(self) -> bytes:
        content = io.BytesIO()
        np.savez(content, lines=self.lines, spots=self.spots)
        return content.getvalue()

    @classmethod
    def from_bytes(cls, content: bytes) -> "CameraPattern":
        with np.load(io.BytesIO(content)) as arrays:
            return cls(arrays["lines"], arrays["spots"])


def _runs(is_set: Array) -> list[slice]:
    ends = np.flatnonzero(np.diff(is_set, prepend=False, append=False)).tolist()
    return [slice(start, stop) for start, stop in zip(ends[::2], ends[1::2], strict=True)]


class PatternRemover:
    """Takes a pattern out of the frames of the camera that it was noted on: those of that width."""

    def __init__(self, pattern: CameraPattern) -> None:
        self._width_px, self._spot_rows = len(pattern.lines), len(pattern.spots)
        runs = _runs(pattern.lines != 0)
        self._columns = np.flatnonzero(pattern.lines)
        self._lines = pattern.lines[self._columns]
        # (lines, columns): which line each column belongs to. Then (lines, columns of cloth beside each).
        self._members = np.array(
            [(self._columns >= run.start) & (self._columns < run.stop) for run in runs], np.float32
        )
        beside = np.arange(1, _WIDEST_LINE_PX + 1)
        self._beside = np.clip(
            [[*(run.start - beside), *(run.stop + beside)] for run in runs], 0, self._width_px - 1
        )
        self._dead = self._columns[self._lines < -0.5]
        alive = np.flatnonzero(pattern.lines >= -0.5)
        self._stand_ins = alive[np.minimum(np.searchsorted(alive, self._dead), len(alive) - 1)]
        spots = cv2.resize(pattern.spots, None, fx=_SPOT_CELL_PX, fy=_SPOT_CELL_PX)
        self._spot_pixels = np.nonzero(spots)
        self._spot_gains = 1 / (1 + spots[self._spot_pixels])

    def suits(self, grey: Array) -> bool:
        return bool(grey.shape[1] == self._width_px)

    def mended(self, grey: Array) -> Array:
        """Without the dust, and without dead columns, which have nothing left to brighten."""
        has_spots = len(self._spot_gains) and len(grey) // _SPOT_CELL_PX == self._spot_rows
        if not has_spots and not len(self._dead):
            return grey
        grey = grey.copy()
        grey[:, self._dead] = grey[:, self._stand_ins]
        if has_spots:
            grey[self._spot_pixels] = np.minimum(grey[self._spot_pixels] * self._spot_gains + 0.5, 255)
        return grey

    def column_gains(self, grey: Array) -> Floats:
        """What takes the lines out of the frame, once it is mended."""
        gains = np.ones(self._width_px, np.float32)
        if len(self._columns):
            profile = cv2.reduce(grey[::3], 0, cv2.REDUCE_SUM, dtype=cv2.CV_32F)[0] + 1
            seen = profile[self._columns] / (profile[self._beside].mean(1) @ self._members) - 1
            # Only as much of each line as this frame shows, so that a wiped glass is not given one.
            strengths = (self._members @ (seen * self._lines)) / (self._members @ self._lines**2)
            shown = strengths.clip(0, _MOST_LINE_GAIN) @ self._members * self._lines
            gains[self._columns] = 1 / np.maximum(1 + shown, 0.1)
            gains[self._dead] = gains[self._stand_ins]
        return gains


def _stands_out(values: Array, spreads: float, least: float) -> Array:
    """Zeros are off the cloth, and say nothing of its spread."""
    sizes = np.abs(values)
    spread = MAD_TO_SPREAD * float(np.median(sizes[sizes > 1e-6])) if sizes.max() > 1e-6 else 0.0
    return np.asarray(sizes > max(least, spreads * spread))


def _note_lines(departures: Sequence[Floats]) -> Floats:
    profiles = np.array([frame.mean(0) for frame in departures], np.float32)
    profiles -= running_median(profiles, _WIDEST_LINE_PX + 2, _WIDEST_LINE_PX + 2)
    # A dead pixel stands out as it is. A faint line a few pixels wide does once the weave is blurred away.
    blurred = cv2.GaussianBlur(profiles, (0, 1), 1.5)
    shows = _stands_out(profiles, 7, 0.02) | _stands_out(blurred, 4, 0.005)
    is_line = shows.sum(0) >= max(_LEAST_LINE_FRAMES, _LEAST_LINE_SHARE * len(profiles))
    lines = np.zeros(profiles.shape[1], np.float32)
    for run in _runs(np.convolve(is_line, np.ones(5), "same") > 0):
        showing = shows[:, run].any(1)
        line = np.median(profiles[showing, run], axis=0)
        if showing.mean() > 0.8 or np.abs(line).max() < _STRONGEST_PASSING_LINE:
            lines[run] = np.where(line == 0, 1e-6, line)
    by_strength = sorted(_runs(lines != 0), key=lambda run: -float(lines[run] @ lines[run]))
    for run in by_strength[_MOST_LINES:]:
        lines[run] = 0
    return lines


def _note_spots(departures: Sequence[Floats]) -> Floats:
    size = tuple(side // _SPOT_CELL_PX for side in departures[0].shape[::-1])
    frames = np.array(
        [
            cv2.resize(cv2.blur(frame - frame.mean(0), (5, 5)), size, interpolation=cv2.INTER_AREA)
            for frame in departures
        ]
    )
    spots = np.median(frames, axis=0)
    # Dust darkens every frame. Chance, or a few flawed frames, does not.
    is_spot = _stands_out(spots, 5, 0.02) & (spots < 0) & ((frames < spots / 3).mean(0) > 0.85)
    grown = cv2.dilate(is_spot.view(np.uint8), np.ones((3, 3), np.uint8))
    _, labels, boxes, _ = cv2.connectedComponentsWithStats(grown)
    is_small = np.maximum(boxes[:, cv2.CC_STAT_WIDTH], boxes[:, cv2.CC_STAT_HEIGHT]) <= _WIDEST_SPOT_CELLS
    return np.asarray(np.maximum(spots * (is_small[labels.astype(int)] & (labels > 0)), -0.9), np.float32)


def note_pattern(departures: Sequence[Floats]) -> CameraPattern | None:
    """From whole frames of one size, each pixel as a fraction off good cloth, and zero off the cloth."""
    if len(departures) < _LEAST_FRAMES:
        return None
    return CameraPattern(_note_lines(departures), _note_spots(departures))
