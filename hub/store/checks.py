"""The bounds that a record must keep, so that no one record can stall or mislead the hub."""

import math

import msgspec
from msgspec import Raw, Struct
from msgspec.structs import astuple

from hub.store.tables.base import FAR
from protocol.codec import BadMessageError, unpack
from protocol.limits import (
    EPOCH_BITS,
    LONGEST_NAME,
    LONGEST_SEGMENT_UM,
    MOST_CAMERAS,
    MOST_RECORD_BYTES,
    WIDEST_WEB_UM,
)
from protocol.records import Piece, Record, RollEnded, RollStarted, Segment, Sighting

MOST_PIXELS_A_SIDE = 1 << 31
MOST_PIECES = 1 << 31


class RefusedError(Exception):
    """Why a record cannot be used."""


class _Place(Struct):
    """All that the hub needs of a record that it cannot read, to say which cloth it was about."""

    camera: str
    epoch: int
    from_um: int
    to_um: int


_records: msgspec.msgpack.Decoder[Record] = msgspec.msgpack.Decoder(Record)
_places = msgspec.msgpack.Decoder(_Place)


def checked_record(packed: Raw) -> Record:
    if len(packed) > MOST_RECORD_BYTES:
        raise RefusedError(f"it is over {MOST_RECORD_BYTES >> 10} KiB")
    try:
        record = unpack(_records, packed)
    except BadMessageError as error:
        raise RefusedError(f"it cannot be read ({error})") from error
    if fault := _fault_in(record):
        raise RefusedError(fault)
    return record


def stand_in_for(packed: Raw, reason: str) -> Segment | None:
    """Its cloth as uninspected. Where even its place is unusable, that cloth shows as having no result."""
    try:
        place = unpack(_places, packed)
    except BadMessageError:
        return None
    stand_in = Segment(place.camera, place.epoch, place.from_um, place.to_um, reason)
    return None if _fault_in(stand_in) else stand_in


def _fault_in(record: Record) -> str | None:
    if max(map(len, _names_in(record))) > LONGEST_NAME:
        return f"a name in it is over {LONGEST_NAME} characters long"
    if isinstance(record, Piece):
        return _fault_in_piece(record)
    readings = (record.from_um, record.to_um) if isinstance(record, Segment) else (record.at_um,)
    if not 0 <= record.epoch < 1 << EPOCH_BITS or max(map(abs, readings)) >= FAR // 2:
        return "its epoch or position is out of range"
    if isinstance(record, RollEnded) and not 0 <= record.pieces <= MOST_PIECES:
        return "its count of pieces is out of range"
    if isinstance(record, RollStarted) and len(record.cameras) > MOST_CAMERAS:
        return f"it names over {MOST_CAMERAS} cameras"
    return _fault_in_segment(record) if isinstance(record, Segment) else None


def _names_in(record: Record) -> tuple[str, ...]:
    if isinstance(record, Segment):
        return record.camera, *(sighting.flaw_class for sighting in record.sightings)
    if isinstance(record, RollStarted):
        return record.roll_id, record.number, record.recipe.article, *record.cameras, *astuple(record.ticket)
    if isinstance(record, Piece):
        hide, label = record.judgement.hide, record.judgement.label
        classes = [flaw.flaw_class for flaw in hide.flaws] if hide else []
        return record.roll_id, record.camera, label.name if label else "", *classes
    return (record.roll_id,)


def _fault_in_piece(piece: Piece) -> str | None:
    """Its judgement's own types bound the rest. A piece that is refused shows as missing from its lot."""
    if not 1 <= piece.number <= MOST_PIECES:
        return "its number is out of range"
    hide = piece.judgement.hide
    if hide and not all(math.isfinite(flaw.score) for flaw in hide.flaws):
        return "a flaw's score is not finite"
    return None


def _fault_in_segment(segment: Segment) -> str | None:
    if not 0 <= segment.to_um - segment.from_um <= LONGEST_SEGMENT_UM:
        return "it ends before it starts, or is over 1 km long"
    if max(abs(segment.left_um or 0), abs(segment.right_um or 0)) > WIDEST_WEB_UM:
        return "an edge is out of range"
    if not math.isfinite(segment.shade or 0):
        return "its shade is not finite"
    if not all(_is_possible(sighting, segment) for sighting in segment.sightings):
        return "a sighting's score is not finite, or its box is out of range"
    return None


def _is_possible(sighting: Sighting, segment: Segment) -> bool:
    place = sighting.place
    return (
        math.isfinite(sighting.score)
        and 0 <= place.length_um <= LONGEST_SEGMENT_UM
        and 0 <= place.width_um <= WIDEST_WEB_UM
        and abs(place.across_um) <= WIDEST_WEB_UM
        and abs(place.along_um - segment.from_um) <= LONGEST_SEGMENT_UM
        and max(map(abs, (*sighting.box, *(sighting.photo_box or ())))) < MOST_PIXELS_A_SIDE
    )
