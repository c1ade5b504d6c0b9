"""A source's frames through stage 1, on three kinds of thread.

One thread captures, and queues a step for each frame and roll mark. A pool decodes and screens. The caller's
thread takes the steps in the order of capture, waits for each one's result and records it.
"""

import math
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from functools import partial
from queue import Empty, SimpleQueue
from threading import Event
from typing import Any

import cv2

from node.backlog import Backlog
from node.dispatch import Dispatcher
from node.recorder import Recorder
from node.screening import Screening, Setup, screen
from node.sources.frame import Frame, Roll, Source
from node.threads import usable_cores

OVERLOADED = "node overloaded: frames were dropped"

BACKLOG_BYTES = 48 << 20
TICK_S = 0.1
# How long a stopping node waits for stage 2's last answers.
LAST_ANSWERS_S = 2.0


class Pipeline:
    def __init__(
        self,
        source: Source,
        next_setup: Callable[[], Setup | None],
        dispatcher: Dispatcher,
        recorder: Recorder,
        stopping: Event,
        backlog_bytes: int = BACKLOG_BYTES,
    ) -> None:
        """`next_setup` is asked before each roll, and again and again until it has one."""
        self._source = source
        self._next_setup = next_setup
        self._dispatcher = dispatcher
        self._recorder = recorder
        self._stopping = stopping
        cores = usable_cores()
        # A frame's crops can outweigh it. Files gain nothing by queueing, so few are let in unscreened.
        self._reserved_bytes = max(
            math.prod(source.shape), 0 if source.live else backlog_bytes // (4 * cores)
        )
        self._pool = ThreadPoolExecutor(cores, "screen")
        # However large the frames are, each core has one and another waits.
        self._backlog = Backlog(max(backlog_bytes, (cores + 1) * self._reserved_bytes))
        self._steps: SimpleQueue[Callable[[], None] | None] = SimpleQueue()

    def run(self) -> None:
        """Returns when the source ends or `stopping` is set. A roll that was cut short is left open."""
        # The pool already has a thread for each core.
        cv2.setNumThreads(1)
        with self._pool, ThreadPoolExecutor(1, "capture") as thread:
            try:
                capture = thread.submit(self._capture)
                while step := self._next_step():
                    step()
                self._recorder.flush()
                capture.result()
            except BaseException:
                self._stopping.set()
                self._pool.shutdown(cancel_futures=True)
                raise

    def _capture(self) -> None:
        try:
            for roll in self._source.rolls(self._stopping):
                while (setup := self._next_setup()) is None:
                    if self._stopping.wait(TICK_S):
                        return
                self._capture_roll(roll, setup)
                if self._stopping.is_set():
                    return
                self._steps.put(self._recorder.end_roll)
        finally:
            self._steps.put(None)

    def _capture_roll(self, roll: Roll, setup: Setup) -> None:
        self._steps.put(
            partial(self._recorder.start_roll, roll.number, setup, simulated=self._source.simulated)
        )
        # A run of shed frames takes one step, so that shedding itself needs no room.
        shed_px = 0
        for frame in roll.frames:
            if self._make_room():
                self._queue_shed(shed_px, setup)
                shed_px = 0
                self._steps.put(partial(self._record, self._pool.submit(self._screen, frame, setup), setup))
            elif self._source.live:
                shed_px += self._source.shape[0] - frame.overlap_px
            if self._stopping.is_set():
                break
        self._queue_shed(shed_px, setup)

    def _make_room(self) -> bool:
        if self._source.live:
            return self._backlog.take(self._reserved_bytes, wait_s=0)
        while not self._stopping.is_set():
            if self._backlog.take(self._reserved_bytes, TICK_S):
                return True
        return False

    def _queue_shed(self, rows_px: int, setup: Setup) -> None:
        if rows_px:
            self._steps.put(partial(self._recorder.add, Screening("", rows_px, OVERLOADED), setup))

    def _screen(self, frame: Frame, setup: Setup) -> Screening:
        screening = screen(frame, self._source.shape, setup, self._dispatcher)
        self._backlog.give_back(self._reserved_bytes - screening.size_bytes)
        return screening

    def _next_step(self) -> Callable[[], None] | None:
        while True:
            try:
                return self._steps.get(timeout=TICK_S)
            except Empty:
                self._recorder.tick()

    def _record(self, pending: Future[Screening], setup: Setup) -> None:
        self._await([pending])
        screening = pending.result()
        self._await([flag.answer for flag in screening.flags])
        self._recorder.add(screening, setup)
        self._backlog.give_back(screening.size_bytes)

    def _await(self, futures: Iterable[Future[Any]]) -> None:
        while wait(futures, TICK_S).not_done:
            self._recorder.tick()
            if self._stopping.is_set():
                self._dispatcher.hurry(LAST_ANSWERS_S)
