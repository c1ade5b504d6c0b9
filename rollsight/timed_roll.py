"""The source for `bench` and `doctor`, which time the node's pipeline on frames of their own."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from node.sources.frame import Frame, Roll, Stopping


@dataclass
class TimedRoll:
    """One roll, whose frames wait until they are taken."""

    shape: tuple[int, ...]
    frames: Callable[[Stopping], Iterator[Frame]]
    live: bool = False
    simulated: bool = True

    def rolls(self, stopping: Stopping) -> Iterator[Roll]:
        yield Roll("timed", self.frames(stopping))
