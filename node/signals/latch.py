"""The stop. It holds until somebody clears it, across a restart too."""

import logging
import uuid
from collections.abc import Callable
from pathlib import Path
from threading import Lock

from msgspec import Struct

from node.remembered import Remembered
from protocol.commands import Stop
from protocol.limits import LONGEST_TEXT

log = logging.getLogger(__name__)


class _Held(Struct, frozen=True):
    stop: Stop | None


class Latch:
    """Any thread may use it."""

    def __init__(self, state: Path, *, is_real: bool, changed: Callable[[], None] = lambda: None) -> None:
        # Kept apart, so that ending a dry run does not stop the machine for an old flaw.
        path = state / ("stop.json" if is_real else "stop-dry-run.json")
        self._is_real = is_real
        self._changed = changed
        self._lock = Lock()
        unreadable = self._new("the record of its last stop cannot be read") if path.exists() else None
        self._kept = Remembered(path, _Held(unreadable))
        self.held = self._kept.latest.stop

    def trip(self, reason: str) -> None:
        """The first reason stands."""
        with self._lock:
            if self.held is None:
                self._hold(stop := self._new(reason))
                log.warning("Alarm: %s", stop.alarm)

    def clear(self, stop_id: str, by: str) -> bool:
        """Only the stop that was seen, and never a later one."""
        with self._lock:
            if self.held is None or self.held.id != stop_id:
                return False
            self._hold(None)
        log.info("The stop was cleared by %s", by)
        return True

    def save(self) -> None:
        """Tries again, if the disk was full."""
        with self._lock:
            self._kept.set(_Held(self.held))

    def _new(self, reason: str) -> Stop:
        return Stop(uuid.uuid4().hex, reason[: LONGEST_TEXT // 2], self._is_real)

    def _hold(self, stop: Stop | None) -> None:
        # The machine is told before the disk.
        self.held = stop
        self._changed()
        self._kept.set(_Held(stop))
