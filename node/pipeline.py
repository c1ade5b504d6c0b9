"""A source's frames through stage 1, on three kinds of thread.

One thread captures, and queues a step for each frame and roll mark. A pool decodes and screens. The caller's
thread takes the steps in the order of capture, waits for each one's result and records it.
"""

import math
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import replace
from functools import partial
from queue import Empty
from threading import Event
from typing import Any

import cv2

from engines.arrays import Image
from engines.cores import usable_cores
from node.backlog import Backlog
from node.conductor import Conductor, Step
from node.dispatch import Dispatcher
from node.gauging import Rota, gauge
from node.recorder import Recorder
from node.screening import Screening, Setup, screen
from node.sources.frame import Frame, Missed, Roll, Source
from node.tap import Glimpse, Tap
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


class Pipeline:
    def __init__(
        self,
        source: Source,
        next_setup: Callable[[], Setup | None],
        dispatcher: Dispatcher,
        recorder: Recorder,
        stopping: Event,
        watches: Watches,
        backlog_bytes: int = BACKLOG_BYTES,
        *,
        keeps_frames: bool = False,
    ) -> None:
        """`next_setup` is asked before each roll, and again and again until it has one.

        With `keeps_frames`, the recorder's listeners get each frame too.
        """
        self._source = source
        self._next_setup = next_setup
        self._dispatcher = dispatcher
        self._recorder = recorder
        self._stopping = stopping
        self._watches = watches
        self._heeded = _Heeded(stopping, watches.capture)
        self._drained_by_s = self._recording_since_s = math.inf
        cores = usable_cores()
        # A frame's crops can outweigh it. Files gain nothing by queueing, so few are let in unscreened.
        self._least_reserved_bytes = 0 if source.live else backlog_bytes // (4 * cores)
        # However large the frames are, each core has one and each camera has another waiting.
        self._least_frames = cores + len(recorder.tracks)
        self._keeps_frames = keeps_frames
        self._pool = ThreadPoolExecutor(cores, "screen")
        self._backlog = Backlog(backlog_bytes)
        self.conductor = Conductor(recorder)
        # One for each camera. Articles are learned from the first.
        self._rotas = [Rota(live=source.live) for _ in recorder.tracks]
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
            if not isinstance(passing, Frame):
                self.conductor.add_news(passing)
            elif self._make_room(self._reserved_bytes(passing)):
                self.conductor.add_frame(passing, self._shape_of(passing)[0], self._step_for)
            elif self._source.live:
                self.conductor.shed(passing.camera, self._shape_of(passing)[0] - passing.overlap_px)
            if self._heeded.is_set():
                break
        self.conductor.add(lambda _: self._recorder.flush)

    def _step_for(self, frame: Frame, setup: Setup) -> Step:
        is_gauged = self._rotas[frame.camera].is_due(math.prod(self._shape_of(frame)[:2]))
        pending = self._pool.submit(self._screen, frame, setup, is_gauged)
        if_hung = Missed(self._shape_of(frame)[0] - frame.overlap_px, SCREENING_HUNG, frame.camera)
        return partial(self._record, pending, if_hung, setup)

    def _shape_of(self, frame: Frame) -> tuple[int, ...]:
        return frame.shape or self._source.shape

    def _reserved_bytes(self, frame: Frame) -> int:
        return max(math.prod(self._shape_of(frame)), self._least_reserved_bytes)

    def _make_room(self, size_bytes: int) -> bool:
        self._backlog.allow(self._least_frames * size_bytes)
        if self._source.live:
            return self._backlog.take(size_bytes, wait_s=0)
        while not self._heeded.is_set():
            if self._backlog.take(size_bytes, TICK_S):
                return True
        return False

    def _screen(self, frame: Frame, setup: Setup, is_gauged: bool) -> Screening:
        def show(image: Image, found: Screening) -> None:
            is_clean = not (found.uninspected_reason or found.flags)
            self.taps[frame.camera].show(Glimpse(image, setup, is_clean, frame.camera))

        reserved_bytes, mount = self._reserved_bytes(frame), self._recorder.tracks[frame.camera].mount
        gauging = partial(gauge, mount=mount, dye=setup.dye) if is_gauged else None
        with self._watches.screening:
            screening = screen(
                frame, self._shape_of(frame), mount.mm_per_px, setup, self._dispatcher, show, gauging
            )
        if self._keeps_frames:
            kept = replace(frame, shape=self._shape_of(frame))
            screening = replace(screening, frame=kept, size_bytes=screening.size_bytes + reserved_bytes)
        self._backlog.give_back(reserved_bytes - screening.size_bytes)
        return screening

    def _next_step(self) -> Step | None:
        while True:
            self._carry_on()
            try:
                return self.conductor.steps.get(timeout=TICK_S)
            except Empty:
                self._recorder.tick()

    def _record(self, pending: Future[Screening], if_hung: Missed, setup: Setup) -> None:
        if not self._await(pending, self._watches.timeout_s):
            # Recorded before the watchdog restarts the node, so that the next run does not hang on it again.
            self._recorder.skip(if_hung, setup)
            pending.add_done_callback(self._free_late)
            return
        screening = pending.result()
        for flag in screening.flags:
            self._await(flag.answer)
        self._recorder.add(screening, setup)
        self._backlog.give_back(screening.size_bytes)

    def _free_late(self, pending: Future[Screening]) -> None:
        if not pending.cancelled():
            self._backlog.give_back(pending.result().size_bytes)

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
