"""What listeners hear of each frame, as soon as it is judged."""

from collections.abc import Callable
from typing import NamedTuple

from node.sources.frame import Frame
from protocol.records import RollStarted, Segment


class Verdict(NamedTuple):
    # With its sightings, which have no photos yet. One of no length says why the count was lost.
    stretch: Segment
    # None for the last of a roll that has ended, from a camera that lies downstream of the others.
    roll: RollStarted | None
    # On `time.monotonic()`, for a live camera of this node.
    taken_at_s: float | None = None
    # Only on a node that keeps its frames.
    frame: Frame | None = None


# Called on the thread that records, so it must never wait.
Listener = Callable[[Verdict], None]
