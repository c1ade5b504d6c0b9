"""Where the cloth's edges lay along a roll, and so how wide it is; and its shade."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

from protocol.records import Segment

# What is kept for drawing has about this many readings along a roll.
MOST_READINGS = 2_000

# For each camera, rows of along and the mean grey level.
Shades = dict[str, list[tuple[int, float]]]


class Reading(NamedTuple):
    along_um: int
    length_um: int
    across_um: int


@dataclass(frozen=True)
class Edges:
    left: Sequence[Reading]
    right: Sequence[Reading]

    def at(self, along_um: int) -> tuple[int, int]:
        """The left and right edges, across from the datum."""
        return _nearest(self.left, along_um), _nearest(self.right, along_um)

    def widths_um(self) -> list[tuple[int, int]]:
        """Rows of along and width, one for each reading of the left edge."""
        return [(r.along_um, _nearest(self.right, r.along_um) - r.across_um) for r in self.left]

    def median_width_um(self) -> int:
        rows = zip(self.left, self.widths_um(), strict=True)
        return _median(Reading(r.along_um, r.length_um, width_um) for r, (_, width_um) in rows)

    def thinned(self, roll_um: int) -> "Edges":
        """Of several readings it keeps the innermost, so that a loss of width still shows."""
        step_um = _step_um(roll_um)
        return Edges(_thinned(self.left, step_um, max), _thinned(self.right, step_um, min))


def measure_edges(segments: Sequence[Segment]) -> Edges | None:
    """Each edge as the outermost camera saw it: to the others, the cloth ends where their view does."""
    lefts = _readings_by_camera(segments, lambda segment: segment.left_um)
    rights = _readings_by_camera(segments, lambda segment: segment.right_um)
    if not (lefts and rights):
        return None
    edges = Edges(min(lefts, key=_median), max(rights, key=_median))
    return edges if edges.median_width_um() > 0 else None


def measure_shades(segments: Sequence[Segment], roll_um: int) -> Shades:
    step_um = _step_um(roll_um)
    levels: dict[tuple[str, int], list[float]] = defaultdict(list)
    for segment in segments:
        # The grey of a dark or glaring picture is not the cloth's.
        shows_the_cloth = segment.uninspected_reason is None and segment.to_um > segment.from_um
        if shows_the_cloth and segment.shade is not None and 0 <= segment.shade <= 255:
            levels[segment.camera, segment.from_um // step_um].append(segment.shade)
    shades = defaultdict(list)
    for (camera, step), own in sorted(levels.items()):
        shades[camera].append((step * step_um, round(sum(own) / len(own), 1)))
    return dict(shades)


def _step_um(roll_um: int) -> int:
    return roll_um // MOST_READINGS + 1


def _readings_by_camera(
    segments: Sequence[Segment], edge_of: Callable[[Segment], int | None]
) -> list[list[Reading]]:
    readings = defaultdict(list)
    for segment in segments:
        edge_um = edge_of(segment)
        if edge_um is not None and segment.to_um > segment.from_um:
            readings[segment.camera].append(
                Reading(segment.from_um, segment.to_um - segment.from_um, edge_um)
            )
    return [sorted(own) for own in readings.values()]


def _thinned(readings: Sequence[Reading], step_um: int, pick: Callable[[list[int]], int]) -> list[Reading]:
    steps = (list(own) for _, own in groupby(readings, key=lambda reading: reading.along_um // step_um))
    return [
        Reading(own[0].along_um, sum(r.length_um for r in own), pick([r.across_um for r in own]))
        for own in steps
    ]


def _nearest(readings: Sequence[Reading], along_um: int) -> int:
    after = bisect_right(readings, along_um, key=lambda reading: reading.along_um)
    return readings[max(after - 1, 0)].across_um


def _median(readings: Iterable[Reading]) -> int:
    """Weighted by length, since one segment may be a frame and the next a metre."""
    ordered = sorted(readings, key=lambda reading: reading.across_um)
    remaining_um = sum(reading.length_um for reading in ordered) / 2
    for reading in ordered:
        remaining_um -= reading.length_um
        if remaining_um <= 0:
            break
    return reading.across_um
