"""Which cloth lay at the machine's datum, moment by moment. It runs backwards when the cloth does."""

import logging
import math
from bisect import bisect_left, bisect_right
from operator import itemgetter
from threading import Condition

from protocol.geometry import UM_PER_M

log = logging.getLogger(__name__)

PAST_THE_START = "the cloth ran backwards, past the start of the roll"
STANDS_WHILE_RUNNING = "the machine says that it runs, but no cloth is counted"

# A frame may wait this long to be placed.
REMEMBERED_S = 30.0
MOST_PAST_THE_START_UM = 2 * UM_PER_M
# A machine says that it runs a little before its cloth moves.
STARTING_S = 5.0
_MOVED_UM = 1_000

# When, on `time.monotonic()`, and where.
Reading = tuple[float, float]
_TIME = itemgetter(0)


class Odometer:
    """Any thread may use it."""

    def __init__(self, at_um: float = 0.0) -> None:
        self._changed = Condition()
        self._readings: list[Reading] = []
        self._um = self._furthest_um = self._roll_from_um = at_um
        self._last_move: Reading = (math.inf, at_um)
        self._doubts: dict[object, str] = {}
        self._loss: str | None = None
        # How often it has lost count.
        self.losses = 0
        # What the machine itself says, where it is wired to say so.
        self.is_running: bool | None = None
        # The camera that feeds it, where cameras do.
        self.feeder: object = None
        # Which run of the lead node's odometer it repeats, on the line's other nodes.
        self.run: int | None = None

    @property
    def now_um(self) -> int:
        return round(self._um)

    @property
    def furthest_um(self) -> float:
        return self._furthest_um

    @property
    def read_at_s(self) -> float:
        with self._changed:
            return self._readings[-1][0] if self._readings else -math.inf

    @property
    def alarm(self) -> str | None:
        """Why it cannot be trusted just now."""
        return next(iter(self._doubts.copy().values()), None)

    def advance(self, at_s: float, moved_um: float) -> None:
        with self._changed:
            self.note(at_s, self._um + moved_um)

    def run_on(self, until_s: float, um_per_s: float) -> None:
        """Does nothing for a time that it has passed."""
        with self._changed:
            if until_s > self.read_at_s:
                self.advance(until_s, um_per_s * (until_s - self.read_at_s) if self._readings else 0)

    def note(self, at_s: float, um: float) -> None:
        with self._changed:
            at_s = max(at_s, self.read_at_s)
            self._readings.append((at_s, um))
            if self._readings[0][0] < at_s - 2 * REMEMBERED_S:
                del self._readings[: bisect_left(self._readings, at_s - REMEMBERED_S, key=_TIME)]
            self._um, self._furthest_um = um, max(um, self._furthest_um)
            self._changed.notify_all()

    def at(self, at_s: float, wait_s: float = 0.0) -> float | None:
        """Between the readings on either side. None if there is no later one, even after the wait."""
        with self._changed:
            if not self._changed.wait_for(lambda: self.read_at_s >= at_s, max(wait_s, 0)):
                return None
            later = bisect_left(self._readings, at_s, key=_TIME)
            (from_s, from_um), (to_s, to_um) = self._readings[max(later - 1, 0)], self._readings[later]
            return from_um + (to_um - from_um) * (at_s - from_s) / (to_s - from_s) if later else to_um

    def readings_after(self, at_s: float) -> list[Reading]:
        with self._changed:
            return self._readings[bisect_right(self._readings, at_s, key=_TIME) :]

    def hand_over(self, was: object, feeder: object) -> bool:
        """False if another has taken over from `was` first."""
        with self._changed:
            if self.feeder is was:
                self.feeder = feeder
            return self.feeder is feeder

    def follow(self, run: int) -> None:
        """Forgets all that it has read."""
        with self._changed:
            self._readings, self._roll_from_um, self.run = [], -math.inf, run

    def start_roll(self) -> None:
        """All cloth from here on is new, however far the last roll was wound back."""
        with self._changed:
            self._roll_from_um = self._um = self._furthest_um

    def doubt(self, who: object, reason: str | None) -> None:
        """No roll keeps its count until `who` takes this back, with None."""
        if reason is None:
            self._doubts.pop(who, None)
        elif self._doubts.get(who) != reason:
            self._doubts[who] = reason
            self.lose_count(reason)

    def lose_count(self, reason: str) -> None:
        log.warning("The count is lost: %s.", reason)
        with self._changed:
            self._loss = reason
            self.losses += 1

    def take_loss(self, now_s: float) -> str | None:
        """Why the count was lost since this was last asked, or is still being lost."""
        with self._changed:
            too_far_back = self._um < self._roll_from_um - MOST_PAST_THE_START_UM
            self.doubt(PAST_THE_START, PAST_THE_START if too_far_back else None)
            moved_at_s, moved_to_um = self._last_move
            if not self.is_running or now_s < moved_at_s or abs(self._um - moved_to_um) > _MOVED_UM:
                self._last_move = (now_s, self._um)
            stands = now_s > self._last_move[0] + STARTING_S
            self.doubt(STANDS_WHILE_RUNNING, STANDS_WHILE_RUNNING if stands else None)
            loss, self._loss = self._loss, None
            return loss or self.alarm
