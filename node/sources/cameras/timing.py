"""From a camera's own time stamps to our clock, and to a count of frames where it keeps none."""

import math
import time
from collections import deque
from statistics import median_low

# Twice what two cheap crystals may differ by.
MOST_DRIFT = 200e-6
# No link holds a frame this long, so the camera's clock must have stalled or been set.
MOST_DELAY_S = 10.0
PERIODS_KEPT = 15


class CameraClock:
    """The frame that came soonest sets the offset between the clocks, so a late one keeps its true time."""

    def __init__(self) -> None:
        self._offset_s = math.inf
        self._last_s = -math.inf

    def taken_at_s(self, stamp_s: float | None) -> float:
        """Call it as the frame arrives."""
        now_s = time.monotonic()
        if stamp_s is None:
            return now_s
        since_s, self._last_s = stamp_s - self._last_s, stamp_s
        self._offset_s = min(self._offset_s + since_s * MOST_DRIFT, now_s - stamp_s)
        if since_s <= 0 or now_s - stamp_s - self._offset_s > MOST_DELAY_S:
            self._offset_s = now_s - stamp_s
        return stamp_s + self._offset_s


class FrameCounter:
    """Numbers the frames of a steady stream, so that a gap in their stamps leaves a gap in the numbers."""

    def __init__(self) -> None:
        self._periods_s = deque[float](maxlen=PERIODS_KEPT)
        self._last_s: float | None = None
        self._number = -1

    @property
    def period_s(self) -> float:
        return median_low(self._periods_s or [0.0])

    def number(self, stamp_s: float | None) -> int:
        last_s, self._last_s = self._last_s, stamp_s
        if stamp_s is None or last_s is None or stamp_s <= last_s:
            self._number += 1
        else:
            self._periods_s.append(stamp_s - last_s)
            self._number += max(1, round((stamp_s - last_s) / self.period_s))
        return self._number
