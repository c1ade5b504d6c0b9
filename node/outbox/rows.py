"""What the outbox's file holds, and the checksums on it. SQLite has none of its own."""

import zlib
from enum import IntEnum
from typing import NamedTuple

from msgspec import Struct

from protocol.limits import SEQUENCE_BITS
from protocol.roll.spans import Span, Spans

# What SQLite adds to a row, and its share of a page's slack.
ROW_OVERHEAD_BYTES = 64
_CHECKSUM_BYTES = 4


class Kind(IntEnum):
    # A segment or a piece.
    RESULT = 0
    MARK = 1
    PHOTO = 2


class Row(NamedTuple):
    kind: Kind
    written_s: float
    content: bytes
    # Sent instead if the content is damaged: a mark's copy, or a result's stand-in.
    spare: bytes = b""

    @property
    def size_bytes(self) -> int:
        return len(self.content) + len(self.spare) + ROW_OVERHEAD_BYTES


class Stream(Struct):
    """The records, or the photos, of one run of the node. They are numbered from 1."""

    number: int
    name: str
    of_photos: bool
    odometer: str
    last: int = 0
    written_bytes: int = 0
    # The sequence numbers that need no more sending.
    settled: list[Span] = []
    # How many the hub lacks that are no longer here either.
    lost: int = 0
    # Its own clock and the date, at its last sync.
    lasted_s: float = 0.0
    ended_unix_s: float = 0.0

    def row_id(self, sequence: int) -> int:
        return (self.number << SEQUENCE_BITS) + sequence

    def unsettled(self) -> list[Span]:
        return Spans(self.settled).gaps(1, self.last + 1)

    def settle(self, spans: list[Span]) -> None:
        self.settled = list(Spans([*self.settled, *spans]))

    @property
    def unsettled_bytes(self) -> float:
        """An estimate, from its mean row."""
        return sum(end - start for start, end in self.unsettled()) * self.written_bytes / max(self.last, 1)


class Count(Struct, frozen=True):
    """Where the node has got to."""

    odometer: str
    epoch: int = 0
    bookmark: bytes | None = None


def sealed(content: bytes, row_id: int) -> bytes:
    """The row's id is in the checksum, so that one row cannot pass for another."""
    return zlib.crc32(content, zlib.crc32(b"%d" % row_id)).to_bytes(_CHECKSUM_BYTES, "big") + content


def unsealed(stored: object, row_id: int) -> bytes | None:
    """None if it is damaged, which can also change its type."""
    if isinstance(stored, bytes) and sealed(content := stored[_CHECKSUM_BYTES:], row_id) == stored:
        return content
    return None
