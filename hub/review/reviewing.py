"""Recording what people decide about flaws. The roll's figures follow in the same transaction."""

import secrets
import time
from collections.abc import Sequence

from sqlalchemy.orm import Session

from hub.changes import Who
from hub.review.codes import known_class
from hub.review.signing import refuse_if_signed
from hub.review.view import RollView, view_of
from hub.store.figures import store_figures
from hub.store.reviews import add_review, undo_review
from hub.store.tables.reviews import ReviewRow
from hub.store.tables.rolls import RollRow
from protocol.errors import InputError
from protocol.geometry import UM_PER_M, WebBox
from protocol.limits import WIDEST_WEB_UM
from protocol.roll.review import Action, Flaw, Review

# The hub's length for a running roll is some seconds behind the cloth that the operator sees.
MOST_AHEAD_UM = 100 * UM_PER_M


def review_flaws(
    session: Session,
    who: Who,
    roll: RollRow,
    action: Action,
    flaw_ids: Sequence[str],
    flaw_class: str | None = None,
    place: WebBox | None = None,
) -> tuple[ReviewRow, RollView]:
    """`rename` takes a class, and `resize` a place and one flaw."""
    refuse_if_signed(roll)
    view = view_of(session, roll, may_lag=True)
    flaws = view.flaws_named(flaw_ids)
    if (action == "rename") != (flaw_class is not None):
        raise InputError("Give a class to rename a flaw, and only then.")
    if (action == "resize") != (place is not None) or (place and len(flaws) != 1):
        raise InputError("Give a box to resize one flaw, and only then.")
    if place:
        _check_place(place, roll, view)
    review = Review(
        action,
        tuple(sighting_id for flaw in flaws for sighting_id in flaw.sighting_ids),
        None if flaw_class is None else known_class(session, flaw_class),
        place,
        tuple(flaw for flaw in flaws if flaw.origin == "rejected" and flaw.status == "unreviewed"),
    )
    return _append(session, who, roll, review, flaws)


def add_flaw(
    session: Session, who: Who, roll: RollRow, flaw_class: str, place: WebBox
) -> tuple[ReviewRow, RollView]:
    """One that a person saw. Along is from the roll's start, and across from the machine's datum."""
    refuse_if_signed(roll)
    view = view_of(session, roll, may_lag=True)
    _check_place(place, roll, view)
    edges = view.summary.edges
    flaw = Flaw(
        known_class(session, flaw_class),
        place,
        edges_um=edges.at(place.along_um) if edges else None,
        sighting_ids=(secrets.token_hex(6),),
        origin="hand",
    )
    return _append(session, who, roll, Review("add", flaw.sighting_ids, adopted=(flaw,)), [flaw])


def undo(
    session: Session, who: Who, roll: RollRow, review_id: int | None = None
) -> tuple[ReviewRow, RollView]:
    """Left out, the review is this person's latest. Returns the review that was undone."""
    refuse_if_signed(roll)
    undone = undo_review(session, who, roll, review_id)
    return undone, store_figures(session, roll)


def _append(
    session: Session, who: Who, roll: RollRow, review: Review, flaws: Sequence[Flaw]
) -> tuple[ReviewRow, RollView]:
    row = ReviewRow(roll_id=roll.id, at=time.time(), who=str(who), review=review, flaw_count=len(flaws))
    add_review(session, row, (sighting.photo_sha256 for flaw in flaws for sighting in flaw.sightings))
    return row, store_figures(session, roll)


def _check_place(place: WebBox, roll: RollRow, view: RollView) -> None:
    summary = view.summary
    end_um = summary.length_um + (MOST_AHEAD_UM if roll.is_open else 0)
    if min(place.along_um, place.length_um, place.width_um) < 0:
        raise InputError("A flaw's place along the roll, its length and its width cannot be negative.")
    if place.along_um + place.length_um > end_um:
        raise InputError(f"That reaches past the roll's end, at {summary.scale.along(summary.length_um)}.")
    left_um, right_um = summary.edges.at(place.along_um) if summary.edges else (-WIDEST_WEB_UM, WIDEST_WEB_UM)
    if place.across_um > right_um or place.across_um + place.width_um < left_um:
        across = summary.scale.across
        raise InputError(
            f"That is off the cloth, which lies from {across(left_um)} to {across(right_um)} across."
        )
