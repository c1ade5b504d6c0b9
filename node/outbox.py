"""The node's log on disk. A record is here before it is sent, and stays at least until the hub has it."""

import secrets
import sqlite3
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from threading import Lock

import msgspec

from protocol.errors import InputError
from protocol.messages import Batch, Entry, Holdings
from protocol.records import Record, RollEnded, RollStarted

MOST_BATCH_ENTRIES = 200
MOST_BATCH_BYTES = 1 << 20
ROWS_PRUNED_AT_ONCE = 100
_LAST_SEQUENCE = 2**62

# The exclusive lock keeps a second node out of the same folder.
_SCHEMA = """
PRAGMA locking_mode = EXCLUSIVE;
PRAGMA journal_mode = WAL;
PRAGMA synchronous = FULL;
CREATE TABLE IF NOT EXISTS streams (stream TEXT PRIMARY KEY, started_unix_s REAL NOT NULL);
CREATE TABLE IF NOT EXISTS bookmark (id INTEGER PRIMARY KEY, bookmark BLOB);
CREATE TABLE IF NOT EXISTS epochs (epoch INTEGER PRIMARY KEY);
CREATE TABLE IF NOT EXISTS open_rolls (roll_id TEXT PRIMARY KEY);
CREATE TABLE IF NOT EXISTS entries (
    id INTEGER PRIMARY KEY, stream TEXT NOT NULL, sequence INTEGER NOT NULL, written_s REAL NOT NULL,
    record BLOB NOT NULL, delivered INTEGER NOT NULL DEFAULT 0, UNIQUE (stream, sequence)
);
CREATE INDEX IF NOT EXISTS undelivered_entries ON entries (id) WHERE NOT delivered;
CREATE TABLE IF NOT EXISTS photos (
    id INTEGER PRIMARY KEY, sha256 TEXT NOT NULL UNIQUE,
    delivered INTEGER NOT NULL DEFAULT 0, jpeg BLOB NOT NULL
);
CREATE INDEX IF NOT EXISTS undelivered_photos ON photos (id) WHERE NOT delivered;
"""

_records: msgspec.msgpack.Decoder[Record] = msgspec.msgpack.Decoder(Record)


