"""The lead node's side of a line with several nodes: it tells them its odometer and takes their segments."""

import math
import secrets
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial

from node.conductor import Conductor
from node.line.odometer import Odometer
from node.recorder import Recorder
from node.screening import Setup
from node.settings import Leading
from node.sources.frame import CountLost
from protocol.geometry import UM_PER_MM
from protocol.keys import KeyPair
from protocol.leading import Answer, Ask, Handed, Orders
from protocol.limits import EPOCH_BITS
from protocol.recipe import Recipe
from protocol.sockets import Listener

SILENT_AFTER_S = 2.0
# How far back a follower that has just come is told the odometer.
FIRST_READINGS_S = 1.0
# Once this much new cloth has come, each camera owes a result within this time.
UNREPORTED_UM = 100 * UM_PER_MM
LATEST_RESULT_S = 5.0


@dataclass
class _Follower:
    cameras: tuple[str, ...]
    heard_at_s: float = 0.0
    stream: str = ""
    taken: int = -1
    trouble: str | None = None
    misnaming: str | None = None
    # By camera: how far the cloth had come at its last result, and since when it has owed the next.
    reported_um: dict[str, float] = field(default_factory=dict)
    owing_since_s: dict[str, float] = field(default_factory=dict)

    @property
    def arrears(self) -> str | None:
        """A node may answer while its inspection is stuck, or while it lacks one of its cameras."""
        since_s = min(self.owing_since_s.copy().values(), default=math.inf)
        return "its node gives no results" if time.monotonic() > since_s + LATEST_RESULT_S else None


class Lead:
    """A service."""

    def __init__(
        self,
        settings: Leading,
        keys: KeyPair,
        odometer: Odometer,
        conductor: Conductor,
        recorder: Recorder,
        signature_of: Callable[[Recipe], str],
    ) -> None:
        self._followers = {each.public_key: _Follower(each.cameras) for each in settings.followers}
        self._odometer, self._conductor, self._recorder = odometer, conductor, recorder
        self._signature_of = signature_of
        self._run = secrets.randbits(EPOCH_BITS)
        self._stopped = False
        self._listener = Listener[Ask].bind(
            settings.listen, Ask, keys, lambda key: key if key in self._followers else None
        )
        self.address = self._listener.address

    @property
    def trouble(self) -> str | None:
        for follower in self._followers.values():
            is_silent = time.monotonic() > follower.heard_at_s + SILENT_AFTER_S
            own = follower.trouble or follower.misnaming or follower.arrears
            if trouble := "its node is silent" if is_silent else own:
                return f"camera {', '.join(follower.cameras)}: {trouble}"
        return None

    def run(self) -> None:
        with closing(self._listener):
            while not self._stopped:
                if received := self._listener.receive(SILENT_AFTER_S):
                    self._listener.reply(
                        received, self._answer(self._followers[received.sender], received.message)
                    )

    def stop(self) -> None:
        self._stopped = True
        self._listener.wake()

    def _answer(self, follower: _Follower, ask: Ask) -> Answer:
        now_s = follower.heard_at_s = time.monotonic()
        follower.trouble = ask.trouble
        if ask.stream != follower.stream:
            follower.stream, follower.taken, follower.misnaming = ask.stream, -1, None
        for handed in ask.handed:
            if handed.sequence > follower.taken:
                follower.taken = handed.sequence
                self._take(follower, handed)
        furthest_um = self._odometer.furthest_um
        for camera in follower.cameras:
            if furthest_um > follower.reported_um.setdefault(camera, furthest_um) + UNREPORTED_UM:
                follower.owing_since_s.setdefault(camera, now_s)
        after_s = now_s - FIRST_READINGS_S if ask.read_at_s is None else ask.read_at_s
        readings = self._odometer.readings_after(after_s)
        return Answer(self._run, ask.sent_s, now_s, readings, follower.taken, self._orders())

    def _take(self, follower: _Follower, handed: Handed) -> None:
        def step_for(setup: Setup) -> Callable[[], None]:
            return partial(self._recorder.add_other, handed.segment, handed.photos, setup)

        segment = handed.segment
        if segment.camera not in follower.cameras:
            follower.misnaming = f"its node calls a camera {segment.camera!r}, so its results are not used"
        elif segment.from_um == segment.to_um:
            self._conductor.add_news(CountLost(segment.uninspected_reason or ""))
        elif segment.epoch == self._run:
            follower.reported_um[segment.camera] = self._odometer.furthest_um
            follower.owing_since_s.pop(segment.camera, None)
            self._conductor.add(step_for)

    def _orders(self) -> Orders | None:
        (roll, setup), mark_um = self._conductor.state
        if setup is None or setup.stage is None:
            return None
        return Orders(
            setup.recipe,
            self._signature_of(setup.recipe),
            setup.dye,
            roll and roll.roll_id,
            mark_um,
            setup.any_colour,
        )
