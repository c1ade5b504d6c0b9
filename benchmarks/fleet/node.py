"""A node with no camera and no disk. It speaks the real protocol over a real, encrypted connection."""

import hashlib
import itertools
import random
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from functools import cache
from threading import Barrier

import msgspec
import numpy as np
from msgspec.structs import replace

from node.photos import LEAST_SIDE_PX, as_jpeg
from protocol.geometry import PixelBox, WebBox
from protocol.keys import KeyPair
from protocol.limits import MOST_BATCH_ENTRIES
from protocol.messages import Batch, Committed, Entry, FromHub, Hello, Photo, Status
from protocol.recipe import Recipe
from protocol.records import Record, RollEnded, RollStarted, Segment, Sighting
from protocol.sockets import Link

SPEED_UM_PER_S = 1_000_000
ROLL_S = 120
PHOTO_EVERY_S = 5
LONGEST_LAST_WAIT_S = 60
TICK_S = 0.02
RECIPE = Recipe("Poplin", 1, "0" * 64)
JPEG = as_jpeg(np.random.default_rng(0).normal(128, 12, (LEAST_SIDE_PX, LEAST_SIDE_PX)).astype(np.uint8))


@dataclass(frozen=True)
class Plan:
    address: str
    hub_key: str
    seconds: float
    segments_per_s: float
    backlog: int


@dataclass
class Tally:
    """Waits run from when a result was due, so a node that falls behind cannot hide it."""

    record_waits_s: list[float] = field(default_factory=list)
    photo_waits_s: list[float] = field(default_factory=list)
    records_made: int = 0
    photos_made: int = 0
    caught_up_after_s: float = 0.0


