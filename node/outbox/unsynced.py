"""What waits in memory for the next sync, or for room on the disk."""

from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, field
from threading import Lock
from typing import NamedTuple

import msgspec

from node.outbox.rows import Kind, Row
from node.outbox.splitting import TOO_MANY_FLAWS, split
from protocol.codec import pack
from protocol.limits import LONGEST_SEGMENT_UM, MOST_PHOTO_BYTES, MOST_RECORD_BYTES
from protocol.records import Piece, Record, Segment

NO_ROOM = "the node had no room to keep the result"
DAMAGED = "the result was damaged on the node's disk"
# Hours of clean cloth.
MOST_WAITING_BYTES = 16 << 20
# Of records, and as much of photos. A small transaction still fits on a disk that is nearly full.
MOST_SYNC_BYTES = 256 << 10


class _Write(NamedTuple):
    rows: list[Row]
    bookmark: bytes | None
    # Set if it only stands in for results that there was no room for.
    lost: Segment | None = None


@dataclass
class Portion:
    """As much as goes into one transaction."""

    writes: list[_Write] = field(default_factory=list)
    photos: list[Row] = field(default_factory=list)

    @property
    def records(self) -> list[Row]:
        return [row for write in self.writes for row in write.rows]


class Unsynced:
    """Over its size, photos go first. After them, new results are noted only as uninspected cloth."""

    def __init__(self) -> None:
        self._lock = Lock()
        self._writes: deque[_Write] = deque()
        self._photos: deque[Row] = deque()
        self._size_bytes = 0
        self.dropped_photos = 0
        self.is_losing_results = False

    def __bool__(self) -> bool:
        return bool(self._writes or self._photos)

    def add(self, record: Record, photos: Iterable[bytes], bookmark: bytes | None, written_s: float) -> None:
        write = _Write(_rows(record, written_s), bookmark)
        photo_rows = [Row(Kind.PHOTO, written_s, jpeg) for jpeg in photos if len(jpeg) <= MOST_PHOTO_BYTES]
        with self._lock:
            self._photos += photo_rows
            self._size_bytes += _size_of(photo_rows)
            while self._photos and self._size_bytes + _size_of(write.rows) > MOST_WAITING_BYTES:
                self._size_bytes -= self._photos.popleft().size_bytes
                self.dropped_photos += 1
            if isinstance(record, Segment | Piece):
                self.is_losing_results = self._size_bytes > MOST_WAITING_BYTES
                if self.is_losing_results:
                    write = self._in_place_of(record, bookmark, written_s)
            self._writes.append(write)
            self._size_bytes += _size_of(write.rows)

    def take(self) -> Portion:
        """The oldest. The parts of one write stay together, as its bookmark stands for them all."""
        portion = Portion()
        with self._lock:
            record_bytes = photo_bytes = 0
            while self._writes and record_bytes < MOST_SYNC_BYTES:
                portion.writes.append(self._writes.popleft())
                record_bytes += _size_of(portion.writes[-1].rows)
            while self._photos and photo_bytes < MOST_SYNC_BYTES:
                portion.photos.append(self._photos.popleft())
                photo_bytes += portion.photos[-1].size_bytes
            self._size_bytes -= record_bytes + photo_bytes
        return portion

    def put_back(self, portion: Portion) -> None:
        with self._lock:
            self._writes.extendleft(reversed(portion.writes))
            self._photos.extendleft(reversed(portion.photos))
            self._size_bytes += _size_of(portion.records) + _size_of(portion.photos)

    def _in_place_of(self, result: Segment | Piece, bookmark: bytes | None, written_s: float) -> _Write:
        if isinstance(result, Segment):
            lost = self._joined_to_last_lost(result.stand_in(NO_ROOM))
            return _Write(_rows(lost, written_s), bookmark, lost)
        # A number that its lot lacks counts as uninspected, so only the newest bookmark is needed.
        if self._writes and not self._writes[-1].rows:
            self._writes.pop()
        return _Write([], bookmark)

    def _joined_to_last_lost(self, lost: Segment) -> Segment:
        last = self._writes[-1].lost if self._writes else None
        abuts = last and (last.camera, last.epoch, last.to_um) == (lost.camera, lost.epoch, lost.from_um)
        if not (last and abuts) or lost.to_um - last.from_um > LONGEST_SEGMENT_UM:
            return lost
        self._size_bytes -= _size_of(self._writes.pop().rows)
        return msgspec.structs.replace(last, to_um=lost.to_um)


def _rows(record: Record, written_s: float) -> list[Row]:
    if isinstance(record, Segment):
        return [
            Row(Kind.RESULT, written_s, pack(part), pack(part.stand_in(DAMAGED))) for part in split(record)
        ]
    if isinstance(record, Piece):
        if len(content := pack(record)) > MOST_RECORD_BYTES:
            content = pack(record.stand_in(TOO_MANY_FLAWS))
        return [Row(Kind.RESULT, written_s, content, pack(record.stand_in(DAMAGED)))]
    return [Row(Kind.MARK, written_s, pack(record), pack(record))]


def _size_of(rows: Iterable[Row]) -> int:
    return sum(row.size_bytes for row in rows)
