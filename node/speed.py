"""The line's speed, from readings of its odometer or of its count of pieces."""

import time
from collections import deque


class Speedometer:
    def __init__(self, window_s: float) -> None:
        self._window_s = window_s
        self._readings: deque[tuple[float, float]] = deque()

    def per_min(self, reading: float) -> float:
        now_s = time.monotonic()
        self._readings.append((now_s, reading))
        while len(self._readings) > 2 and self._readings[0][0] < now_s - self._window_s:
            self._readings.popleft()
        then_s, then = self._readings[0]
        return round(max(reading - then, 0) * 60 / max(now_s - then_s, 1e-3), 1)
