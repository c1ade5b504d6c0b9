"""Cuts a segment that is too large for the hub into several."""

from msgspec.structs import replace

from protocol.codec import pack
from protocol.limits import LONGEST_SEGMENT_UM, MOST_RECORD_BYTES
from protocol.records import Segment

TOO_MANY_FLAWS = "too many flaws in one place to list"


def split(segment: Segment) -> list[Segment]:
    """The parts abut, each with the sightings that start in it: losing one leaves a gap, not clean cloth."""
    too_long = segment.to_um - segment.from_um > LONGEST_SEGMENT_UM
    if not too_long and (not segment.sightings or len(pack(segment)) <= MOST_RECORD_BYTES):
        return [segment]
    if segment.to_um - segment.from_um <= 1:
        strongest = sorted(segment.sightings, key=lambda each: (each.counts, each.score), reverse=True)
        kept = tuple(strongest[: len(strongest) // 2])
        return split(replace(segment, uninspected_reason=TOO_MANY_FLAWS, sightings=kept))
    cut_um = (segment.from_um + segment.to_um) // 2
    before = tuple(each for each in segment.sightings if each.place.along_um < cut_um)
    after = tuple(each for each in segment.sightings if each.place.along_um >= cut_um)
    return [
        *split(replace(segment, to_um=cut_um, sightings=before)),
        *split(replace(segment, from_um=cut_um, sightings=after)),
    ]
