"""The node's log on disk. A record is synced here before it is sent, and stays until the hub has it."""

import hashlib
import math
import sqlite3
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from threading import Event, Lock, Thread

from msgspec import Raw
from msgspec.structs import replace

from node.outbox.alarms import Alarms
from node.outbox.dating import clock_of_earlier_run_s
from node.outbox.file import NoRoomError, OutboxFile, Stored
from node.outbox.rows import Stream
from node.outbox.unsynced import Unsynced
from protocol.errors import InputError
from protocol.limits import FULL_BATCH_BYTES, MOST_BATCH_ENTRIES, MOST_STREAMS_ASKED
from protocol.messages import Batch, Committed, Entry, Holdings, Photo
from protocol.records import Record, RollEnded, RollStarted

# With a segment open for 0.8 s, a power cut costs under two seconds of results.
SYNC_EVERY_S = 0.5
MOST_PHOTOS_AT_ONCE = 16


class Outbox:
    """Each opening starts a new stream. Any thread may call any method, and no fault of the disk raises."""

    def __init__(self, path: Path, quota_bytes: int) -> None:
        try:
            self._file = OutboxFile(path, quota_bytes)
        except (sqlite3.Error, OSError) as error:
            hint = " Is another node using it?" if "locked" in str(error) else ""
            raise InputError(f"Cannot open the outbox {path}: {error}.{hint}") from error
        self._file_lock = Lock()
        self._unsynced = Unsynced()
        self._alarms = Alarms(quota_bytes)
        self._started_s = time.monotonic()
        self._records = self._file.new_stream(of_photos=False)
        self._photos = self._file.new_stream(of_photos=True)
        self._epoch = self._file.count.epoch
        self._live_from = 1
        # By stream: how many have been written off since the hub last said what it holds.
        self._lost = Counter[int]()
        # Called on the outbox's own thread, when there is more to send.
        self.on_synced: Callable[[], None] = lambda: None
        self._written, self._hurry, self._closing = Event(), Event(), Event()
        self._thread = Thread(target=self._keep_syncing, name="outbox", daemon=True)
        self._thread.start()

    def close(self) -> None:
        if self._closing.is_set():
            return
        for event in (self._closing, self._written, self._hurry):
            event.set()
        self._thread.join()
        self.sync()
        self._file.close()

    def write(self, record: Record, photos: Mapping[str, bytes], bookmark: bytes | None = None) -> None:
        """Never waits for the disk. The bookmark gets there in the same transaction as the record."""
        self._unsynced.add(record, photos.values(), bookmark, self._clock_s())
        self._written.set()
        if isinstance(record, RollStarted | RollEnded):
            self._hurry.set()

    def bookmark(self) -> bytes | None:
        """That of the last record on the disk."""
        return self._file.count.bookmark

    def new_epoch(self) -> int:
        """It is on the disk before any record of it is."""
        # From the date where that is later, in case the node's folder was put back from a copy.
        self._epoch = max(self._epoch + 1, int(time.time()))
        return self._epoch

    @property
    def trouble(self) -> str | None:
        """Set while verdicts are being lost."""
        if not self._thread.is_alive():
            return "its outbox has stopped writing, so results are not being kept"
        losing = self._unsynced.is_losing_results
        return "its outbox has no room, so what passes now is uninspected" if losing else None

    @property
    def alarms(self) -> list[str]:
        return self._alarms.current()

    @property
    def undelivered(self) -> int:
        """Records on the disk that the hub lacks. It takes no lock, so it answers while the disk hangs."""
        streams = (each for each in self._file.streams.copy().values() if not each.of_photos)
        return sum(end - start for stream in streams for start, end in stream.unsettled())

    def sync(self) -> None:
        """Puts all that has been written on the disk, if the disk will take it."""
        while self._sync_portion():
            self.on_synced()
            if not self._unsynced:
                return

    def streams(self) -> tuple[str, ...]:
        """Those to ask the hub about."""
        return tuple(stream.name for stream in self._file.streams.values())[-MOST_STREAMS_ASKED:]

    def begin_backlog(self) -> None:
        """All that is on the disk now gives way to what is written from now on."""
        self._live_from = self._records.last + 1

    def reconcile(self, holdings: Holdings) -> None:
        """Takes the hub's word for what it has, also where it has lost what it once acknowledged."""
        with self._using_file():
            for stream in self._file.streams.values():
                if (runs := holdings.runs.get(stream.name)) is not None:
                    stream.settled = []
                    stream.settle([(first, min(last, stream.last) + 1) for first, last in runs])
                    self._lost[stream.number] = 0

    def settle(self, committed: Committed) -> None:
        """This reaches the disk with the next record. If it never does, the hub says so again."""
        with self._using_file():
            for stream in self._file.streams.values():
                if stream.name == committed.stream:
                    stream.settle([(sequence, sequence + 1) for sequence in committed.sequences])
        for reason in committed.refusals.values():
            self._alarms.notice("refused", f"the hub set aside a result: {reason}")

    def next_batch(self, *, backlog: bool) -> Batch | None:
        """The newest that the hub lacks, of the backlog or of what is live."""
        with self._using_file():
            for stream in reversed(self._file.streams.values()) if backlog else [self._records]:
                if stream.of_photos:
                    continue
                live_from = self._live_from if stream is self._records else math.inf
                bounds = (0, live_from) if backlog else (live_from, math.inf)
                if rows := self._unsent(stream, MOST_BATCH_ENTRIES, *bounds):
                    entries = [Entry(row.sequence, row.written_s, Raw(content)) for row, content in rows]
                    return Batch(
                        stream.name, self._clock_of_s(stream), tuple(entries[::-1]), stream.odometer, backlog
                    )
        return None

    def next_photos(self) -> list[tuple[Photo, bytes]]:
        with self._using_file():
            for stream in reversed(self._file.streams.values()):
                if stream.of_photos and (rows := self._unsent(stream, MOST_PHOTOS_AT_ONCE)):
                    return [
                        (Photo(hashlib.sha256(jpeg).hexdigest(), stream.name, row.sequence), jpeg)
                        for row, jpeg in rows
                    ]
        return []

    def all_delivered(self) -> bool:
        with self._file_lock:
            return not self._unsynced and not any(each.unsettled() for each in self._file.streams.values())

    def _keep_syncing(self) -> None:
        while not self._closing.is_set():
            self._written.clear()
            self._hurry.clear()
            began_s = time.monotonic()
            if self._unsynced:
                self.sync()
            with self._using_file():
                self._alarms.review(self._file, self._unsynced)
            self._hurry.wait(began_s + SYNC_EVERY_S - time.monotonic())
            if not self._unsynced:
                self._written.wait(Alarms.REVIEW_EVERY_S)

    def _sync_portion(self) -> bool:
        with self._using_file():
            portion = self._unsynced.take()
            bookmark = portion.writes[-1].bookmark if portion.writes else self.bookmark()
            count = replace(self._file.count, epoch=self._epoch, bookmark=bookmark)
            self._records.lasted_s, self._records.ended_unix_s = self._clock_s(), time.time()
            try:
                self._file.append([(self._records, portion.records), (self._photos, portion.photos)], count)
            except BaseException:
                self._unsynced.put_back(portion)
                raise
            self._alarms.set_disk_fault(None)
            return True
        return False

    @contextmanager
    def _using_file(self) -> Iterator[None]:
        """A fault ends the block, and raises an alarm instead of an exception."""
        with self._file_lock:
            try:
                try:
                    yield
                except sqlite3.OperationalError:
                    raise
                except sqlite3.Error as damage:
                    self._file.rescue(damage)
            except NoRoomError:
                self._alarms.set_disk_fault("it is full")
            except (sqlite3.Error, OSError) as error:
                self._alarms.set_disk_fault(str(error))

    def _unsent(
        self, stream: Stream, most: int, lowest: float = 0, end: float = math.inf
    ) -> list[tuple[Stored, bytes]]:
        """Newest first, with what to send for each. What is gone or beyond use is written off on the way."""
        rows: list[tuple[Stored, bytes]] = []
        size_bytes = 0
        for gap_start, gap_end in reversed(stream.unsettled()):
            start, stop = int(max(gap_start, lowest)), int(min(gap_end, end))
            if start >= stop:
                continue
            for row in self._file.newest(stream, (start, stop)):
                self._file.damage_found += row.content is None
                if not (content := row.content or row.spare):
                    continue
                self._write_off(stream, row.sequence + 1, stop)
                stop = row.sequence
                rows.append((row, content))
                size_bytes += len(content)
                if len(rows) == most or size_bytes >= FULL_BATCH_BYTES:
                    return rows
            self._write_off(stream, start, stop)
        return rows

    def _write_off(self, stream: Stream, start: int, end: int) -> None:
        if start >= end:
            return
        stream.settle([(start, end)])
        self._lost[stream.number] += end - start
        if self._lost[stream.number] > stream.lost and not stream.of_photos:
            stream.lost = self._lost[stream.number]
            self._alarms.notice(
                "lost", "the hub lacks results that the node no longer has: they stay uninspected"
            )

    def _clock_s(self) -> float:
        return time.monotonic() - self._started_s

    def _clock_of_s(self, stream: Stream) -> float:
        if stream is self._records:
            return self._clock_s()
        between = [
            each for each in self._file.streams.values() if stream.number < each.number < self._records.number
        ]
        return clock_of_earlier_run_s(
            stream, sum(each.lasted_s for each in between) + self._clock_s(), time.time()
        )
