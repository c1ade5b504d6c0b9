"""Reading reviews."""

from collections.abc import Collection

from sqlalchemy import select
from sqlalchemy.orm import Session

from hub.store.tables.reviews import LabelledPhotoRow, ReviewRow
from protocol.roll.review import Review


def reviews_in_force(session: Session, roll_id: int) -> dict[int, Review]:
    """By id, oldest first, without those that were undone."""
    rows = select(ReviewRow.id, ReviewRow.review, ReviewRow.undoes_id).filter_by(roll_id=roll_id)
    reviews = {}
    for review_id, review, undoes_id in session.execute(rows.order_by(ReviewRow.id)):
        if review is not None:
            reviews[review_id] = review
        elif undoes_id is not None:
            del reviews[undoes_id]
    return reviews


def labelled_photos(session: Session, sha256s: Collection[str]) -> set[str]:
    """Those among them that any review ever named."""
    return set(session.scalars(select(LabelledPhotoRow.sha256).where(LabelledPhotoRow.sha256.in_(sha256s))))
