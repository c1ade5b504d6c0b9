"""Slows guessing. After its free tries a count costs a second's wait, which doubles with each try."""

import math
import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Mapping
from dataclasses import dataclass

LONGEST_WAIT_S = 15 * 60
# One wrong password is forgotten in this time, so a tablet that a whole shift mistypes on stays usable.
FORGET_ONE_EVERY_S = 30 * 60
# More than can be added in the longest wait, so a flood of names cannot push out a count that is in force.
MOST_COUNTS = 100_000

# The counts that an attempt adds to, each with its free tries.
Counted = Mapping[tuple[str, ...], int]


@dataclass
class _Count:
    tries: float
    last_at_s: float
    closed_until_s: float = -math.inf


class Throttle:
    def __init__(self, now_s: Callable[[], float] = time.monotonic) -> None:
        self._now_s = now_s
        self._counts: OrderedDict[tuple[str, ...], _Count] = OrderedDict()
        self._lock = threading.Lock()

    def attempt(self, counted: Counted) -> int:
        """The seconds to wait. If that is 0, the attempt counts as wrong until `succeeded` is called.

        Counting first keeps a burst of guesses from all slipping through before one has failed.
        """
        with self._lock:
            now_s = self._now_s()
            counts = {key: self._counts.get(key) or _Count(0, now_s) for key in counted}
            if (wait_s := max(count.closed_until_s for count in counts.values()) - now_s) > 0:
                return math.ceil(wait_s)
            for key, count in counts.items():
                count.tries = 1 + max(0, count.tries - (now_s - count.last_at_s) / FORGET_ONE_EVERY_S)
                count.last_at_s = now_s
                if (too_many := round(count.tries) - counted[key]) >= 0:
                    count.closed_until_s = now_s + min(2 ** min(too_many, 30), LONGEST_WAIT_S)
                self._counts[key] = count
                self._counts.move_to_end(key)
            while len(self._counts) > MOST_COUNTS:
                self._counts.popitem(last=False)
            return 0

    def succeeded(self, counted: Counted) -> None:
        """Takes back only that attempt. Or a guesser could clear the count by logging in as themselves."""
        with self._lock:
            for key in counted:
                if count := self._counts.get(key):
                    count.tries -= 1
                    count.closed_until_s = -math.inf
