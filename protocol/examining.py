"""What travels between a node and a worker. Pixels go in a frame of their own."""

from typing import Literal

from msgspec import Struct

from protocol.geometry import PixelBox

# The largest is a whole piece for the classifier. A worker hangs up on a larger frame than this.
MOST_CROP_BYTES = 1 << 20
# The requests that a node may have unanswered at one worker, until the worker says how many.
FIRST_ROOM = 4
MOST_ROOM = 64

# For the second look and the detector, for the segmenter, or for the classifier.
Task = Literal["name", "segment", "classify"]


class Examine(Struct, frozen=True, tag="examine"):
    """Node to worker, with one crop's pixels (uint8, rows first) in the next frame."""

    request_id: int
    engine_id: str
    shape: tuple[int, ...]
    # What the screener flagged, in the crop's pixels.
    focus: PixelBox
    # The oddness that would make it a flaw, and so worth naming. None if it is one already.
    least_oddness: float | None = None
    task: Task = "name"


class Finding(Struct, frozen=True):
    """What stage 2 makes of one crop."""

    # How unlike good cloth the second look finds it, if the engine has one.
    oddness: float | None = None
    flaw_class: str | None = None
    confidence: float = 0.0
    # The segmenter's mask, or the classifier's Grad-CAM.
    map_png: bytes | None = None
    # The classifier's chance that the piece is not good.
    bad_chance: float | None = None
    # Why the classifier cannot judge this picture.
    unfit_reason: str | None = None


class Examined(Struct, frozen=True, tag="examined"):
    """Worker to node: a finding, or why there is none."""

    request_id: int
    finding: Finding | None
    error: str | None = None
    # How many requests this node may now have unanswered here.
    room: int = FIRST_ROOM
