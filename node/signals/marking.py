"""Fires a marker or a gate when the cloth that needs it has travelled that far."""

import math
import time
from collections.abc import Callable, Sequence
from threading import Lock

from node.signals.settings import Marker
from protocol.geometry import UM_PER_MM
from protocol.records import Segment, Sighting
from protocol.roll.joining import TOUCH_UM
from protocol.roll.spans import Spans

# Later than this, it would mark or reject good cloth instead.
LATEST_UM = 50 * UM_PER_MM
# After a longer pause than this, the cloth has moved unwatched.
LONGEST_BLINK_S = 0.1
ALARM_LASTS_S = 60.0


class Marking:
    """One thread gives it verdicts and another asks for its level. Backed-up cloth is not marked twice."""

    def __init__(
        self, marker: Marker, odometer_um: Callable[[], int], now_s: Callable[[], float] = time.monotonic
    ) -> None:
        self._marker = marker
        self._odometer_um = odometer_um
        self._now_s = now_s
        self._lock = Lock()
        self._on_until_s = self._missed_at_s = self._asked_at_s = -math.inf
        self._epoch: int | None = None
        self._start_afresh()

    def _start_afresh(self) -> None:
        self._due = Spans()
        self._judged_um: dict[str, int] = {}
        self._began_um = self._at_um = self._under_marker_um()
        self._fired_to_um = self._at_um - LATEST_UM

    @property
    def alarm(self) -> str | None:
        if self._now_s() - self._missed_at_s > ALARM_LASTS_S:
            return None
        kind = "gate" if self._marker.gate else "marker"
        return f"cloth had passed the {kind} on {self._marker.place} before it could fire"

    def note(self, stretch: Segment, flaws: Sequence[Sighting], cameras: Sequence[str]) -> None:
        with self._lock:
            if self._epoch not in (None, stretch.epoch):
                # The count was lost, and with it the place of all that was on its way.
                if any(end_um > self._at_um for _, end_um in self._due):
                    self._missed_at_s = self._now_s()
                self._start_afresh()
            self._epoch = stretch.epoch
            spans = [(each.place.along_um, each.place.along_um + each.place.length_um) for each in flaws]
            if self._marker.takes_uninspected:
                if stretch.uninspected_reason:
                    spans.append((stretch.from_um, stretch.to_um))
                # Before the first verdict lies cloth of which this run knows nothing.
                spans.append((self._judged_um.get(stretch.camera, self._at_um), stretch.from_um))
            elif any(end_um + LATEST_UM < self._at_um for _, end_um in spans):
                self._missed_at_s = self._now_s()
            for start_um, end_um in spans:
                if start_um < end_um:
                    self._due.add(start_um, end_um + TOUCH_UM)
            known = {camera: self._judged_um.get(camera, self._at_um) for camera in cameras}
            self._judged_um = known | {stretch.camera: stretch.to_um}

    def is_on(self) -> bool:
        with self._lock:
            now_s, at_um = self._now_s(), self._under_marker_um()
            was_at_um = self._at_um if now_s - self._asked_at_s < LONGEST_BLINK_S else at_um
            self._asked_at_s, self._at_um = now_s, at_um
            is_passing, ahead = False, []
            if self._marker.takes_uninspected:
                judged_um = min(self._judged_um.values(), default=self._began_um)
                if judged_um < at_um:
                    self._due.add(max(judged_um, self._fired_to_um), at_um + 1)
            for start_um, end_um in self._due:
                if start_um <= at_um:
                    is_passing |= at_um < end_um
                    if end_um + LATEST_UM < was_at_um and end_um > self._fired_to_um:
                        self._missed_at_s = now_s
                    elif start_um > self._fired_to_um:
                        self._on_until_s = now_s + self._marker.pulse_ms / 1_000
                    self._fired_to_um = max(self._fired_to_um, end_um)
                if at_um < end_um:
                    ahead.append((start_um, end_um))
            self._due = Spans(ahead)
            return now_s < self._on_until_s or (is_passing and self._marker.gate)

    def _under_marker_um(self) -> int:
        return self._odometer_um() - round(self._marker.downstream_mm * UM_PER_MM)
