"""From the line's odometer to positions on one roll, by the roll's two marks."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from msgspec.structs import replace

from protocol.records import RollEnded, RollStarted, Segment, Sighting


@dataclass(frozen=True)
class Layout:
    length_um: int
    # In the order given, cut to the roll, and measured from its start.
    segments: tuple[Segment, ...]
    # Where the odometer lost count, and why if the node said. How much cloth passed there is unknown.
    counts_lost: tuple[tuple[int, str | None], ...]


def lay_out(started: RollStarted, ended: RollEnded | None, segments: Iterable[Segment]) -> Layout:
    """Lays the roll's epochs end to end. A roll with no end mark reaches as far as its segments do."""
    by_epoch: dict[int, list[Segment]] = defaultdict(list)
    for segment in segments:
        if segment.epoch >= started.epoch and (ended is None or segment.epoch <= ended.epoch):
            by_epoch[segment.epoch].append(segment)

    placed: list[Segment] = []
    epoch_starts = []
    length_um = 0
    for epoch in sorted({*by_epoch, started.epoch, (ended or started).epoch}):
        own = by_epoch[epoch]
        end_mark_um = ended.at_um if ended and ended.epoch == epoch else None
        first_um = min((segment.from_um for segment in own), default=end_mark_um or 0)
        if epoch == started.epoch:
            first_um = started.at_um
        last_um = max((segment.to_um for segment in own), default=first_um)
        last_um = max(first_um, last_um if end_mark_um is None else end_mark_um)

        window = _Window(first_um, last_um, shift_um=length_um - first_um)
        placed += [window.cut(s) for s in own if s.from_um <= last_um and s.to_um >= first_um]
        causes = (s.uninspected_reason for s in own if s.from_um == s.to_um)
        epoch_starts.append((length_um, next(causes, None)))
        length_um += last_um - first_um
    return Layout(length_um, tuple(placed), tuple(epoch_starts[1:]))


@dataclass(frozen=True)
class _Window:
    """The part of one epoch that belongs to the roll."""

    first_um: int
    last_um: int
    shift_um: int

    def cut(self, segment: Segment) -> Segment:
        return replace(
            segment,
            from_um=self._on_roll(segment.from_um),
            to_um=self._on_roll(segment.to_um),
            sightings=tuple(self._cut_sighting(s) for s in segment.sightings if self._holds(s)),
        )

    def _holds(self, sighting: Sighting) -> bool:
        place = sighting.place
        return place.along_um < self.last_um and place.along_um + max(place.length_um, 1) > self.first_um

    def _cut_sighting(self, sighting: Sighting) -> Sighting:
        place = sighting.place
        from_um, to_um = self._on_roll(place.along_um), self._on_roll(place.along_um + place.length_um)
        return replace(sighting, place=replace(place, along_um=from_um, length_um=to_um - from_um))

    def _on_roll(self, odometer_um: int) -> int:
        return min(max(odometer_um, self.first_um), self.last_um) + self.shift_um
