"""What every source gives the pipeline: rolls of frames, each saying how it follows the last.

A source of pieces gives one frame for each piece.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Protocol

from engines.arrays import Image
from protocol.records import LengthFrom

# A picture that has moved less than this cannot be told from a frozen one.
LEAST_STEP_PX = 8


def printable(text: str) -> str:
    """A file's name need not be valid text, but whatever goes into a record must be."""
    return text.encode(errors="replace").decode()


def unreadable(error: Exception) -> str:
    """The reason for a frame that could not be loaded."""
    return f"unreadable frame: {str(error).rstrip('.')}"


@dataclass(frozen=True)
class Frame:
    name: str
    # Called once, on one of the pool's threads. Whatever it raises makes the frame uninspected.
    load: Callable[[], Image]
    # How many of its rows show cloth that earlier frames have shown. With none, it abuts the last.
    overlap_px: int = 0
    # True if new cloth enters at the top. Pixels are never flipped, as that would mirror a twill.
    rows_reversed: bool = False
    # Why its stretch cannot count as inspected, however good the picture is.
    doubt: str | None = None
    # Which of the source's cameras took it, and the shape of that one's frames, if not the source's.
    camera: int = 0
    shape: tuple[int, ...] | None = None
    # When a live camera took it, on `time.monotonic()`.
    at_s: float | None = None
    # For a piece that was cut out of a larger picture: the column and row there of its top left corner.
    # One that was put together from several frames has no row.
    corner_px: tuple[int, int | None] = (0, 0)


@dataclass(frozen=True)
class Missed:
    """Cloth that went by with no frame to show it."""

    rows_px: int
    reason: str
    camera: int = 0
    # It went by before this run was watching, so it says nothing of the line's speed.
    is_old: bool = False


@dataclass(frozen=True)
class Jump:
    """Where on the odometer a camera's next frame begins, in its own rows."""

    at_px: int
    camera: int = 0
    # Stands in for the epoch, on a node that follows another's odometer.
    run: int | None = None


@dataclass(frozen=True)
class CountLost:
    """An unknown length, or number of pieces, has gone by or is going by."""

    reason: str


Passing = Frame | Missed | Jump | CountLost


@dataclass(frozen=True)
class Roll:
    # Empty for a source that knows nothing of rolls. The operator then starts each.
    number: str
    frames: Iterator[Passing]
    length_from: LengthFrom = "frames"


class Stopping(Protocol):
    """An event. A source that neither gives a frame nor asks this for too long is taken to be stuck."""

    def is_set(self) -> bool: ...

    def wait(self, timeout: float) -> bool: ...


class Source(Protocol):
    # Of its usual frame. A frame with other rows or columns is wrong-sized.
    shape: tuple[int, ...]
    # Live cloth does not wait: what the node has no room for is shed as uninspected.
    live: bool
    simulated: bool

    def rolls(self, stopping: Stopping) -> Iterator[Roll]:
        """A source that waits for frames stops waiting when `stopping` is set."""
        ...
