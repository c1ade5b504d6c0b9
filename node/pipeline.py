"""Cloth's frames through stage 1, and on to the recorder."""

import math
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import replace
from functools import partial
from threading import Event

from engines.arrays import Image
from engines.cores import usable_cores
from node.conductor import Step
from node.conveyor import BACKLOG_BYTES, SCREENING_HUNG, Conveyor
from node.dispatch import Dispatcher
from node.gauging import Rota, gauge
from node.recorder import Recorder
from node.screening import Screening, Setup, screen
from node.sources.frame import Frame, Missed, Passing, Source
from node.tap import Glimpse
from node.watches import Watches


class Pipeline(Conveyor):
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
        """With `keeps_frames`, the recorder's listeners get each frame too."""
        super().__init__(source, next_setup, recorder, stopping, watches, backlog_bytes)
        self._dispatcher = dispatcher
        # A frame's crops can outweigh it. Files gain nothing by queueing, so few are let in unscreened.
        self._least_reserved_bytes = 0 if source.live else backlog_bytes // (4 * usable_cores())
        self._keeps_frames = keeps_frames
        self._rotas = [Rota(live=source.live) for _ in recorder.tracks]

    def _take(self, passing: Passing) -> None:
        if not isinstance(passing, Frame):
            self.conductor.add_news(passing)
        elif self._make_room(self._reserved_bytes(passing)):
            self.conductor.add_frame(passing, self._shape_of(passing)[0], self._step_for)
        elif self._source.live:
            self.conductor.shed(passing.camera, self._shape_of(passing)[0] - passing.overlap_px)

    def _step_for(self, frame: Frame, setup: Setup) -> Step:
        is_gauged = self._rotas[frame.camera].is_due(math.prod(self._shape_of(frame)[:2]))
        pending = self._pool.submit(self._screen, frame, setup, is_gauged)
        if_hung = Missed(self._shape_of(frame)[0] - frame.overlap_px, SCREENING_HUNG, frame.camera)
        return partial(self._record, pending, if_hung, setup)

    def _shape_of(self, frame: Frame) -> tuple[int, ...]:
        return frame.shape or self._source.shape

    def _reserved_bytes(self, frame: Frame) -> int:
        return max(math.prod(self._shape_of(frame)), self._least_reserved_bytes)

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
