"""What travels between a node and a worker. Pixels go in a frame of their own."""

from msgspec import Struct

from protocol.geometry import PixelBox

# A crop is at most 256 px a side, in three colours. A worker hangs up on a larger frame than this.
MOST_CROP_BYTES = 1 << 20
# The requests that a node may have unanswered at one worker, until the worker says how many.
FIRST_ROOM = 4
MOST_ROOM = 64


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
    # How many requests this node may now have unanswered here.
    room: int = FIRST_ROOM
