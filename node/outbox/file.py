"""The outbox's SQLite file: appending, reading, making room, and rescuing what a damaged one still holds.

`sqlite3.OperationalError` means that the disk is full or failing, and any other `sqlite3.Error` damage.
"""

import logging
import secrets
import shutil
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from node.outbox.rows import Count, Kind, Row, Stream, sealed, unsealed
from protocol.roll.spans import Span

log = logging.getLogger(__name__)

# SQLite needs room even to delete. This much is set aside in a file, for when others fill the disk.
RESERVE_BYTES = 4 << 20
LEFT_FREE_BYTES = 2 << 20
ROWS_PRUNED_AT_ONCE = {Kind.RESULT: 200, Kind.MARK: 200, Kind.PHOTO: 8}
ROWS_RESCUED_AT_ONCE = 256
# They outlive their segments, so that a restored hub shows a roll as uninspected instead of not at all.
MARKS_KEPT = 10_000
_COUNT_NOTE = 0

# The exclusive lock keeps a second node out of the same folder.
_SCHEMA = f"""
PRAGMA locking_mode = EXCLUSIVE;
PRAGMA journal_mode = WAL;
PRAGMA synchronous = FULL;
PRAGMA wal_autocheckpoint = 256;
PRAGMA secure_delete = OFF;
PRAGMA cell_size_check = ON;
CREATE TABLE IF NOT EXISTS notes (id INTEGER PRIMARY KEY, note BLOB);
CREATE TABLE IF NOT EXISTS rows (
    id INTEGER PRIMARY KEY, kind INTEGER, written_s REAL, spare BLOB, content BLOB
);
CREATE INDEX IF NOT EXISTS marks ON rows (id) WHERE kind = {Kind.MARK:d};
"""


class NoRoomError(Exception):
    """All that is left are verdicts that the hub does not have yet."""


class Stored(NamedTuple):
    sequence: int
    written_s: float
    # None where damaged.
    content: bytes | None
    spare: bytes | None


class _Victims(NamedTuple):
    stream: Stream
    span: Span
    kind: Kind


