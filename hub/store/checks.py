"""The bounds that a record must keep, so that no one record can stall or mislead the hub."""

import math

from hub.store.tables.base import FAR
from protocol.geometry import UM_PER_M
from protocol.records import Record, Segment, Sighting

LONGEST_SEGMENT_UM = 1_000 * UM_PER_M
WIDEST_WEB_UM = 100 * UM_PER_M


def refusal_of(record: Record) -> str | None:
    """Why the record cannot be used, if it cannot."""
    readings = (record.from_um, record.to_um) if isinstance(record, Segment) else (record.at_um,)
    if any(abs(reading) >= FAR // 2 for reading in (record.epoch, *readings)):
        return "its epoch or position is out of range"
    if not isinstance(record, Segment):
        return None
    if not 0 <= record.to_um - record.from_um <= LONGEST_SEGMENT_UM:
        return "it ends before it starts, or is over 1 km long"
    if any(abs(edge_um or 0) > WIDEST_WEB_UM for edge_um in (record.left_um, record.right_um)):
        return "an edge is out of range"
    if not all(map(_is_possible, record.sightings)):
        return "a sighting's score is not finite, or its box is out of range"
    return None


def _is_possible(sighting: Sighting) -> bool:
    place = sighting.place
    return (
        math.isfinite(sighting.score)
        and 0 <= place.length_um <= LONGEST_SEGMENT_UM
        and 0 <= place.width_um <= WIDEST_WEB_UM
        and abs(place.across_um) <= WIDEST_WEB_UM
    )
