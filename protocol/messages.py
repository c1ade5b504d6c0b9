"""What travels between a node and the hub.

No message names its sender: that comes from the sender's key. Photos go in frames of their own.
"""

from msgspec import Struct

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
    # What needs attention while it still inspects.
    alarms: tuple[str, ...] = ()
    # What runs its engine, such as "TensorRT 8.2.1 on NVIDIA Tegra X1, FP16".
    device: str | None = None


class Wanted(Struct, frozen=True, tag="wanted"):
    """Hub to node, in answer to each status: the recipe for its line's next roll."""

    recipe: Recipe | None
    # The hub's, of the recipe's engine.
    engine_signature: str = ""
    worker_keys: tuple[str, ...] = ()


class Enquiry(Struct, frozen=True, tag="enquiry"):
    """Worker to hub, every second. It is all that a worker may send."""


class Enrolled(Struct, frozen=True, tag="enrolled"):
    """Hub to worker: the nodes that it may serve, their names by their keys."""

    nodes: dict[str, str]


ToHub = Hello | Batch | Photo | Status | Enquiry
FromHub = Holdings | Committed | PhotoStored | Wanted | Enrolled
