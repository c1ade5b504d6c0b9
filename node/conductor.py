"""The order in which frames and roll marks are recorded, and the setup that each frame is screened with.

The capture thread adds frames, and an operator's command can come between any two of them, or while the
cloth stands still. One lock makes a mark and its change of setup fall on the same frame boundary.
"""

import uuid
from collections.abc import Callable
from functools import partial
from queue import SimpleQueue
from threading import Lock
from typing import NamedTuple

from node.marks import RollOrder
from node.recorder import Recorder
from node.screening import Setup
from node.sources.frame import Missed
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
        self._shed_px = 0
        self._is_resuming = recorder.marks.is_within_source_roll
        self.running = Running(recorder.marks.open_order, None)
        # None follows the last.
        self.steps: SimpleQueue[Step | None] = SimpleQueue()

    def begin_source_roll(self, number: str, setup: Setup) -> None:
        """With no number, or no engine, its cloth is between rolls until an operator starts one."""
        with self._lock:
            roll = self.running.roll
            if not self._is_resuming:
                roll = RollOrder(str(uuid.uuid4()), number) if number and setup.stage else None
                self._put(partial(self._recorder.begin_source_roll, roll, setup))
            self._is_resuming = False
            self.running = Running(roll, setup)

    def end_source_roll(self) -> None:
        with self._lock:
            self._put(self._recorder.end_source_roll)
            self.running = Running(None, None)

    def add(self, step_for: Callable[[Setup], Step]) -> None:
        with self._lock:
            assert self.running.setup is not None
            self._put(step_for(self.running.setup))

    def shed(self, rows_px: int) -> None:
        with self._lock:
            self._shed_px += rows_px

    def obey(self, command: Command, setup: Setup) -> bool:
        """False, with nothing changed, unless the roll that is running is the one that it ends."""
        with self._lock:
            roll, present = self.running
            if present is None or command.ends != (roll.roll_id if roll else None):
                return False
            starts = command.starts
            following = RollOrder(command.id, starts.number, starts.ticket) if starts else None
            self._put(partial(self._recorder.change_roll, following, setup))
            self.running = Running(following, setup)
            return True

    def retune(self, was: Running, setup: Setup) -> None:
        """Changes the setup with no new roll, unless things have moved on since `was`."""
        with self._lock:
            if self.running is was:
                if was.roll is None:
                    self._put(partial(self._recorder.change_roll, None, setup))
                self.running = was._replace(setup=setup)

    @property
    def ticket(self) -> Ticket:
        roll = self.running.roll
        return roll.ticket if roll else Ticket()

    def _put(self, step: Step) -> None:
        if self._shed_px and (setup := self.running.setup):
            self.steps.put(partial(self._recorder.skip, Missed(self._shed_px, OVERLOADED), setup))
            self._shed_px = 0
        self.steps.put(step)
