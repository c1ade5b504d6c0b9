"""Tells a stuck thread from a busy or idle one, restarts the process, and keeps systemd informed.

A dead thread needs no watchdog: its exception ends the process.
"""

import logging
import os
import socket
import sys
import traceback
from collections.abc import Callable
from contextlib import suppress
from threading import Event, Thread, get_ident
from typing import NoReturn

log = logging.getLogger(__name__)

TICK_S = 0.25
# From a request to stop until the process is ended, whatever it is doing.
LONGEST_STOP_S = 10.0
STUCK_EXIT_STATUS = 70


class Watch:
    """One job, done by any number of threads. Each is watched from its `beat` until its `rest`."""

    def __init__(self, job: str = "", limit_s: float = float("inf")) -> None:
        self.job = job
        self.limit_s = limit_s
        # Time is counted in the watchdog's own ticks, so a clock that jumps or a suspended machine adds none.
        self._now_s = 0.0
        self._beats_s: dict[int, float] = {}

    def beat(self) -> None:
        self._beats_s[get_ident()] = self._now_s

    def rest(self) -> None:
        self._beats_s.pop(get_ident(), None)

    @property
    def quiet_s(self) -> float:
        """The longest that any thread has now gone without a beat."""
        return self._now_s - min(self._beats_s.copy().values(), default=self._now_s)

    def __enter__(self) -> None:
        self.beat()

    def __exit__(self, *_: object) -> None:
        self.rest()

    def tick(self) -> int | None:
        """A thread that is stuck, if any is."""
        self._now_s += TICK_S
        beats = self._beats_s.copy().items()
        return next((thread for thread, beat_s in beats if self._now_s - beat_s > self.limit_s), None)


class Watchdog:
    """Runs while it is entered. One that is never entered gives watches that nobody reads."""

    def __init__(self, stopping: Event | None = None, is_excused: Callable[[], bool] = lambda: False) -> None:
        """Time does not count while `is_excused`, which is for slow work with a time-out of its own."""
        self._is_excused = is_excused
        self._stopping = stopping or Event()
        self._watches: list[Watch] = []
        self._left = Event()
        self._thread = Thread(target=self._run, name="watchdog", daemon=True)
        self._said_stopping = False

    def watch(self, job: str, limit_s: float) -> Watch:
        self._watches.append(watch := Watch(job, limit_s))
        return watch

    def ready(self) -> None:
        _tell_systemd("READY=1")

    def __enter__(self) -> "Watchdog":
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._left.set()
        self._thread.join()
        self._say_stopping()

    def _run(self) -> None:
        stopping_for_s = 0.0
        while not self._left.wait(TICK_S):
            if self._stopping.is_set():
                self._say_stopping()
                if (stopping_for_s := stopping_for_s + TICK_S) > LONGEST_STOP_S:
                    log.critical("Still not stopped after %g s, so exiting now", LONGEST_STOP_S)
                    os._exit(STUCK_EXIT_STATUS)
            elif not self._is_excused():
                for watch in self._watches:
                    if (thread := watch.tick()) is not None:
                        _restart(watch, thread)
            # A hang that holds Python's lock stops this thread too, and that is what systemd notices.
            _tell_systemd("WATCHDOG=1")

    def _say_stopping(self) -> None:
        if not self._said_stopping:
            self._said_stopping = True
            _tell_systemd("STOPPING=1")


def _restart(watch: Watch, thread: int) -> NoReturn:
    """No thread can be killed alone. Whatever matters is on disk, as it must be for a power cut."""
    frame = sys._current_frames().get(thread)
    stack = "".join(traceback.format_stack(frame)) if frame else ""
    cause = f"{watch.job} has been stuck for {watch.limit_s:g} s"
    log.critical("Restarting, because %s at:\n%s", cause, stack.rstrip())
    if os.environ.get("NOTIFY_SOCKET"):
        _tell_systemd(f"STATUS={cause}")
    else:
        with suppress(OSError):
            os.execv(sys.executable, [sys.executable, *sys.orig_argv[1:]])
    os._exit(STUCK_EXIT_STATUS)


def _tell_systemd(state: str) -> None:
    """One datagram, as sd_notify(3) sends it. An address that starts with @ is an abstract socket."""
    if address := os.environ.get("NOTIFY_SOCKET"):
        with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender:
            target = "\0" + address[1:] if address.startswith("@") else address
            sender.sendto(state.encode(), socket.MSG_DONTWAIT, target)
