"""A source's frames on their way to a verdict, on three kinds of thread.

One thread captures, and queues a step for each frame and roll mark. A pool decodes and screens. The caller's
thread takes the steps in the order of capture, waits for each one's result and records it.
"""

import math
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from queue import Empty
from threading import Event
from typing import Any

import cv2

from engines.cores import usable_cores
from node.backlog import Backlog
from node.conductor import Conductor, Step
from node.recorder import Recorder
from node.screening import Setup
from node.sources.frame import Passing, Roll, Source
from node.tap import Tap
from node.watches import Watches
from protocol.watchdog import Watch

SCREENING_HUNG = "screening hung"

BACKLOG_BYTES = 48 << 20
TICK_S = 0.1
# How long a stopping node goes on recording. What is left is the next run's, as after a crash.
DRAIN_S = 2.0


class _OutOfTimeError(Exception):
    pass


class _Heeded:
    """The request to stop, as a source sees it. One that still asks is not stuck, though it has no frame."""

    def __init__(self, stopping: Event, watch: Watch) -> None:
        self._stopping = stopping
        self._watch = watch

    def is_set(self) -> bool:
        self._watch.beat()
        return self._stopping.is_set()

    def wait(self, timeout: float) -> bool:
        self._watch.rest()
        self._stopping.wait(timeout)
        return self.is_set()


class Conveyor(ABC):
    """What cloth and pieces share: the threads, the marks, and the bound on what is in hand."""

    def __init__(
        self,
        source: Source,
        next_setup: Callable[[], Setup | None],
        recorder: Recorder,
        stopping: Event,
        watches: Watches,
        backlog_bytes: int,
    ) -> None:
        """`next_setup` is asked before each roll, and again and again until it has one."""
        self._source = source
        self._next_setup = next_setup
        self._recorder = recorder
        self._stopping = stopping
        self._watches = watches
        self._heeded = _Heeded(stopping, watches.capture)
        self._drained_by_s = self._recording_since_s = math.inf
        cores = usable_cores()
        # However large the frames are, each core has one and each camera has another waiting.
        self._least_frames = cores + len(recorder.tracks)
        self._pool = ThreadPoolExecutor(cores, "screen")
        self._backlog = Backlog(backlog_bytes)
        self.conductor = Conductor(recorder)
        # One for each camera. Articles are learned from the first.
        self.taps = [Tap() for _ in recorder.tracks]
        self.tap = self.taps[0]

    @property
    def held_up_s(self) -> float:
        """How long inspection has been on one step, such as waiting for a frame's result."""
        return max(
            time.monotonic() - self._recording_since_s,
            self._watches.capture.quiet_s,
            self._watches.recording.quiet_s,
        )

    @property
    def backlog_share(self) -> float:
        """Files wait for room, so they are never behind."""
        return self._backlog.share if self._source.live else 0.0

    @abstractmethod
    def _take(self, passing: Passing) -> None:
        """On the thread that captures. It gives the conductor a step."""

    def run(self) -> None:
        """Returns when the source ends or `stopping` is set. A roll that was cut short is left open."""
        # The pool already has a thread for each core.
        cv2.setNumThreads(1)
        with ThreadPoolExecutor(1, "capture") as thread:
            try:
                capture = thread.submit(self._capture)
                with self._watches.recording:
                    with suppress(_OutOfTimeError):
                        while step := self._next_step():
                            self._recording_since_s = time.monotonic()
                            step()
                            self._recording_since_s = math.inf
                    self._recorder.flush()
                capture.result()
            except BaseException:
                self._stopping.set()
                raise
            finally:
                self._pool.shutdown(cancel_futures=True)

    def _capture(self) -> None:
        try:
            with self._watches.capture:
                for roll in self._source.rolls(self._heeded):
                    while (setup := self._next_setup()) is None:
                        if self._heeded.wait(TICK_S):
                            return
                    self._capture_roll(roll, setup)
                    if self._heeded.is_set():
                        return
                    self.conductor.end_source_roll()
        finally:
            self.conductor.steps.put(None)

    def _capture_roll(self, roll: Roll, setup: Setup) -> None:
        self._recorder.length_from = roll.length_from
        self.conductor.begin_source_roll(roll.number, setup)
        for passing in roll.frames:
            self._take(passing)
            if self._heeded.is_set():
                break
        self.conductor.add(lambda _: self._recorder.flush)

    def _make_room(self, size_bytes: int) -> bool:
        self._backlog.allow(self._least_frames * size_bytes)
        if self._source.live:
            return self._backlog.take(size_bytes, wait_s=0)
        while not self._heeded.is_set():
            if self._backlog.take(size_bytes, TICK_S):
                return True
        return False

    def _next_step(self) -> Step | None:
        while True:
            self._carry_on()
            try:
                return self.conductor.steps.get(timeout=TICK_S)
            except Empty:
                self._recorder.tick()

    def _await(self, future: Future[Any], timeout_s: float = math.inf) -> bool:
        while not future.done() and wait([future], TICK_S).not_done:
            self._recorder.tick()
            self._carry_on()
            if (timeout_s := timeout_s - TICK_S) <= 0:
                return False
        return True

    def _carry_on(self) -> None:
        self._watches.recording.beat()
        if self._stopping.is_set():
            self._drained_by_s = min(self._drained_by_s, time.monotonic() + DRAIN_S)
            if time.monotonic() > self._drained_by_s:
                raise _OutOfTimeError
