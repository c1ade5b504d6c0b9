"""Where rolls start and end on the odometer, and where a node takes up again after a stop or a crash.

Every record passes through here, and is stored with a bookmark of the state that it leaves. Whatever a
power cut takes off the end of the outbox, the bookmark and the records therefore agree.
"""

import logging
import uuid
from collections.abc import Callable, Mapping

import msgspec
from msgspec.structs import replace

from protocol.recipe import Recipe
from protocol.records import Record, RollEnded, RollStarted, Segment

log = logging.getLogger(__name__)

# Takes a record, the JPEGs that it names, and the bookmark to store with it.
Store = Callable[[Record, Mapping[str, bytes], bytes], None]


class Bookmark(msgspec.Struct, frozen=True):
    # Differs whenever the camera or its source does.
    source_id: str = ""
    # None while the odometer has no count to go on from.
    epoch: int | None = None
    # Where the last record ends.
    at_um: int = 0
    # The roll that has started and not ended.
    roll: RollStarted | None = None
    rolls_ended: int = 0


class Marks:
    """Belongs to the thread that records. A mark is placed where the last segment ends."""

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
        self._abandoned: RollStarted | None = None
        self.now = msgspec.msgpack.decode(last_bookmark, type=Bookmark) if last_bookmark else Bookmark()
        if self.now.source_id != source_id:
            self._abandoned, self.now = self.now.roll, Bookmark(source_id)
        elif not keeps_count:
            # A roll that spans two epochs shows where the count was lost, and never passes.
            self.now = replace(self.now, epoch=None, at_um=0)

    @property
    def into_roll_um(self) -> int:
        """How much of the open roll is recorded, where that is known."""
        now = self.now
        return now.at_um - now.roll.at_um if now.roll and now.roll.epoch == now.epoch else 0

    @property
    def epoch(self) -> int:
        """A new one is not chosen until needed. By then a reinstalled node has heard which ones are used."""
        if (epoch := self.now.epoch) is None:
            self.now = replace(self.now, epoch=(epoch := self._new_epoch()))
        return epoch

    def start_roll(self, number: str, cameras: tuple[str, ...], recipe: Recipe, *, simulated: bool) -> None:
        """A roll that the last run left open is taken up instead."""
        epoch = self.epoch
        if self._abandoned is not None:
            # An end mark in a new epoch says that an unknown length followed.
            log.warning("Roll %s is cut short: its camera or source has changed", self._abandoned.number)
            self._write(RollEnded(self._abandoned.roll_id, epoch, self.now.at_um))
            self._abandoned = None
        if self.now.roll is not None:
            log.info("Roll %s resumed", self.now.roll.number)
            return
        started = RollStarted(str(uuid.uuid4()), number, epoch, self.now.at_um, cameras, recipe, simulated)
        self.now = replace(self.now, roll=started)
        self._write(started)

    def end_roll(self) -> None:
        assert self.now.roll is not None
        ended = RollEnded(self.now.roll.roll_id, self.epoch, self.now.at_um)
        self.now = replace(self.now, roll=None, rolls_ended=self.now.rolls_ended + 1)
        self._write(ended)

    def add_segment(self, segment: Segment, photos: Mapping[str, bytes]) -> None:
        self.now = replace(self.now, at_um=segment.to_um)
        self._write(segment, photos)

    def _write(self, record: Record, photos: Mapping[str, bytes] | None = None) -> None:
        self._store(record, photos or {}, msgspec.msgpack.encode(self.now))