class SimulatedNode:
    def __init__(self, number: int, link: Link[FromHub], plan: Plan) -> None:
        self._number, self._link, self._plan = number, link, plan
        self._start_s = time.monotonic()
        self._random = random.Random(number)
        self.tally = Tally()
        self._waiting: list[Entry] = []
        self._photo_due_s: dict[int, float] = {}
        self._live: Batch | None = None
        self._backlog: Batch | None = None
        self._backlog_left = plan.backlog
        self._status_due_s = 0.0
        self._due = self._schedule()
        self._next = next(self._due, None)

    @property
    def is_done(self) -> bool:
        return not (self._next or self._live or self._backlog or self._photo_due_s)

    def tick(self, now_s: float) -> None:
        if self._backlog_left and not self._backlog:
            self._send_backlog()
        while self._next and self._next[0] <= now_s:
            self._make(*self._next)
            self._next = next(self._due, None)
        while (self._live or self._backlog or self._photo_due_s) and (answer := self._link.receive(0)):
            if isinstance(answer, Committed):
                self._note(answer, time.monotonic())

    def _make(self, due_s: float, record: Record) -> None:
        self.tally.records_made += 1
        self._waiting.append(Entry(self.tally.records_made, due_s, _packed(record)))
        self._send_live()
        if isinstance(record, Segment) and record.sightings:
            self._send_photo(due_s)
        if due_s >= self._status_due_s:
            self._status_due_s = due_s + 0.999
            self._link.send(Status(True, 60.0))

    def _schedule(self) -> Iterator[tuple[float, Record]]:
        plan = self._plan
        per_roll, per_photo = round(ROLL_S * plan.segments_per_s), round(PHOTO_EVERY_S * plan.segments_per_s)
        # Lines do not run in step.
        phase, ahead = self._random.random(), self._random.randrange(per_roll)
        rolls = (f"{self._number}-{count}" for count in itertools.count())
        roll = None
        for index in range(round(plan.seconds * plan.segments_per_s)):
            due_s = self._start_s + (index + phase) / plan.segments_per_s
            has_flaw = (index + ahead) % per_photo == 0
            segment = self._segment(
                index, _sha256(self._photo(self.tally.photos_made + 1)) if has_flaw else None
            )
            if roll is None or (index + ahead) % per_roll == 0:
                if roll:
                    yield due_s, RollEnded(roll, 2, segment.from_um)
                roll = next(rolls)
                yield due_s, RollStarted(roll, roll, 2, segment.from_um, ("top",), RECIPE, simulated=True)
            yield due_s, segment

    def _segment(self, index: int, photo_sha256: str | None) -> Segment:
        length_um = round(SPEED_UM_PER_S / self._plan.segments_per_s)
        from_um = index * length_um
        sightings: tuple[Sighting, ...] = ()
        if photo_sha256:
            place = WebBox(from_um, self._random.randrange(1_900_000), 6_000, 4_000)
            sightings = (
                Sighting("hole", 9.0, f"#{index}", PixelBox(9, 0, 29, 30), place, True, photo_sha256),
            )
        return Segment(
            "top", 2, from_um, from_um + length_um, None, 0, 2_000_000, 128.0, RECIPE.engine_id, sightings
        )

    def _photo(self, sequence: int) -> bytes:
        """Each differs, so that the hub has to store each."""
        return JPEG + f"{self._number} {sequence}".encode()

    def _send_photo(self, due_s: float) -> None:
        self.tally.photos_made += 1
        sequence = self.tally.photos_made
        self._photo_due_s[sequence] = due_s
        self._link.send(Photo(_sha256(self._photo(sequence)), "photos", sequence), self._photo(sequence))

    def _send_live(self) -> None:
        if self._live is None and self._waiting:
            entries, self._waiting = self._waiting[:MOST_BATCH_ENTRIES], self._waiting[MOST_BATCH_ENTRIES:]
            self._live = Batch("live", time.monotonic(), tuple(entries))
            self._link.send(self._live)

    def _send_backlog(self) -> None:
        entries = _old_entries(self._plan.backlog)[
            max(0, self._backlog_left - MOST_BATCH_ENTRIES) : self._backlog_left
        ]
        self._backlog_left -= len(entries)
        self._backlog = Batch("old", 86_400.0, entries, backlog=True) if entries else None
        if self._backlog:
            self._link.send(self._backlog)

    def _note(self, answer: Committed, now_s: float) -> None:
        if answer.stream == "photos":
            self.tally.photo_waits_s.append(now_s - self._photo_due_s.pop(answer.sequences[0]))
        elif answer.stream == "old":
            self.tally.caught_up_after_s = now_s - self._start_s
            self._send_backlog()
        elif self._live:
            self.tally.record_waits_s += [now_s - entry.written_s for entry in self._live.entries]
            self._live = None
            self._send_live()


@cache
def _old_entries(count: int) -> tuple[Entry, ...]:
    clean = Segment("top", 1, 0, 0, None, 0, 2_000_000, 128.0, RECIPE.engine_id)
    segments = (
        replace(clean, from_um=at * SPEED_UM_PER_S, to_um=(at + 1) * SPEED_UM_PER_S) for at in range(count)
    )
    return tuple(Entry(at, 0.0, _packed(segment)) for at, segment in enumerate(segments))


def _packed(record: Record) -> msgspec.Raw:
    return msgspec.Raw(msgspec.msgpack.encode(record))


def _sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def play(numbered_keys: list[tuple[int, KeyPair]], plan: Plan, connected: Barrier) -> list[Tally]:
    """One thread turns them all, which leaves the cores to the hub. A tick adds to the waits measured."""
    with ExitStack() as stack:
        links = {
            number: stack.enter_context(
                closing(Link[FromHub].connect(plan.address, FromHub, keys, plan.hub_key))
            )
            for number, keys in numbered_keys
        }
        for link in links.values():
            while not link.send(Hello(("live", "photos", "old"))):
                link.receive(TICK_S)
        _old_entries(plan.backlog)
        connected.wait()
        nodes = [SimulatedNode(number, link, plan) for number, link in links.items()]
        give_up_at_s = time.monotonic() + plan.seconds + LONGEST_LAST_WAIT_S
        while not all(node.is_done for node in nodes) and (now_s := time.monotonic()) < give_up_at_s:
            for node in nodes:
                node.tick(now_s)
            time.sleep(TICK_S)
    return [node.tally for node in nodes]
