"""The jobs of a node and a worker that can hang, and how long each may."""

import math

from protocol.watchdog import Watchdog

# The time-out comes first, so that the frame or region at fault is recorded before the restart.
STUCK_AFTER_TIMEOUTS = 1.5


class Watches:
    def __init__(self, watchdog: Watchdog | None = None, timeout_s: float = math.inf) -> None:
        """With no watchdog, nothing is ever taken for stuck."""
        watchdog = watchdog or Watchdog()
        limit_s = timeout_s * STUCK_AFTER_TIMEOUTS
        self.timeout_s = timeout_s
        self.capture = watchdog.watch("capture", limit_s)
        self.screening = watchdog.watch("screening", limit_s)
        self.dispatch = watchdog.watch("dispatch", limit_s)
        self.examining = watchdog.watch("stage 2", limit_s)
        self.recording = watchdog.watch("recording", limit_s)
        self.uplink = watchdog.watch("the link to the hub", limit_s)
