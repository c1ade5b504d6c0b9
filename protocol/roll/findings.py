"""What the machine found on a roll, boiled down from its segments so that people need not wait for those."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from hashlib import blake2b

import msgspec
from msgspec.structs import astuple

from protocol.records import RollEnded, RollStarted, Segment, Sighting
from protocol.roll.edges import Edges, Shades
from protocol.roll.grading import Cloth, Grade
from protocol.roll.joining import Defect
from protocol.roll.marks import lay_out
from protocol.roll.points import class_name
from protocol.roll.profile import Profile
from protocol.roll.review import Flaw, Origin
from protocol.roll.summary import RollSummary, summarise_layout

MOST_REJECTED_REGIONS = 48


@dataclass(frozen=True)
class Findings:
    cloth: Cloth
    edges: Edges | None
    shades: Shades
    # The machine's defects, and the strongest regions that it rejected.
    flaws: tuple[Flaw, ...]
    # Before any review, by the recipe's profile. It has no awards.
    grade: Grade


@dataclass(frozen=True)
class Graded:
    """Findings as people have left them, and their grade. A sign-off stores this whole."""

    findings: Findings
    profile: Profile
    # None for the recipe's own.
    profile_name: str | None
    # Its awards are for the flaws that stand, in their order.
    grade: Grade


class _Known(Sighting, frozen=True, kw_only=True):
    """A sighting that keeps its id while it is moved from the odometer to the roll."""

    id: str


def find(started: RollStarted, ended: RollEnded | None, segments: Iterable[Segment]) -> Findings:
    """Give the segments in the order that they were made."""
    layout = lay_out(started, ended, map(_with_ids, segments))
    summary = summarise_layout(started, ended, layout)
    flaws = [_flaw(defect, "machine") for defect in summary.defects]
    flaws += [_flaw(region, "rejected") for region in _strongest_rejected(layout.segments, summary)]
    return Findings(
        cloth=summary.cloth,
        edges=summary.edges and summary.edges.thinned(layout.length_um),
        shades=summary.shades,
        flaws=tuple(flaws),
        grade=replace(summary.grade, awards=()),
    )


def _with_ids(segment: Segment) -> Segment:
    if not segment.sightings:
        return segment
    known = tuple(_Known(*astuple(each), id=_id_of(each, segment)) for each in segment.sightings)
    return msgspec.structs.replace(segment, sightings=known)


def _id_of(sighting: Sighting, segment: Segment) -> str:
    """Reviews store these, so what goes into one must never change."""
    what = (segment.camera, segment.epoch, sighting.frame, sighting.flaw_class, *astuple(sighting.place))
    return blake2b(msgspec.msgpack.encode(what), digest_size=6).hexdigest()


def _flaw(defect: Defect, origin: Origin) -> Flaw:
    name = class_name(defect.flaw_class)
    ids = tuple(sighting.id for sighting in defect.sightings if isinstance(sighting, _Known))
    sightings = tuple(Sighting(*astuple(sighting)[:-1]) for sighting in defect.sightings)
    return Flaw(
        name, defect.place, sightings, defect.edges_um, sighting_ids=ids, origin=origin, first_class=name
    )


def _strongest_rejected(segments: Sequence[Segment], summary: RollSummary) -> list[Defect]:
    """Leaves out those that overlap a defect or each other: confirming one would score a flaw twice."""
    rejected = [sighting for segment in segments for sighting in segment.sightings if not sighting.counts]
    rejected.sort(key=lambda sighting: -sighting.score)
    regions: list[Defect] = []
    for sighting in rejected[: 2 * MOST_REJECTED_REGIONS]:
        if not _overlaps_any(sighting, (*summary.defects, *regions)):
            edges_um = summary.edges.at(sighting.place.along_um) if summary.edges else None
            regions.append(Defect(sighting.flaw_class, sighting.place, (sighting,), edges_um))
    return regions[:MOST_REJECTED_REGIONS]


def _overlaps_any(sighting: Sighting, defects: Collection[Defect]) -> bool:
    along_um, across_um, length_um, width_um = astuple(sighting.place)
    return any(
        -length_um <= along_um - (box := defect.place).along_um <= box.length_um
        and -width_um <= across_um - box.across_um <= box.width_um
        for defect in defects
    )
