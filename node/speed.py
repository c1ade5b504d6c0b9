"""The line's speed, from readings of its odometer."""

import time
from collections import deque

from protocol.geometry import UM_PER_M

WINDOW_S = 4.0


class Speedometer:
    def __init__(self) -> None:
        self._readings: deque[tuple[float, int]] = deque()

    def m_per_min(self, odometer_um: int) -> float:
        now_s = time.monotonic()
        self._readings.append((now_s, odometer_um))
        while len(self._readings) > 2 and self._readings[0][0] < now_s - WINDOW_S:
            self._readings.popleft()
        then_s, then_um = self._readings[0]
        return round(max(odometer_um - then_um, 0) / UM_PER_M * 60 / max(now_s - then_s, 1e-3), 1)