class Outbox:
    """Each opening starts a new stream. Any thread may call any method."""

    def __init__(self, path: Path, quota_bytes: int) -> None:
        self._path = path
        self._quota_bytes = quota_bytes
        self._lock = Lock()
        self._stream = secrets.token_hex(16)
        self._started_s = time.monotonic()
        self._sequence = 0
        try:
            self._database = sqlite3.connect(path, timeout=0, check_same_thread=False)
            self._database.executescript(_SCHEMA)
        except sqlite3.Error as error:
            raise InputError(f"Cannot open the outbox {path}: {error}. Is another node using it?") from error
        with self._transaction() as database:
            database.execute("INSERT INTO streams VALUES (?, ?)", (self._stream, time.time()))

    def close(self) -> None:
        self._database.close()

    def write(self, record: Record, photos: Mapping[str, bytes], bookmark: bytes | None = None) -> None:
        packed = msgspec.msgpack.encode(record)
        with self._transaction() as database:
            self._sequence += 1
            database.execute(
                "INSERT INTO entries (stream, sequence, written_s, record) VALUES (?, ?, ?, ?)",
                (self._stream, self._sequence, time.monotonic() - self._started_s, packed),
            )
            database.executemany("INSERT OR IGNORE INTO photos (sha256, jpeg) VALUES (?, ?)", photos.items())
            if isinstance(record, RollStarted):
                database.execute("INSERT INTO open_rolls VALUES (?)", (record.roll_id,))
            elif isinstance(record, RollEnded):
                database.execute("DELETE FROM open_rolls WHERE roll_id = ?", (record.roll_id,))
            database.execute("REPLACE INTO bookmark VALUES (1, ?)", (bookmark,))
            self._prune(database)

    def bookmark(self) -> bytes | None:
        with self._transaction() as database:
            return next((each for [each] in database.execute("SELECT bookmark FROM bookmark")), None)

    def open_rolls(self) -> list[str]:
        """The ids of those that started, in this run or an earlier one, and have not ended."""
        with self._transaction() as database:
            return [roll_id for [roll_id] in database.execute("SELECT roll_id FROM open_rolls")]

    def new_epoch(self) -> int:
        with self._transaction() as database:
            [last_epoch] = database.execute("SELECT coalesce(max(epoch), 0) FROM epochs").fetchone()
            # From the date where that is later, so that a reinstalled node does not reuse its old epochs.
            epoch: int = max(last_epoch + 1, int(time.time()))
            database.execute("INSERT INTO epochs VALUES (?)", (epoch,))
        return epoch

    def streams(self) -> tuple[str, ...]:
        with self._transaction() as database:
            rows = database.execute(
                "SELECT stream FROM streams WHERE stream = ?"
                " OR EXISTS (SELECT 1 FROM entries WHERE entries.stream = streams.stream)",
                (self._stream,),
            )
            return tuple(stream for [stream] in rows)

    def reconcile(self, holdings: Holdings) -> None:
        """Takes the hub's word for what it has, also where it has lost what it once acknowledged."""
        streams = self.streams()
        with self._transaction() as database:
            for stream in streams:
                gap_start = 0
                for first, last in sorted(holdings.runs.get(stream, ())):
                    _mark(database, stream, gap_start, first - 1, delivered=False)
                    _mark(database, stream, first, last, delivered=True)
                    gap_start = last + 1
                _mark(database, stream, gap_start, _LAST_SEQUENCE, delivered=False)

    def next_batch(self) -> Batch | None:
        """The newest undelivered entries, so that live results never queue behind a backlog."""
        with self._transaction() as database:
            rows = database.execute(
                "SELECT stream, sequence, written_s, record FROM entries WHERE NOT delivered"
                " ORDER BY id DESC LIMIT ?",
                (MOST_BATCH_ENTRIES,),
            ).fetchall()
            if not rows:
                return None
            stream = rows[0][0]
            entries: list[Entry] = []
            size_bytes = 0
            for row_stream, sequence, written_s, packed in rows:
                if row_stream != stream or size_bytes > MOST_BATCH_BYTES:
                    break
                entries.append(Entry(sequence, written_s, _records.decode(packed)))
                size_bytes += len(packed)
            sent_s = max(self._clock_s(database, stream), entries[0].written_s)
            return Batch(stream, sent_s, tuple(reversed(entries)))

    def mark_delivered(self, stream: str, sequences: Iterable[int]) -> None:
        with self._transaction() as database:
            for sequence in sequences:
                _mark(database, stream, sequence, sequence, delivered=True)

    def next_photos(self, count: int) -> dict[str, bytes]:
        with self._transaction() as database:
            query = "SELECT sha256, jpeg FROM photos WHERE NOT delivered ORDER BY id DESC LIMIT ?"
            return dict(database.execute(query, (count,)))

    def mark_photos_delivered(self, names: Iterable[str]) -> None:
        with self._transaction() as database:
            database.executemany("UPDATE photos SET delivered = 1 WHERE sha256 = ?", zip(names))

    def all_delivered(self) -> bool:
        return self.next_batch() is None and not self.next_photos(1)

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        try:
            with self._lock, self._database:
                yield self._database
        except sqlite3.Error as error:
            raise InputError(f"Cannot use the outbox {self._path}: {error}.") from error

    def _clock_s(self, database: sqlite3.Connection, stream: str) -> float:
        if stream == self._stream:
            return time.monotonic() - self._started_s
        # An earlier run's monotonic clock is gone, and the date is the best that is left.
        query = "SELECT started_unix_s FROM streams WHERE stream = ?"
        return time.time() - float(database.execute(query, (stream,)).fetchone()[0])

    def _prune(self, database: sqlite3.Connection) -> None:
        """Over the quota, the oldest of what the hub already has makes room: photos first."""
        [used_bytes] = database.execute(
            "SELECT (page_count - freelist_count) * page_size"
            " FROM pragma_page_count, pragma_freelist_count, pragma_page_size"
        ).fetchone()
        if used_bytes <= self._quota_bytes:
            return
        for table in ("photos", "entries"):
            oldest = f"SELECT id FROM {table} WHERE delivered ORDER BY id LIMIT {ROWS_PRUNED_AT_ONCE}"
            if database.execute(f"DELETE FROM {table} WHERE id IN ({oldest})").rowcount:
                return


def _mark(database: sqlite3.Connection, stream: str, first: int, last: int, *, delivered: bool) -> None:
    database.execute(
        "UPDATE entries SET delivered = ? WHERE stream = ? AND sequence BETWEEN ? AND ? AND delivered = ?",
        (delivered, stream, first, last, not delivered),
    )
