"""A set of positions along a roll."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator

Span = tuple[int, int]


class Spans:
    """Sorted, disjoint spans (from, to), the ends excluded. Spans that touch become one."""

    def __init__(self, spans: Iterable[Span] = ()) -> None:
        self._starts: list[int] = []
        self._ends: list[int] = []
        for start, end in spans:
            self.add(start, end)

    def __iter__(self) -> Iterator[Span]:
        return zip(self._starts, self._ends, strict=True)

    def add(self, start: int, end: int) -> None:
        if start >= end:
            return
        first, last = bisect_left(self._ends, start), bisect_right(self._starts, end)
        self._starts[first:last] = [min(start, self._starts[first]) if first < last else start]
        self._ends[first:last] = [max(end, self._ends[last - 1]) if first < last else end]

    def gaps(self, start: int, end: int) -> list[Span]:
        """The parts of `start` to `end` that are not in the set."""
        first, last = bisect_right(self._ends, start), bisect_left(self._starts, end)
        gaps = zip([start, *self._ends[first:last]], [*self._starts[first:last], end], strict=True)
        return [(low, high) for low, high in gaps if low < high]
