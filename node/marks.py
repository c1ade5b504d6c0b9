"""Where rolls start and end on the odometer, and where a node takes up again after a stop or a crash.

Every record passes through here, and is stored with a bookmark of the state that it leaves. Whatever a
power cut takes off the end of the outbox, the bookmark and the records therefore agree.
"""

import logging
import uuid
from collections.abc import Callable, Mapping
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from protocol.limits import MOST_RECEIPTS
from protocol.recipe import Recipe
from protocol.records import LengthFrom, Piece, Record, RollEnded, RollStarted, Segment, Ticket

log = logging.getLogger(__name__)

# Takes a record, the JPEGs that it names, and the bookmark to store with it.
Store = Callable[[Record, Mapping[str, bytes], bytes], None]


class RollOrder(NamedTuple):
    """A roll that the source or an operator starts."""

    roll_id: str
    number: str
    ticket: Ticket = Ticket()


class Bookmark(msgspec.Struct, frozen=True):
    # Differs whenever the camera or its source does.
    source_id: str = ""
    # None while the odometer has no count to go on from.
    epoch: int | None = None
    # The furthest that any record reaches.
    at_um: int = 0
    # The roll that has started and not ended.
    roll: RollStarted | None = None
    # These two count the source's own rolls, which an operator may cut into many.
    rolls_ended: int = 0
    source_roll_from_um: int | None = None
    # How many the open lot has.
    pieces: int = 0
    # Of the latest commands, so that a restart neither repeats one nor disowns it.
    applied_ids: tuple[str, ...] = ()


class Marks:
    """Belongs to the thread that records. A mark is placed where the furthest segment ends, unless told."""

    def __init__(
        self,
        store: Store,
        new_epoch: Callable[[], int],
        last_bookmark: bytes | None = None,
        source_id: str = "",
        *,
        keeps_count: bool = False,
    ) -> None:
        """A source that `keeps_count` knows how much cloth went by while the node was down."""
        self._store = store
        self._new_epoch = new_epoch
        self._abandoned = Bookmark()
        self._last_loss: tuple[str, int] | None = None
        self.now = msgspec.msgpack.decode(last_bookmark, type=Bookmark) if last_bookmark else Bookmark()
        if self.now.source_id != source_id:
            self._abandoned, self.now = self.now, Bookmark(source_id, applied_ids=self.now.applied_ids)
        elif not keeps_count:
            # A roll that spans two epochs shows where the count was lost, and never passes.
            from_um = self.now.source_roll_from_um and 0
            self.now = replace(self.now, epoch=None, at_um=0, source_roll_from_um=from_um)
        if self.now.roll is not None:
            log.info("Roll %s resumed", self.now.roll.number)

    @property
    def is_within_source_roll(self) -> bool:
        return self.now.source_roll_from_um is not None

    @property
    def into_roll_um(self) -> int:
        """How much of the source's roll is recorded, where that is known."""
        from_um = self.now.source_roll_from_um
        return 0 if from_um is None else self.now.at_um - from_um

    @property
    def open_order(self) -> RollOrder | None:
        roll = self.now.roll
        return RollOrder(roll.roll_id, roll.number, roll.ticket) if roll and not roll.unnumbered else None

    @property
    def epoch(self) -> int:
        """A new one is not chosen until needed. By then a reinstalled node has heard which ones are used."""
        if (epoch := self.now.epoch) is None:
            self.now = replace(self.now, epoch=(epoch := self._new_epoch()))
        return epoch

    def begin_source_roll(self) -> None:
        if not self.is_within_source_roll:
            self.now = replace(self.now, source_roll_from_um=self.now.at_um)

    def end_source_roll(self) -> None:
        self.now = replace(self.now, rolls_ended=self.now.rolls_ended + 1, source_roll_from_um=None)
        self.end_roll()

    def start_roll(
        self,
        order: RollOrder | None,
        cameras: tuple[str, ...],
        recipe: Recipe,
        *,
        simulated: bool,
        length_from: LengthFrom = "frames",
        at_um: int | None = None,
    ) -> None:
        """With no order it is an unnumbered one. A roll that the last run left open is taken up instead."""
        epoch = self.epoch
        if abandoned := self._abandoned.roll:
            # An end mark in a new epoch says that an unknown length followed.
            log.warning("Roll %s is cut short: its camera or source has changed", abandoned.number)
            self._write(RollEnded(abandoned.roll_id, epoch, self.now.at_um, self._abandoned.pieces))
            self._abandoned = Bookmark()
        if self.now.roll is not None:
            return
        roll_id, number, ticket = order or _unnumbered()
        started = RollStarted(
            roll_id,
            number,
            epoch,
            self._place(at_um),
            cameras,
            recipe,
            simulated,
            ticket,
            order is None,
            length_from,
        )
        self.now = replace(self.now, roll=started, pieces=0)
        self.note_applied(roll_id)
        self._write(started)

    def note_applied(self, command_id: str) -> None:
        """It is stored with the next record."""
        self.now = replace(self.now, applied_ids=(*self.now.applied_ids, command_id)[-MOST_RECEIPTS // 2 :])

    def end_roll(self, at_um: int | None = None) -> None:
        """If one is open."""
        if self.now.roll is not None:
            ended = RollEnded(self.now.roll.roll_id, self.epoch, self._place(at_um), self.now.pieces)
            self.now = replace(self.now, roll=None)
            self._write(ended)

    def add_segment(self, segment: Segment, photos: Mapping[str, bytes]) -> None:
        self.now = replace(self.now, at_um=max(self.now.at_um, segment.to_um))
        self._write(segment, photos)

    def add_piece(self, piece: Piece, photos: Mapping[str, bytes]) -> None:
        """A station's odometer counts pieces, which keeps its lots' marks in order."""
        self.now = replace(self.now, pieces=piece.number, at_um=self.now.at_um + 1)
        self._write(piece, photos)

    def lose_count(self, camera: str, reason: str) -> Segment | None:
        """Starts an epoch, with a segment of no length that says why. Once in one place is enough."""
        roll, at_um = self.now.roll, self.now.at_um
        if roll is None or self._last_loss == (roll.roll_id, at_um):
            return None
        self._last_loss, self.now = (roll.roll_id, at_um), replace(self.now, epoch=None)
        self._write(gap := Segment(camera, self.epoch, at_um, at_um, reason))
        return gap

    def _place(self, at_um: int | None) -> int:
        return self.now.at_um if at_um is None else at_um

    def _write(self, record: Record, photos: Mapping[str, bytes] | None = None) -> None:
        self._store(record, photos or {}, msgspec.msgpack.encode(self.now))


def _unnumbered() -> RollOrder:
    # The hub takes two rolls with one number for the same cloth, inspected twice.
    roll_id = uuid.uuid4()
    return RollOrder(str(roll_id), f"unnumbered-{roll_id.hex[:10]}")
