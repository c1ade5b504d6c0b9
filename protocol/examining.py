"""What travels between a node and a worker. Pixels go in a frame of their own."""

from typing import Literal

from msgspec import Struct

from protocol.geometry import PixelBox

# 1,024 px a side, in three colours, fits. A worker hangs up on a larger frame than this.
MOST_CROP_BYTES = 4 << 20
# The requests that a node may have unanswered at one worker, until the worker says how many.
FIRST_ROOM = 4
MOST_ROOM = 64

# Of the second look and the detector, of the segmenter, or of the classifier.
Wants = Literal["name", "mask", "label"]


class Examine(Struct, frozen=True, tag="examine"):
    """Node to worker, with one crop's pixels (uint8, rows first) in the next frame."""

    request_id: int
    engine_id: str
    shape: tuple[int, ...]
    # What the screener flagged, in the crop's pixels.
    focus: PixelBox
    # The oddness that would make it a flaw, and so worth naming. None if it is one already.
    least_oddness: float | None = None
    wants: Wants = "name"


class Masked(Struct, frozen=True):
    """The segmenter's answer, as two grey PNG files of the crop's size."""

    # 0 is sound leather, and i + 1 the engine's class i.
    mask_png: bytes
    # The chance of a flaw, with 255 for certain.
    flawed_png: bytes


class Labelled(Struct, frozen=True):
    """The classifier's answer."""

    label: str
    # In the order of the engine's classes.
    probabilities: tuple[float, ...]
    # The chance that the piece is not good.
    score: float
    # Grad-CAM, as a small grey PNG file.
    heat_png: bytes


class Finding(Struct, frozen=True, omit_defaults=True):
    """What stage 2 makes of one crop."""

    # How unlike good cloth the second look finds it, if the engine has one.
    oddness: float | None = None
    flaw_class: str | None = None
    confidence: float = 0.0
    masked: Masked | None = None
    labelled: Labelled | None = None


class Examined(Struct, frozen=True, tag="examined"):
    """Worker to node: a finding, or why there is none."""

    request_id: int
    finding: Finding | None
    error: str | None = None
    # How many requests this node may now have unanswered here.
    room: int = FIRST_ROOM
