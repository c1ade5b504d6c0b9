"""From sightings to defects: one flaw, however many frames or cameras saw it."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

from protocol.geometry import UM_PER_MM, WebBox
from protocol.records import UNCLASSIFIED, Sighting

# Boxes this close touch. It allows for the screener's cells and for cameras that are slightly out of line.
TOUCH_UM = 5 * UM_PER_MM
# A faint streak fades in and out, so it carries on over gaps up to this long.
STREAK_GAP_UM = 50 * UM_PER_MM
STREAK_ASPECT = 3
# Only sightings that share a lane of the web are compared, which keeps a flood of them cheap.
LANE_UM = 100 * UM_PER_MM


@dataclass(frozen=True)
class Defect:
    flaw_class: str
    place: WebBox
    # Empty for a defect that comes from an inspector's list.
    sightings: tuple[Sighting, ...] = ()
    # The cloth's left and right edges beside it, where both they and its own place across are known.
    edges_um: tuple[int, int] | None = None

    @property
    def extent_um(self) -> int:
        return max(self.place.length_um, self.place.width_um)

    @property
    def score(self) -> float:
        return max((sighting.score for sighting in self.sightings), default=0.0)


def join(sightings: Iterable[Sighting]) -> list[Defect]:
    """Defects in order along the roll. The order of the sightings does not matter."""
    ordered = sorted(sightings, key=lambda s: (*_extents(s.place), s.flaw_class, s.frame, s.score))
    extents = [_extents(sighting.place) for sighting in ordered]
    leaders = list(range(len(ordered)))

    def leader_of(index: int) -> int:
        while leaders[index] != index:
            leaders[index] = leaders[leaders[index]]
            index = leaders[index]
        return index

    def joins(index: int, cluster: list[int]) -> bool:
        """If it does not, the cluster forgets those that nothing from here on can reach."""
        if leader_of(cluster[0]) == leader_of(index):
            return True
        start_um = extents[index][0].start
        in_reach = []
        for other in reversed(cluster):
            if extents[other][0].end + STREAK_GAP_UM >= start_um:
                if same_flaw(ordered[other], ordered[index]):
                    leaders[leader_of(index)] = leader_of(other)
                    return True
                in_reach.append(other)
        cluster[:] = reversed(in_reach)
        return False

    # A lane's sightings are clustered by flaw: one match settles a whole cluster, however many are piled up.
    lanes: dict[int, list[list[int]]] = defaultdict(list)
    for index, (_, across) in enumerate(extents):
        for lane in range(across.start // LANE_UM, (across.end + STREAK_GAP_UM) // LANE_UM + 1):
            joined, apart = list[list[int]](), []
            for cluster in lanes[lane]:
                if joins(index, cluster):
                    joined.append(cluster)
                elif cluster:
                    apart.append(cluster)
            largest, *others = sorted(joined, key=len, reverse=True) or [[]]
            largest += [*chain.from_iterable(others), index]
            lanes[lane] = [*apart, largest]

    groups: dict[int, list[Sighting]] = defaultdict(list)
    for index, sighting in enumerate(ordered):
        groups[leader_of(index)].append(sighting)
    return [Defect(_class_of(group), bounds(group), tuple(group)) for group in groups.values()]


class _Extent(NamedTuple):
    start: int
    end: int

    @property
    def size(self) -> int:
        return self.end - self.start

    def gap_to(self, other: "_Extent") -> int:
        """Negative where they overlap."""
        return max(self.start, other.start) - min(self.end, other.end)

    def lines_up_with(self, other: "_Extent") -> bool:
        return -2 * self.gap_to(other) >= max(self.size, other.size)


def same_flaw(one: Sighting, other: Sighting) -> bool:
    (along, across), (other_along, other_across) = _extents(one.place), _extents(other.place)
    touching = along.gap_to(other_along) <= TOUCH_UM and across.gap_to(other_across) <= TOUCH_UM
    if len({one.flaw_class, other.flaw_class} - {UNCLASSIFIED}) > 1:
        # Two halves of one flaw may be named differently, but a hole beside a streak is its own defect.
        return touching and (along.lines_up_with(other_along) or across.lines_up_with(other_across))
    return (
        touching
        or _carries_on(along, across, other_along, other_across)
        or _carries_on(other_along, other_across, along, across)
        or _carries_on(across, along, other_across, other_along)
        or _carries_on(other_across, other_along, across, along)
    )


def _carries_on(long: _Extent, narrow: _Extent, next_long: _Extent, next_narrow: _Extent) -> bool:
    """Whether the first box is a streak, and the next lies in its path and is no bar across it."""
    return (
        long.size >= STREAK_ASPECT * narrow.size
        and long.gap_to(next_long) <= min(STREAK_GAP_UM, long.size)
        and narrow.gap_to(next_narrow) <= 0
        and next_narrow.size <= STREAK_ASPECT * narrow.size
    )


def _extents(place: WebBox) -> tuple[_Extent, _Extent]:
    return (
        _Extent(place.along_um, place.along_um + place.length_um),
        _Extent(place.across_um, place.across_um + place.width_um),
    )


def _class_of(sightings: Sequence[Sighting]) -> str:
    votes: dict[str, float] = defaultdict(float)
    for sighting in sightings:
        if sighting.flaw_class != UNCLASSIFIED:
            votes[sighting.flaw_class] += sighting.score
    return max(votes, key=votes.__getitem__, default=UNCLASSIFIED)


def bounds(sightings: Sequence[Sighting]) -> WebBox:
    places = [sighting.place for sighting in sightings]
    along_um, across_um = min(p.along_um for p in places), min(p.across_um for p in places)
    return WebBox(
        along_um=along_um,
        across_um=across_um,
        length_um=max(p.along_um + p.length_um for p in places) - along_um,
        width_um=max(p.across_um + p.width_um for p in places) - across_um,
    )
