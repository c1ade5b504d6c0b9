"""Sorts pieces as they reach the gate. Every piece is to be rejected until its verdict says otherwise."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from threading import Lock

from node.line.odometer import Odometer
from node.signals.marking import ALARM_LASTS_S, LATEST_UM
from node.signals.settings import PieceGate
from protocol.geometry import UM_PER_MM

CROWDED = "pieces reach the gate closer together than its pulse"
MISSED = "a piece had passed the gate before it could fire"


@dataclass(eq=False)
class Passage:
    """One piece on its way to the gate."""

    # The belt's travel when it gets there: seconds, or micrometres with an encoder.
    due: float
    is_passed: bool = False
    has_arrived: bool = False


class Gate:
    """Any thread may use it."""

    def __init__(
        self,
        point: PieceGate,
        odometer: Odometer,
        is_blind: Callable[[], bool],
        *,
        is_for_good: bool,
        is_real: bool = True,
        now_s: Callable[[], float] = time.monotonic,
    ) -> None:
        """It is on for good pieces, or else for all others. While `is_blind`, pieces may pass unseen."""
        self.point = point
        self.is_for_good = is_for_good
        # False in a dry run.
        self.is_real = is_real
        self._odometer = odometer if point.downstream_mm else None
        self._is_blind = is_blind
        self._now_s = now_s
        self._pulse_s = point.pulse_ms / 1_000
        self._distance = (point.downstream_mm or 0) * UM_PER_MM or (point.after_ms or 0) / 1_000
        self._latest = LATEST_UM if self._odometer else self._pulse_s
        self._lock = Lock()
        self._coming: list[Passage] = []
        self._passing_until_s = self._rejecting_until_s = -math.inf
        self._losses = odometer.losses
        self._fault = (-math.inf, "")
        # Whatever lies between the camera and the gate at the start was not seen.
        self.expect_unseen()

    @property
    def alarm(self) -> str | None:
        at_s, fault = self._fault
        return fault if self._now_s() - at_s < ALARM_LASTS_S else None

    def expect(self, seen_at_s: float) -> Passage:
        seen = self._odometer.at(seen_at_s) if self._odometer else seen_at_s
        passage = Passage((self._travel() if seen is None else seen) + self._distance)
        with self._lock:
            self._coming.append(passage)
        return passage

    def expect_unseen(self) -> None:
        """Pieces may have passed the camera up to now, nobody knows when."""
        self._unseen_until = self._travel() + self._distance

    def is_too_late(self, passage: Passage) -> bool:
        return passage.has_arrived or self._travel() >= passage.due

    def let_pass(self, passage: Passage) -> bool:
        """False if it is rejected all the same: it is there already, or travels among unseen pieces."""
        with self._lock:
            is_among_unseen = not self.is_for_good and passage.due <= self._unseen_until
            passage.is_passed = not (self.is_too_late(passage) or is_among_unseen)
            return passage.is_passed

    def is_on(self) -> bool:
        with self._lock:
            if self._odometer and (self._odometer.alarm or self._odometer.losses != self._losses):
                self._lose_places(self._odometer.losses)
            elif self._is_blind():
                self.expect_unseen()
            now_s, travel = self._now_s(), self._travel()
            for passage in self._coming:
                if travel >= passage.due:
                    self._arrive(passage, now_s, travel - passage.due)
            self._coming = [passage for passage in self._coming if not passage.has_arrived]
            is_rejecting = now_s < self._rejecting_until_s
            if self.is_for_good:
                return now_s < self._passing_until_s and not is_rejecting
            return is_rejecting or travel <= self._unseen_until

    def _arrive(self, passage: Passage, now_s: float, overshoot: float) -> None:
        passage.has_arrived = True
        if overshoot > self._latest:
            # A pulse now would be another piece's.
            if passage.is_passed == self.is_for_good:
                self._fault = now_s, MISSED
            return
        if now_s < max(self._passing_until_s, self._rejecting_until_s):
            self._fault = now_s, CROWDED
        if passage.is_passed:
            self._passing_until_s = now_s + self._pulse_s
        else:
            self._passing_until_s, self._rejecting_until_s = -math.inf, now_s + self._pulse_s

    def _lose_places(self, losses: int) -> None:
        """With the encoder's count goes the place of every piece that is on its way."""
        for passage in self._coming:
            passage.has_arrived = True
        self._coming, self._losses = [], losses
        self.expect_unseen()

    def _travel(self) -> float:
        return self._odometer.now_um if self._odometer else self._now_s()