class OutboxFile:
    """For one thread at a time."""

    def __init__(self, path: Path, quota_bytes: int) -> None:
        self._path = path
        self._reserve = path.with_suffix(".reserve")
        self._quota_bytes = quota_bytes
        self.count = Count(secrets.token_hex(16))
        # By number, oldest first.
        self.streams: dict[int, Stream] = {}
        self.dropped_photos = 0
        self.damage_found = 0
        # As they are on the disk, so that only what has changed is written.
        self._notes: dict[int, bytes] = {}
        self._database = _connect(path)
        try:
            self._load()
        except sqlite3.OperationalError:
            self._database.close()
            raise
        except sqlite3.Error as error:
            self.rescue(error)

    def close(self) -> None:
        self._database.close()

    def new_stream(self, *, of_photos: bool) -> Stream:
        number = max(self.streams, default=_COUNT_NOTE) + 1
        self.streams[number] = Stream(number, secrets.token_hex(16), of_photos, self.count.odometer)
        return self.streams[number]

    def append(self, rows: Sequence[tuple[Stream, Sequence[Row]]], count: Count) -> None:
        """One transaction, with all that has changed in the streams. If it fails, they are as they were."""
        try:
            with self._database:
                grown = [self._insert(stream, each) for stream, each in rows]
                notes = self._write_notes(self._database, count, grown)
        except (sqlite3.OperationalError, NoRoomError):
            self._release_reserve()
            raise
        for (stream, _), after in zip(rows, grown, strict=True):
            stream.last, stream.written_bytes = after.last, after.written_bytes
        self.count, self._notes = count, notes
        self._keep_reserve()

    def newest(self, stream: Stream, span: Span) -> Iterator[Stored]:
        query = "SELECT id, written_s, content, spare FROM rows WHERE id >= ? AND id < ? ORDER BY id DESC"
        with closing(self._database.execute(query, (*map(stream.row_id, span),))) as rows:
            for row_id, written_s, content, spare in rows:
                sequence = row_id - stream.row_id(0)
                if not span[0] <= sequence < span[1]:
                    raise sqlite3.DatabaseError("rows are out of order")
                written_s = written_s if isinstance(written_s, float) else 0.0
                yield Stored(sequence, written_s, unsealed(content, row_id), unsealed(spare, row_id))

    def free_bytes(self) -> int:
        return shutil.disk_usage(self._path.parent).free

    def capacity_bytes(self) -> int:
        """The quota, or less where the disk has not that much."""
        file_bytes = self._pragma("page_count") * self._pragma("page_size")
        return min(self._quota_bytes, file_bytes + max(0, self.free_bytes() - LEFT_FREE_BYTES))

    def rescue(self, cause: sqlite3.Error) -> None:
        """Starts a new file with the unsent rows that can still be read. The old one is kept beside it."""
        damaged, fresh = self._path.with_suffix(".damaged"), self._path.with_suffix(".rescued")
        log.error("The outbox is damaged (%s). Rescuing what it can, and keeping it as %s", cause, damaged)
        self.damage_found += 1
        for stale in (fresh, _log_of(fresh)):
            stale.unlink(missing_ok=True)
        self._notes = {}
        with closing(_connect(fresh)) as target:
            target.executescript(_SCHEMA)
            with target:
                for stream in self.streams.values():
                    for start, end in stream.unsettled():
                        self._copy_readable(target, stream.row_id(start), stream.row_id(end))
                self._write_notes(target, self.count, [])
        self._database.close()
        _log_of(self._path).unlink(missing_ok=True)
        self._path.replace(damaged)
        fresh.replace(self._path)
        self._database = _connect(self._path)
        self._database.executescript(_SCHEMA)

    def _load(self) -> None:
        self._database.executescript(_SCHEMA)
        for number, stored in self._database.execute("SELECT id, note FROM notes ORDER BY id"):
            if (note := unsealed(stored, number)) is None:
                self.damage_found += 1
            elif number == _COUNT_NOTE:
                self.count = msgspec.msgpack.decode(note, type=Count)
            else:
                self.streams[number] = msgspec.msgpack.decode(note, type=Stream)
            self._notes[number] = note or b""
        if self.damage_found:
            raise sqlite3.DatabaseError("a checksum does not match")
        for stream in list(self.streams.values()):
            if next(self.newest(stream, (1, stream.last + 1)), None) is None:
                del self.streams[stream.number]

    def _write_notes(
        self, database: sqlite3.Connection, count: Count, grown: list[Stream]
    ) -> dict[int, bytes]:
        streams = self.streams | {stream.number: stream for stream in grown}
        notes = {
            number: msgspec.msgpack.encode(note) for number, note in {_COUNT_NOTE: count, **streams}.items()
        }
        changed = [(key, sealed(note, key)) for key, note in notes.items() if self._notes.get(key) != note]
        database.executemany("DELETE FROM notes WHERE id = ?", zip(self._notes.keys() - notes.keys()))
        database.executemany("REPLACE INTO notes VALUES (?, ?)", changed)
        return notes

    def _insert(self, stream: Stream, rows: Sequence[Row]) -> Stream:
        size_bytes = sum(row.size_bytes for row in rows)
        if rows and not self._make_room(size_bytes, for_verdicts=not stream.of_photos):
            if not stream.of_photos:
                raise NoRoomError
            self.dropped_photos += len(rows)
            return stream
        # A sync that reported failure may have reached the disk all the same. None of it was sent.
        self._database.executemany(
            "REPLACE INTO rows VALUES (?, ?, ?, ?, ?)",
            (
                (row_id, row.kind, row.written_s, sealed(row.spare, row_id), sealed(row.content, row_id))
                for row_id, row in enumerate(rows, stream.row_id(stream.last + 1))
            ),
        )
        return replace(stream, last=stream.last + len(rows), written_bytes=stream.written_bytes + size_bytes)

    def _make_room(self, size_bytes: int, *, for_verdicts: bool) -> bool:
        """First goes the oldest that the hub has, then the oldest photos that it has not."""
        capacity_bytes = self.capacity_bytes()
        while self._used_bytes() + size_bytes > capacity_bytes:
            if not (
                self._prune_oldest_settled()
                or self._drop_unsent_photos()
                or (for_verdicts and self._prune_marks(kept=0))
            ):
                return False
        return True

    def _prune_oldest_settled(self) -> bool:
        candidates = [self._oldest_settled(Kind.RESULT), self._oldest_settled(Kind.PHOTO)]
        oldest = min(filter(None, candidates), key=lambda each: each[0], default=None)
        return self._prune_marks(MARKS_KEPT) or (oldest is not None and self._delete(oldest[1]) > 0)

    def _oldest_settled(self, kind: Kind) -> tuple[tuple[int, float], _Victims] | None:
        query = "SELECT cast(written_s AS REAL) FROM rows WHERE id >= ? AND id < ? AND kind = ? LIMIT 1"
        for stream in self._streams_with(kind):
            for span in stream.settled:
                if found := self._database.execute(query, (*map(stream.row_id, span), kind)).fetchone():
                    # A run's photos are in the stream that follows its records.
                    return (stream.number - stream.of_photos, found[0] or 0.0), _Victims(stream, span, kind)
        return None

    def _drop_unsent_photos(self) -> bool:
        for stream in self._streams_with(Kind.PHOTO):
            if dropped := self._delete(_Victims(stream, (1, stream.last + 1), Kind.PHOTO)):
                self.dropped_photos += dropped
                return True
        return False

    def _prune_marks(self, kept: int) -> bool:
        query = f"SELECT id FROM rows WHERE kind = {Kind.MARK:d} ORDER BY id DESC LIMIT 1 OFFSET ?"
        [newest_id] = self._database.execute(query, (kept,)).fetchone() or [0]
        return any(
            self._delete(_Victims(stream, (start, min(end, newest_id + 1 - stream.row_id(0))), Kind.MARK))
            for stream in self._streams_with(Kind.MARK)
            if stream.row_id(0) < newest_id
            for start, end in stream.settled
        )

    def _streams_with(self, kind: Kind) -> list[Stream]:
        return [stream for stream in self.streams.values() if stream.of_photos == (kind is Kind.PHOTO)]

    def _delete(self, victims: _Victims) -> int:
        stream, span, kind = victims
        oldest = f"SELECT id FROM rows WHERE id >= ? AND id < ? AND kind = {kind:d} ORDER BY id LIMIT ?"
        bounds = (*map(stream.row_id, span), ROWS_PRUNED_AT_ONCE[kind])
        return self._database.execute(f"DELETE FROM rows WHERE id IN ({oldest})", bounds).rowcount

    def _copy_readable(self, target: sqlite3.Connection, start: int, end: int) -> None:
        """Halves the range around whatever cannot be read."""
        rows = self._read_all(start, end) if end - start <= ROWS_RESCUED_AT_ONCE else None
        if rows is not None:
            target.executemany("REPLACE INTO rows VALUES (?, ?, ?, ?, ?)", rows)
        elif end - start > 1:
            self._copy_readable(target, start, (start + end) // 2)
            self._copy_readable(target, (start + end) // 2, end)

    def _read_all(self, start: int, end: int) -> list[tuple[object, ...]] | None:
        try:
            rows = self._database.execute("SELECT * FROM rows WHERE id >= ? AND id < ?", (start, end))
            return [row for row in rows if start <= row[0] < end]
        except sqlite3.Error:
            return None

    def _keep_reserve(self) -> None:
        with suppress(OSError):
            if not self._reserve.exists() and self.free_bytes() > 2 * RESERVE_BYTES + LEFT_FREE_BYTES:
                self._reserve.write_bytes(bytes(RESERVE_BYTES))

    def _release_reserve(self) -> None:
        with suppress(OSError, sqlite3.OperationalError):
            if self.free_bytes() <= LEFT_FREE_BYTES + RESERVE_BYTES:
                self._reserve.unlink(missing_ok=True)
            # The log then starts again from its beginning, in space that it already has.
            self._database.execute("PRAGMA wal_checkpoint(RESTART)")

    def _used_bytes(self) -> int:
        return (self._pragma("page_count") - self._pragma("freelist_count")) * self._pragma("page_size")

    def _pragma(self, name: str) -> int:
        return int(self._database.execute(f"PRAGMA {name}").fetchone()[0])


def _connect(path: Path) -> sqlite3.Connection:
    database = sqlite3.connect(path, timeout=0, check_same_thread=False)
    # Damage can turn a blob into text that is not UTF-8.
    database.text_factory = bytes
    return database


def _log_of(path: Path) -> Path:
    return path.with_name(f"{path.name}-wal")
