"""Files that cross a link in pieces: engines from the hub, and frames to it. Each piece is answered."""

from typing import Annotated

from msgspec import Meta, Struct

PIECE_BYTES = 256 << 10
LARGEST_ENGINE_BYTES = 500_000_000
MOST_SAMPLE_FRAMES = 256
MOST_SAMPLE_BYTES = 512 << 20

EngineId = Annotated[str, Meta(pattern=r"^[0-9a-f]{64}\Z")]
Offset = Annotated[int, Meta(ge=0, le=1 << 40)]
Piece = Annotated[bytes, Meta(max_length=PIECE_BYTES)]


class Fetch(Struct, frozen=True, tag="fetch"):
    """Node or worker to hub."""

    engine_id: EngineId
    offset: Offset


class EnginePiece(Struct, frozen=True, tag="engine-piece"):
    engine_id: str
    offset: Offset
    # Of the whole file. It is 0 if the hub does not have that engine.
    size_bytes: Offset
    content: Piece


class Sample(Struct, frozen=True):
    """The hub's request for the next frames that a camera takes."""

    id: int
    # It is rounded up to whole frames.
    pixels: int
    # Only frames that were inspected, and in which nothing was flagged.
    clean_only: bool


class FramePiece(Struct, frozen=True, tag="frame-piece"):
    """Node to hub: part of one frame of a sample, as a PNG file."""

    sample_id: Offset
    frame: Annotated[int, Meta(ge=0, lt=MOST_SAMPLE_FRAMES)]
    frames: Annotated[int, Meta(ge=1, le=MOST_SAMPLE_FRAMES)]
    mm_per_px: Annotated[float, Meta(ge=0.001, le=100)]
    offset: Offset
    size_bytes: Offset
    content: Piece


class PieceTaken(Struct, frozen=True, tag="piece-taken"):
    refusal: str | None = None
