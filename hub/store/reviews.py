"""Reviews, which are only ever added."""

import time
from collections.abc import Collection, Iterable
from typing import Any

from sqlalchemy import exists, insert, select
from sqlalchemy.orm import Session, aliased

from hub.changes import Who
from hub.store.tables.pieces import PieceReview
from hub.store.tables.reviews import LabelledPhotoRow, ReviewRow
from hub.store.tables.rolls import RollRow
from protocol.errors import InputError
from protocol.roll.review import Review

# A review and not an undoing, asked so that SQLite does not start from the index of undoings.
IS_IN_FORCE = (ReviewRow.review.is_not(None) | ReviewRow.piece_review.is_not(None)) & ~exists().where(
    aliased(ReviewRow).undoes_id == ReviewRow.id
)
_NOT_UNDONE = select(ReviewRow).where(IS_IN_FORCE)


def reviews_in_force(session: Session, roll_id: int) -> dict[int, Review]:
    """By id, oldest first, without those that were undone."""
    rows = select(ReviewRow.id, ReviewRow.review, ReviewRow.undoes_id).filter_by(roll_id=roll_id)
    return _in_force(session.execute(rows.order_by(ReviewRow.id)))


def piece_reviews_in_force(session: Session, lot_id: int, number: int) -> dict[int, PieceReview]:
    rows = select(ReviewRow.id, ReviewRow.piece_review, ReviewRow.undoes_id)
    return _in_force(
        session.execute(rows.filter_by(roll_id=lot_id, piece_number=number).order_by(ReviewRow.id))
    )


def _in_force(rows: Iterable[Any]) -> dict[int, Any]:
    reviews = {}
    for review_id, review, undoes_id in rows:
        if review is not None:
            reviews[review_id] = review
        elif undoes_id is not None:
            del reviews[undoes_id]
    return reviews


def add_review(session: Session, row: ReviewRow, photos: Iterable[str | None]) -> ReviewRow:
    """Its photos are kept for good."""
    session.add(row)
    session.flush()
    if labelled := [{"sha256": each, "review_id": row.id} for each in set(photos) if each]:
        session.execute(insert(LabelledPhotoRow), labelled)
    return row


def latest_own_review(session: Session, who: Who, roll: RollRow) -> ReviewRow | None:
    own = _NOT_UNDONE.filter_by(roll_id=roll.id, who=str(who))
    return session.scalar(own.order_by(ReviewRow.id.desc()).limit(1))


def undo_review(session: Session, who: Who, roll: RollRow, review_id: int | None) -> ReviewRow:
    """Left out, the review is this person's latest. Returns the review that was undone."""
    if review_id is None:
        undone = latest_own_review(session, who, roll)
        refusal = f"You have no review of this {roll.kind} left to undo."
    else:
        undone = session.scalar(_NOT_UNDONE.filter_by(roll_id=roll.id, id=review_id))
        refusal = f"{roll.kind.capitalize()} {roll.number} has no review {review_id} that can be undone."
    if undone is None:
        raise InputError(refusal)
    same = {"roll_id": roll.id, "piece_number": undone.piece_number, "flaw_count": undone.flaw_count}
    session.add(ReviewRow(at=time.time(), who=str(who), undoes_id=undone.id, **same))
    return undone


def labelled_photos(session: Session, sha256s: Collection[str]) -> set[str]:
    """Those among them that any review ever named."""
    return set(session.scalars(select(LabelledPhotoRow.sha256).where(LabelledPhotoRow.sha256.in_(sha256s))))
