"""What travels between a node and the hub.

No message names its sender: that comes from the sender's key. Photos go in frames of their own.
"""

from typing import Annotated

from msgspec import Meta, Raw, Struct

from protocol.calibration import Calibrations, Look
from protocol.commands import Command, Receipt, Stop
from protocol.limits import (
    MOST_BATCH_ENTRIES,
    MOST_PHOTO_BYTES,
    MOST_RECEIPTS,
    MOST_STREAMS_ASKED,
    SEQUENCE_BITS,
)
from protocol.recipe import Dye, Recipe
from protocol.transfers import EnginePiece, Fetch, FramePiece, PieceTaken, Sample

# Random, and made by the node.
Id = Annotated[str, Meta(pattern=r"^[\w-]{0,64}\Z")]
SequenceNumber = Annotated[int, Meta(ge=0, lt=1 << SEQUENCE_BITS)]


class Hello(Struct, frozen=True, tag="hello"):
    """Node to hub, on connecting and every minute: the streams that its outbox has."""

    streams: Annotated[tuple[Id, ...], Meta(max_length=MOST_STREAMS_ASKED)]


class Holdings(Struct, frozen=True, tag="holdings"):
    """Hub to node: for each stream, the runs of sequence numbers (first, last) that it has committed."""

    runs: dict[str, list[tuple[int, int]]]


class Entry(Struct, frozen=True):
    sequence: SequenceNumber
    # On the node's monotonic clock, counted from the stream's start.
    written_s: float
    # A `Record`, left packed so that one which cannot be read does not take its batch with it.
    record: Raw


class Batch(Struct, frozen=True, tag="batch"):
    """Node to hub: entries of one stream."""

    stream: Id
    # The stream's clock at sending, from which the hub dates each entry.
    sent_s: float
    entries: Annotated[tuple[Entry, ...], Meta(min_length=1, max_length=MOST_BATCH_ENTRIES)]
    # Whose count the epochs are. A node that has lost its state starts another.
    odometer: Id = ""
    # Written before this connection was made, so live results go ahead of it.
    backlog: bool = False

    @property
    def sequences(self) -> tuple[int, ...]:
        return tuple(entry.sequence for entry in self.entries)


class Photo(Struct, frozen=True, tag="photo"):
    """Node to hub, with the JPEG in the next frame. Photos are numbered in streams of their own."""

    sha256: Id
    stream: Id = ""
    sequence: SequenceNumber = 0

    @property
    def sequences(self) -> tuple[int, ...]:
        return (self.sequence,)


class Committed(Struct, frozen=True, tag="committed"):
    """Hub to node: it has dealt with this batch or photo for good."""

    stream: str
    sequences: tuple[int, ...]
    # Why it could not use some of them. Sending them again would not help.
    refusals: dict[int, str] = {}


class Deferred(Struct, frozen=True, tag="deferred"):
    """Hub to node: it cannot store this batch or photo just now."""

    stream: str
    sequences: tuple[int, ...]
    reason: str


class Calibrated(Struct, frozen=True):
    """What the colourway of this roll was measured to be."""

    roll_id: str
    dye: Dye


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
    # The node's monotonic clock, by which the hub dates its commands' expiry.
    clock_s: float = 0.0
    receipts: Annotated[tuple[Receipt, ...], Meta(max_length=MOST_RECEIPTS)] = ()
    calibrated: Calibrated | None = None
    # Of the recipe that is loaded and proven for the next roll.
    ready_engine_id: Annotated[str, Meta(max_length=64)] | None = None
    stop: Stop | None = None
    # None on a line that runs cloth.
    pieces_per_min: float | None = None


class Picture(Struct, frozen=True, tag="picture"):
    """Node to hub, while somebody watches: its latest frame. It is never answered, and never sent again."""

    jpeg: Annotated[bytes, Meta(max_length=MOST_PHOTO_BYTES)]


class Post(Struct, frozen=True):
    """What the hub calls a node and its line."""

    node: str = ""
    line: str = ""
    line_id: int = 0

    @property
    def labels(self) -> dict[str, str]:
        """The same on the hub's metrics and on the node's, so that queries can match the two."""
        return {"node": self.node, "line": self.line, "line_id": str(self.line_id)}


class Wanted(Struct, frozen=True, tag="wanted"):
    """Hub to node, in answer to each status: the recipe for its line's next roll, and any errands."""

    recipe: Recipe | None
    # The hub's, of the recipe's engine.
    engine_signature: str = ""
    worker_keys: tuple[str, ...] = ()
    # Repeated until they are settled, or expire.
    commands: tuple[Command, ...] = ()
    # Somebody has the line's live picture open.
    watched: bool = False
    sample: Sample | None = None
    post: Post = Post()
    # The id of a stop that an operator has just cleared, and who did.
    clears_stop: tuple[str, str] | None = None
    # It changes when the hub's copy of any of the node's calibrations does.
    calibration_revision: int = 0
    # Those whose calibration page is open: the hub's id for each, by name.
    aimed_cameras: dict[str, int] = {}


class Enquiry(Struct, frozen=True, tag="enquiry"):
    """Worker to hub, every second. Besides this, a worker may only fetch engines."""


class Enrolled(Struct, frozen=True, tag="enrolled"):
    """Hub to worker: the nodes that it may serve, their names by their keys."""

    nodes: dict[str, str]


ToHub = Hello | Batch | Photo | Status | Enquiry | Picture | Fetch | FramePiece | Calibrations | Look
FromHub = Holdings | Committed | Deferred | Wanted | Enrolled | EnginePiece | PieceTaken | Calibrations
