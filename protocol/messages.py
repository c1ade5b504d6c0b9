"""What travels between a node and the hub, and between a node and a worker.

No message names its sender: that comes from the sender's key. Pixels and photos go in frames of their own.
"""

from msgspec import Struct

from protocol.geometry import PixelBox
from protocol.recipe import Recipe
from protocol.records import Record


class Hello(Struct, frozen=True, tag="hello"):
    """Node to hub, on connecting: the streams that its outbox has."""

    streams: tuple[str, ...]


class Holdings(Struct, frozen=True, tag="holdings"):
    """Hub to node: for each stream, the runs of sequence numbers (first, last) that it has committed."""

    runs: dict[str, list[tuple[int, int]]]


class Entry(Struct, frozen=True):
    sequence: int
    # On the node's monotonic clock, counted from the stream's start.
    written_s: float
    record: Record


class Batch(Struct, frozen=True, tag="batch"):
    """Node to hub: entries of one stream."""

    stream: str
    # The stream's clock at sending, from which the hub dates each entry.
    sent_s: float
    entries: tuple[Entry, ...]


class Committed(Struct, frozen=True, tag="committed"):
    """Hub to node: these entries are on its disk."""

    stream: str
    sequences: tuple[int, ...]


class Photo(Struct, frozen=True, tag="photo"):
    """Node to hub, with the JPEG in the next frame."""

    sha256: str


class PhotoStored(Struct, frozen=True, tag="photo-stored"):
    sha256: str


class Status(Struct, frozen=True, tag="status"):
    """Node to hub, every second. Only the latest matters, so it skips the outbox."""

    simulated: bool
    speed_m_per_min: float
    # What keeps the node from inspecting, in plain words.
    trouble: str | None = None


class Wanted(Struct, frozen=True, tag="wanted"):
    """Hub to node, in answer to each status: the recipe for its line's next roll."""

    recipe: Recipe | None


class Examine(Struct, frozen=True, tag="examine"):
    """Node to worker, with one crop's pixels (uint8, rows first) in the next frame."""

    request_id: int
    engine_id: str
    shape: tuple[int, ...]
    # What the screener flagged, in the crop's pixels.
    focus: PixelBox
    # The oddness that would make it a flaw, and so worth naming. None if it is one already.
    least_oddness: float | None = None


class Finding(Struct, frozen=True):
    """What stage 2 makes of one crop."""

    # How unlike good cloth the second look finds it, if the engine has one.
    oddness: float | None = None
    flaw_class: str | None = None
    confidence: float = 0.0


class Examined(Struct, frozen=True, tag="examined"):
    """Worker to node: a finding, or why there is none."""

    request_id: int
    finding: Finding | None
    error: str | None = None


ToHub = Hello | Batch | Photo | Status
FromHub = Holdings | Committed | PhotoStored | Wanted
