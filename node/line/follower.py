"""A node that takes the odometer and the rolls from its line's lead, and hands it segments.

Without the lead it could place no cloth, so it loses nothing by keeping no results of its own.
"""

import itertools
import math
import secrets
import time
from collections import deque
from collections.abc import Callable, Mapping
from contextlib import closing
from threading import Event, Lock

from node.conductor import Conductor
from node.line.odometer import Odometer
from node.line.position import Led
from node.recipes import Recipes
from protocol.commands import Command, NextRoll
from protocol.errors import InputError
from protocol.keys import KeyPair
from protocol.leading import Answer, Ask, Handed, Orders
from protocol.limits import LONGEST_TEXT
from protocol.records import Record, Segment
from protocol.sockets import Link

ASK_EVERY_S = 0.02
ANSWER_WAIT_S = 0.5
# The quickest of so many answers gives the difference between the two clocks.
CLOCK_SAMPLES = 200
# Beyond these the oldest go, and their cloth has no result.
MOST_WAITING = 1_000
MOST_HANDED_AT_ONCE = 8
MOST_PHOTO_BYTES_A_SEGMENT = 1 << 20


class Follower:
    """A service."""

    def __init__(
        self, lead: Led, keys: KeyPair, odometer: Odometer, own_trouble: Callable[[], str | None]
    ) -> None:
        self._link = Link[Answer].connect(lead.address, Answer, keys, lead.public_key)
        self._odometer = odometer
        self._own_trouble = own_trouble
        self._stream, self._sequences = secrets.token_hex(8), itertools.count()
        self._lock, self._waiting = Lock(), deque[Handed](maxlen=MOST_WAITING)
        # Each round trip, and how far the lead's clock seemed to be ahead.
        self._clocks_s = deque[tuple[float, float]](maxlen=CLOCK_SAMPLES)
        self._read_at_s: float | None = None
        self._stopped = False
        self.orders: Orders | None = None

    @property
    def trouble(self) -> str | None:
        return self._link.trouble and f"no lead node: {self._link.trouble}"

    def store(self, record: Record, photos: Mapping[str, bytes], _bookmark: bytes) -> None:
        if isinstance(record, Segment):
            sizes = itertools.accumulate(map(len, photos.values()))
            kept = {
                name: photos[name]
                for name, size in zip(photos, sizes, strict=True)
                if size <= MOST_PHOTO_BYTES_A_SEGMENT
            }
            with self._lock:
                self._waiting.append(Handed(next(self._sequences), record, kept))
            self._link.wake()

    def run(self) -> None:
        with closing(self._link):
            ask_at_s, is_asking = 0.0, False
            while not self._stopped:
                if time.monotonic() >= ask_at_s or (self._waiting and not is_asking):
                    is_asking = True
                    ask_at_s = time.monotonic() + (
                        ANSWER_WAIT_S if self._link.send(self._ask()) else ASK_EVERY_S
                    )
                if answer := self._link.receive(ask_at_s - time.monotonic()):
                    self._hear(answer)
                    ask_at_s, is_asking = time.monotonic() + ASK_EVERY_S, False

    def stop(self) -> None:
        self._stopped = True
        self._link.wake()

    def _ask(self) -> Ask:
        trouble = self._own_trouble()
        with self._lock:
            handed = tuple(itertools.islice(self._waiting, MOST_HANDED_AT_ONCE))
        return Ask(
            self._stream, time.monotonic(), self._read_at_s, handed, trouble and trouble[:LONGEST_TEXT]
        )

    def _hear(self, answer: Answer) -> None:
        now_s = time.monotonic()
        if answer.run != self._odometer.run:
            self._odometer.follow(answer.run)
            self._clocks_s.clear()
            self._read_at_s = None
        self._clocks_s.append((now_s - answer.asked_s, answer.now_s - (answer.asked_s + now_s) / 2))
        _, ahead_s = min(self._clocks_s)
        for at_s, um in answer.readings:
            if self._read_at_s is None or at_s > self._read_at_s:
                self._odometer.note(at_s - ahead_s, um)
                self._read_at_s = at_s
        with self._lock:
            while self._waiting and self._waiting[0].sequence <= answer.taken:
                self._waiting.popleft()
        self.orders = answer.orders


class Obedience:
    """A service, which keeps to the lead's roll and recipe. Engines load here, and hold up no reading."""

    def __init__(self, follower: Follower, conductor: Conductor, recipes: Recipes) -> None:
        self._follower, self._conductor, self._recipes = follower, conductor, recipes
        self._stopping = Event()
        self.trouble: str | None = None

    def run(self) -> None:
        obeyed = None
        while not self._stopping.wait(ANSWER_WAIT_S if self.trouble else ASK_EVERY_S):
            if (orders := self._follower.orders) and orders != obeyed:
                try:
                    obeyed, self.trouble = orders if self._obey(orders) else None, None
                except InputError as error:
                    self.trouble = f"cannot run the lead's recipe: {error}"

    def stop(self) -> None:
        self._stopping.set()

    def _obey(self, orders: Orders) -> bool:
        roll, setup = self._conductor.running
        if setup is None:
            return False
        if (setup.recipe, setup.dye, setup.any_colour) != (orders.recipe, orders.dye, orders.any_colour):
            self.trouble = self.trouble or "it is loading the lead's recipe"
            setup = self._recipes.set_up(
                orders.recipe, orders.dye, orders.engine_signature, any_colour=orders.any_colour
            )
        starts = NextRoll("") if orders.roll_id else None
        command = Command(orders.roll_id or "", math.inf, roll and roll.roll_id, starts)
        return self._conductor.obey(command, setup, orders.mark_um)
