"""All that is derived from a roll's marks and segments, in one call."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from protocol.geometry import UM_PER_M, UM_PER_MM
from protocol.records import LENGTH_FROM, RollEnded, RollStarted, Segment, Sighting
from protocol.roll.coverage import Stretch, counting_sightings, uninspected_stretches
from protocol.roll.edges import Edges, Shades, measure_edges, measure_shades
from protocol.roll.grading import Cloth, Grade, grade_json, grade_roll
from protocol.roll.joining import Defect
from protocol.roll.marks import Layout, lay_out
from protocol.roll.measures import measure
from protocol.roll.profile import Profile
from protocol.roll.seams import join_with_seams
from protocol.roll.tolerances import Check, checks_of
from protocol.roll.units import Scale


@dataclass(frozen=True)
class RollSummary:
    """Positions are along from the roll's start, and across from the machine's datum."""

    started: RollStarted
    cloth: Cloth
    edges: Edges | None
    shades: Shades
    defects: tuple[Defect, ...]
    # The rules that it was graded by.
    profile: Profile
    grade: Grade

    @property
    def has_ended(self) -> bool:
        return self.cloth.has_ended

    @property
    def length_um(self) -> int:
        return self.cloth.length_um

    @property
    def length_from(self) -> str:
        """In words."""
        return LENGTH_FROM[self.started.length_from]

    @property
    def width_um(self) -> int | None:
        """The median measured. The width that was graded on is `grade.width_um`."""
        return self.cloth.width_um

    @property
    def uninspected(self) -> Sequence[Stretch]:
        return self.cloth.uninspected

    @property
    def checks(self) -> list[Check]:
        return checks_of(self.cloth.measures, self.profile)

    @property
    def scale(self) -> Scale:
        return self.profile.scale

    @property
    def uninspected_um(self) -> int:
        return self.length_um - self.grade.inspected_um


def summarise(started: RollStarted, ended: RollEnded | None, segments: Iterable[Segment]) -> RollSummary:
    """Give the segments in the order that they were made. Those of other rolls are left out."""
    return summarise_layout(started, ended, lay_out(started, ended, segments))


def summarise_layout(started: RollStarted, ended: RollEnded | None, layout: Layout) -> RollSummary:
    edges = measure_edges(layout.segments)
    width_um = edges.median_width_um() if edges else None
    defects = defects_from(counting_sightings(layout.segments), edges, width_um)
    cloth = Cloth(
        length_um=layout.length_um,
        width_um=width_um,
        uninspected=uninspected_stretches(layout, started.cameras),
        has_ended=ended is not None,
        awaited_cameras=_short_of_the_end(layout, started.cameras) if ended else (),
        measures=measure(layout.segments, edges, layout.length_um),
    )
    profile = started.recipe.profile
    shades = measure_shades(layout.segments, layout.length_um)
    return RollSummary(started, cloth, edges, shades, defects, profile, grade_roll(defects, cloth, profile))


def defects_from(
    sightings: Sequence[Sighting], edges: Edges | None, width_um: int | None
) -> tuple[Defect, ...]:
    return tuple(
        replace(defect, edges_um=edges.at(defect.place.along_um)) if edges else defect
        for defect in join_with_seams(sightings, width_um)
    )


def summary_json(summary: RollSummary) -> dict[str, Any]:
    return {
        "length_m": summary.length_um / UM_PER_M,
        "length_from": summary.started.length_from,
        "defects": [_defect_json(defect) for defect in summary.defects],
        "uninspected": [
            {"from_m": s.from_um / UM_PER_M, "to_m": s.to_um / UM_PER_M, "reason": s.description}
            for s in summary.uninspected
        ],
        "grade": grade_json(summary.grade),
        "measures": {check.key: check.worst and check.worst[1] for check in summary.checks},
    }


def _short_of_the_end(layout: Layout, cameras: Iterable[str]) -> list[str]:
    arrived = {s.camera for s in layout.segments if s.from_um < s.to_um == layout.length_um}
    return [camera for camera in cameras if camera not in arrived]


def _defect_json(defect: Defect) -> dict[str, Any]:
    return {
        "class": defect.flaw_class,
        "score": round(defect.score, 4),
        "along_m": defect.place.along_um / UM_PER_M,
        "across_mm": defect.place.across_um / UM_PER_MM,
        "length_mm": defect.place.length_um / UM_PER_MM,
        "width_mm": defect.place.width_um / UM_PER_MM,
        "sightings": [{"frame": sighting.frame, "box": list(sighting.box)} for sighting in defect.sightings],
    }
