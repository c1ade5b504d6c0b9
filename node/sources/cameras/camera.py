"""Any live camera, read on a thread of its own, timed out and connected again."""

import logging
import time
from collections import deque
from collections.abc import Callable, Generator
from contextlib import closing
from dataclasses import replace
from math import prod
from threading import Condition, Event, Thread

import numpy as np

from node.sources.cameras.capture import CameraError, Capture, Lost, Quiet, Report
from node.sources.cameras.settings import LiveCamera
from node.sources.frame import Stopping
from protocol.errors import InputError

log = logging.getLogger(__name__)

# One connection, which raises once it is lost. With no frame to give, it may yield None if none is due, or
# `Quiet` if one is, so that it can be closed or timed out without waiting for the camera.
Connection = Generator[Capture | Quiet | None, None, None]
Connect = Callable[[], Connection]

REPORT_EVERY_S = 0.1
RETRY_AFTER_S = 1.0
# Finding a GigE camera or waiting for a stream's key frame takes longer than any frame does.
CONNECTING_S = 15.0
MOST_WAITING_BYTES = 256 << 20
# A driver's own time-out gives a better reason than ours, so it is left to fire first.
GRACE_S = 1.0


class Camera:
    """`shape` is that of its first frame, unless given. Frames of any other shape are refused."""

    def __init__(self, settings: LiveCamera, connect: Connect, shape: tuple[int, ...] | None = None) -> None:
        self.settings, self._connect, self.shape = settings, connect, shape
        # Also one that is refused, so that a camera which has changed can be calibrated again.
        self.latest: Capture | None = None

    def reports(self, stopping: Stopping) -> Generator[Report, None, None]:
        """Yields at least every `REPORT_EVERY_S`. The camera is held until this ends or is closed."""
        trouble: str | None = None
        while not stopping.is_set():
            with closing(_Reader(self._connect, self.settings.timeout_s)) as reader:
                try:
                    while not stopping.is_set():
                        if capture := reader.next():
                            capture = self._admitted(capture)
                        if trouble and (capture or reader.is_waiting_for_trigger):
                            log.info("The camera is back.")
                            trouble = None
                        yield capture or _without_frame(trouble)
                    return
                except CameraError as error:
                    if trouble != (trouble := f"camera lost: {str(error).rstrip('.')}"):
                        log.warning("%s.", trouble.replace("camera", "Camera", 1))
                    yield _without_frame(trouble)
            for _ in range(round(RETRY_AFTER_S / REPORT_EVERY_S)):
                if stopping.wait(REPORT_EVERY_S):
                    return
                yield _without_frame(trouble)

    def _admitted(self, capture: Capture) -> Capture:
        self.latest = capture = _turned(capture, self.settings.turn_deg)
        self.shape = self.shape or capture.shape
        if capture.shape != self.shape:
            raise CameraError(
                f"it sends {_size(capture.shape)} frames where {_size(self.shape)} are expected, "
                "so positions would be wrong. Set it back, or calibrate it again"
            )
        return replace(capture, at_s=capture.at_s - self.settings.latency_ms / 1000)


def _without_frame(trouble: str | None) -> Quiet | Lost:
    return Lost(time.monotonic(), trouble) if trouble else Quiet(time.monotonic())


def _size(shape: tuple[int, ...]) -> str:
    return f"{shape[1]} x {shape[0]} px {'colour' if shape[2:] else 'grey'}"


def _turned(capture: Capture, turn_deg: int) -> Capture:
    if not turn_deg:
        return capture
    rows_px, width_px, *channels = capture.shape
    shape = capture.shape if turn_deg == 180 else (width_px, rows_px, *channels)
    return replace(
        capture,
        load=lambda: np.ascontiguousarray(np.rot90(capture.load(), -turn_deg // 90)),
        shape=shape,
        # What was lost no longer lies in the last rows.
        rows_lost=shape[0] if capture.rows_lost else 0,
    )


class _Reader:
    """Takes frames as they come, so that they are stamped then, however late they are asked for."""

    def __init__(self, connect: Connect, timeout_s: float) -> None:
        self._timeout_s = timeout_s
        self._waiting = deque[Capture]()
        self._changed = Condition()
        self._closing = Event()
        self._failure: CameraError | None = None
        self._due_s = time.monotonic() + CONNECTING_S + timeout_s
        self._last_number: int | None = None
        self.is_waiting_for_trigger = False
        # A daemon, since a driver that hangs can only be left behind.
        self._thread = Thread(target=self._read, args=[connect], name="camera", daemon=True)
        self._thread.start()

    def next(self) -> Capture | None:
        with self._changed:
            self._changed.wait_for(lambda: self._waiting or self._failure, REPORT_EVERY_S)
            if self._waiting:
                return self._counted(self._waiting.popleft())
            if self._failure:
                raise self._failure
            if time.monotonic() > self._due_s:
                raise CameraError(f"no frame for {self._timeout_s:g} s")
            return None

    def close(self) -> None:
        self._closing.set()
        self._thread.join(GRACE_S)

    def _counted(self, capture: Capture) -> Capture:
        last, self._last_number = self._last_number, capture.number
        follows = last is not None and capture.number > last and capture.frames_lost is not None
        return replace(capture, frames_lost=capture.number - (last or 0) - 1 if follows else None)

    def _read(self, connect: Connect) -> None:
        try:
            with closing(connect()) as connection:
                for capture in connection:
                    if self._closing.is_set():
                        return
                    self._hold(capture)
            failure = CameraError("its stream ended")
        except InputError as error:
            failure = CameraError(str(error))
        except Exception as error:
            # Makers' drivers raise what they like, and none of it may end inspection for good.
            failure = CameraError(f"{type(error).__name__}: {error}")
        with self._changed:
            self._failure = failure
            self._changed.notify()

    def _hold(self, capture: Capture | Quiet | None) -> None:
        with self._changed:
            if isinstance(capture, Quiet):
                self._due_s = min(self._due_s, capture.at_s + self._timeout_s)
                return
            self._due_s = time.monotonic() + self._timeout_s + GRACE_S
            self.is_waiting_for_trigger = capture is None
            if capture:
                self._waiting.append(capture)
                # The gap in the numbers tells of those dropped here.
                while len(self._waiting) > max(2, MOST_WAITING_BYTES // prod(capture.shape)):
                    self._waiting.popleft()
                self._changed.notify()
