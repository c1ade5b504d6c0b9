"""What the hub holds of one line, against the cloth that ran and the times that its node was down."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from engines.references import prove
from engines.vision.cascade import FirstStage, Outcome, SecondStage
from hub.office import Office
from hub.store import rolls
from node.sources.simulated import NODE_DOWN, SimulatedSource, Simulation
from protocol.geometry import UM_PER_M, UM_PER_MM
from protocol.recipe import Sensitivity
from protocol.records import Segment, Sighting
from protocol.roll.spans import Spans
from rollsight.demo.mill import Line


@dataclass
class Audit:
    failures: list[str] = field(default_factory=list)
    counts: Counter[str] = field(default_factory=Counter)
    # Of each uninspected stretch: the seconds of cloth that it lost beyond the downtime, for each death.
    costs_s: list[float] = field(default_factory=list)


class LineAudit:
    def __init__(self, line: Line, audit: Audit) -> None:
        assert isinstance(line.camera.source, Simulation)
        self._line = line
        self._audit = audit
        self._simulation = line.camera.source
        self._frame_um = round(self._simulation.rows_px * line.camera.mm_per_px * UM_PER_MM)
        self._camera = SimulatedSource(self._simulation, line.camera.mm_per_px)
        engine = prove(line.engine)
        self._first, self._second = (
            FirstStage(engine, Sensitivity(), line.camera.mm_per_px),
            SecondStage(engine),
        )

    def check(self, office: Office, outages_s: Sequence[tuple[float, float]]) -> None:
        segments = list(self._covering_segments(office))
        self._check_losses(segments, outages_s)
        self._check_flaws(segments)
        for sighting in (sighting for segment in segments for sighting in segment.sightings):
            self._audit.counts["photos"] += 1
            if not (sighting.photo_sha256 and office.photos.read(sighting.photo_sha256)):
                self._fail(f"the photo of {sighting.frame} is missing")

    def _fail(self, failure: str) -> None:
        self._audit.failures.append(f"{self._line.name}: {failure}")

    def _covering_segments(self, office: Office) -> Iterator[Segment]:
        roll_um = self._simulation.frames_per_roll * self._frame_um
        expected = [(n * roll_um, (n + 1) * roll_um) for n in range(self._simulation.rolls or 0)]
        found = []
        with office.database.reading() as session:
            for roll in rolls.newest_rolls(session):
                if roll.started is None or roll.started.recipe.article != self._line.article:
                    continue
                from_um, to_um = roll.started.at_um, roll.ended.at_um if roll.ended else -1
                found.append((from_um, to_um))
                own = [each for each in rolls.segments_of(session, roll) if each.to_um > from_um]
                spans = sorted((each.from_um, each.to_um) for each in own)
                if [from_um, *(end for _, end in spans)] != [*(start for start, _ in spans), to_um]:
                    self._fail(f"the segments of roll {roll.number} do not cover it exactly once")
                self._audit.counts.update(rolls=1, segments=len(own))
                yield from own
        if sorted(found) != expected:
            self._fail(f"the rolls lie at {sorted(found)}, not at {expected}")

    def _check_losses(self, segments: Sequence[Segment], outages_s: Sequence[tuple[float, float]]) -> None:
        for reason in {each.uninspected_reason for each in segments} - {None, NODE_DOWN}:
            self._fail(f"cloth is uninspected, and not through the node's death: {reason}")
        for span_um in Spans((each.from_um, each.to_um) for each in segments if each.uninspected_reason):
            from_s, to_s = map(self._time_s, span_um)
            # The frame under way when the node came back is seen whole.
            reach_s = to_s + self._time_s(self._frame_um) - self._time_s(0)
            deaths = [(down_s, up_s) for down_s, up_s in outages_s if down_s <= reach_s and up_s >= from_s]
            beyond_s = sum(end - start for start, end in _without(deaths, from_s, to_s))
            if deaths:
                self._audit.costs_s.append(beyond_s / len(deaths))
            else:
                self._fail(
                    f"{beyond_s:.1f} s of cloth from {span_um[0] / UM_PER_M} m was lost with the node up"
                )

    def _time_s(self, odometer_um: int) -> float:
        assert self._simulation.running_since_s is not None
        metres = odometer_um / UM_PER_M
        return self._simulation.running_since_s + metres / self._simulation.speed_m_per_min * 60

    def _check_flaws(self, segments: Sequence[Segment]) -> None:
        """Each planted flaw is sighted once, in its place. Nothing else is, unless the engine itself errs."""
        counts = self._audit.counts
        stored = defaultdict[int, list[Sighting]](list)
        for sighting in (each for segment in segments for each in segment.sightings if each.counts):
            stored[sighting.place.along_um // self._frame_um].append(sighting)
        for segment in segments:
            for index in range(segment.from_um // self._frame_um, segment.to_um // self._frame_um):
                spot, sightings = self._simulation.spot_in(index), stored[index]
                if segment.uninspected_reason:
                    counts.update({"frames uninspected": 1, "flaws in uninspected cloth": spot is not None})
                    continue
                counts["frames inspected"] += 1
                if spot and sum(each.box.is_near(spot) for each in sightings) != 1:
                    self._fail(f"the flaw in frame {index} is not stored once: {sightings}")
                elif spot:
                    counts["flaws stored once"] += 1
                # Only stage 2 can name a flaw, so this shows that no fault of a worker cost an answer.
                if sightings and sorted(each.flaw_class for each in sightings) != self._classes_in(index):
                    self._fail(f"frame {index} has {self._classes_in(index)}, and not {sightings}")

    def _classes_in(self, index: int) -> list[str]:
        """As the engine finds them when left in peace."""
        regions = self._first.screen(self._camera.draw(index)).regions
        findings = self._second.examine([region.crop for region in regions])
        decisions = map(self._first.decide, regions, findings)
        return sorted(each.flaw_class for each in decisions if each.outcome is Outcome.DEFECT)


def _without(spans_s: Sequence[tuple[float, float]], from_s: float, to_s: float) -> list[tuple[float, float]]:
    """What is left of `from_s` to `to_s`, given sorted spans."""
    edges_s = [from_s, *(min(max(edge_s, from_s), to_s) for span_s in spans_s for edge_s in span_s), to_s]
    return list(zip(edges_s[::2], edges_s[1::2], strict=True))
