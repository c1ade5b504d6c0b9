"""The order in which frames and roll marks are recorded, and the setup that each frame is screened with.

The capture thread adds frames, and an operator's command can come between any two of them, or while the
cloth stands still. One lock makes a mark and its change of setup fall on the same frame boundary.
"""

import uuid
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from queue import SimpleQueue
from threading import Lock
from typing import NamedTuple

from node.marks import RollOrder
from node.recorder import Recorder
from node.screening import Setup
from node.sources.frame import CountLost, Frame, Jump, Missed
from protocol.commands import Command
from protocol.records import Ticket

OVERLOADED = "node overloaded: frames were dropped"

Step = Callable[[], None]


class Running(NamedTuple):
    # None between rolls.
    roll: RollOrder | None
    # None while the source has no cloth for the node.
    setup: Setup | None


class Conductor:
    """`running` is as of the last frame captured, which the recorder reaches a little later."""

    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._lock = Lock()
        # A run of shed frames takes one step, so that shedding itself needs no room.
        self._shed_px = [0 for _ in recorder.tracks]
        # How far each camera's frames reach. Those short of the last mark get the setup from before it.
        self._reached_px = [track.at_px for track in recorder.tracks]
        self._before_mark: tuple[int, Setup] | None = None
        self._is_resuming = recorder.marks.is_within_source_roll
        self.running = Running(recorder.marks.open_order, None)
        # None follows the last.
        self.steps: SimpleQueue[Step | None] = SimpleQueue()
        # Called when a command has been obeyed.
        self.on_mark: Callable[[], None] = lambda: None

    def begin_source_roll(self, number: str, setup: Setup) -> None:
        """With no number, or no engine, its cloth is between rolls until an operator starts one."""
        with self._lock:
            roll = self.running.roll
            if not self._is_resuming:
                roll = RollOrder(str(uuid.uuid4()), number) if number and setup.can_inspect else None
                self._put(partial(self._recorder.begin_source_roll, roll, setup))
            self._is_resuming = False
            self.running = Running(roll, setup)

    def end_source_roll(self) -> None:
        with self._lock:
            self._put(self._recorder.end_source_roll)
            self.running = Running(None, None)

    def add(self, step_for: Callable[[Setup], Step]) -> None:
        """Any thread may call it. Nothing is added while the source has no cloth."""
        with self._lock:
            if self.running.setup is not None:
                self._put(step_for(self.running.setup))

    def add_frame(self, frame: Frame, rows_px: int, step_for: Callable[[Frame, Setup], Step]) -> None:
        with self._lock:
            setup = self._advance(frame.camera, rows_px - frame.overlap_px)
            # Cloth that was shed may still be in this picture.
            if saved_px := min(self._shed_px[frame.camera], frame.overlap_px):
                self._shed_px[frame.camera] -= saved_px
                frame = replace(frame, overlap_px=frame.overlap_px - saved_px)
            self._put_shed(frame.camera)
            self.steps.put(step_for(frame, setup))

    def add_news(self, news: Missed | Jump | CountLost) -> None:
        with self._lock:
            if isinstance(news, Missed):
                self._put_shed(news.camera)
                self.steps.put(partial(self._recorder.skip, news, self._advance(news.camera, news.rows_px)))
            elif isinstance(news, Jump):
                self._reached_px[news.camera] = news.at_px
                self._put(partial(self._recorder.jump, news))
            else:
                self._put(partial(self._recorder.lose_count, news))

    def shed(self, camera: int, rows_px: int) -> None:
        with self._lock:
            self._shed_px[camera] += rows_px
            self._reached_px[camera] += rows_px

    def obey(self, command: Command, setup: Setup, at_um: int | None = None) -> bool:
        """False, with nothing changed, unless the roll that is running is the one that it ends."""
        with self._lock:
            roll, present = self.running
            if present is None or command.ends != (roll.roll_id if roll else None):
                return False
            starts = command.starts
            following = RollOrder(command.id, starts.number, starts.ticket) if starts else None
            if following is None:
                self._put(partial(self._recorder.marks.note_applied, command.id))
            self._put(partial(self._recorder.change_roll, following, setup, at_um))
            furthest_um = max(map(self._reached_um, range(len(self._reached_px))))
            self._before_mark = (furthest_um if at_um is None else at_um, present)
            self.running = Running(following, setup)
            self.on_mark()
            return True

    def retune(self, was: Running, setup: Setup) -> None:
        """Changes the setup with no new roll, unless things have moved on since `was`."""
        with self._lock:
            if self.running is was:
                if was.roll is None:
                    self._put(partial(self._recorder.change_roll, None, setup))
                self.running = was._replace(setup=setup)

    @property
    def state(self) -> tuple[Running, int | None]:
        """With the place of the last mark that a command made."""
        with self._lock:
            return self.running, self._before_mark[0] if self._before_mark else None

    @property
    def ticket(self) -> Ticket:
        roll = self.running.roll
        return roll.ticket if roll else Ticket()

    def _reached_um(self, camera: int) -> int:
        return self._recorder.tracks[camera].mount.um(self._reached_px[camera])

    def _advance(self, camera: int, rows_px: int) -> Setup:
        self._reached_px[camera] += rows_px
        if self._before_mark and self._reached_um(camera) <= self._before_mark[0]:
            return self._before_mark[1]
        assert self.running.setup is not None
        return self.running.setup

    def _put(self, step: Step) -> None:
        for camera in range(len(self._shed_px)):
            self._put_shed(camera)
        self.steps.put(step)

    def _put_shed(self, camera: int) -> None:
        if self._shed_px[camera] and (setup := self.running.setup):
            self.steps.put(
                partial(self._recorder.skip, Missed(self._shed_px[camera], OVERLOADED, camera), setup)
            )
            self._shed_px[camera] = 0
