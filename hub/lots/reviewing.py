"""Recording what people decide about pieces. Grades and the lot's sums follow in the same transaction."""

import time
from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy.orm import Session

from hub.changes import Who
from hub.lots.counting import store_tally
from hub.lots.lot import Lot
from hub.lots.piece import ReviewedPiece, after_reviews, figures_of
from hub.recipes import find_engine
from hub.review.codes import known_class
from hub.store.reviews import add_review, piece_reviews_in_force, undo_review
from hub.store.tables.pieces import PieceAction, PieceReview, PieceRow
from hub.store.tables.reviews import ReviewRow
from protocol.errors import InputError
from protocol.roll.points import class_name

GOOD = "good"


class Classes(NamedTuple):
    """What a lot's engine calls things, as `class_name` spells them."""

    flaws: list[str]
    good: str


def classes_of(session: Session, lot: Lot) -> Classes:
    """If the hub lacks the engine's file, those that the lot has shown."""
    engine = find_engine(session, lot.recipe.engine_id)
    good = class_name((engine and engine.good_class) or GOOD)
    names = map(class_name, engine.classes) if engine else sorted(lot.tally.classes)
    return Classes([name for name in names if name != good], good)


def reviewed_piece(session: Session, row: PieceRow) -> ReviewedPiece:
    reviews = piece_reviews_in_force(session, row.roll_id, row.number) if row.is_reviewed else {}
    return after_reviews(row.piece, reviews.values())


def review_piece(
    session: Session,
    who: Who,
    lot: Lot,
    row: PieceRow,
    action: PieceAction,
    flaws: Sequence[int] = (),
    new_class: str | None = None,
) -> ReviewRow:
    """Of these flaws of a hide or, with none, of the piece's label."""
    if row.verdict == "uninspected":
        raise InputError(f"Piece {row.number} was not judged, and no review can make it good.")
    if (action == "rename") != (new_class is not None):
        raise InputError("Give a class to rename something, and only then.")
    hide, classes = row.piece.judgement.hide, classes_of(session, lot)
    found = hide.flaws if hide else ()
    if unknown := [number for number in flaws if not 1 <= number <= len(found)]:
        raise InputError(f"Piece {row.number} has no flaw {unknown[0]}.")
    if not flaws and row.piece.judgement.label is None:
        raise InputError(f"Piece {row.number} is a hide. Say which of its flaws you mean.")
    if new_class is not None and (new_class := class_name(new_class)) == classes.good:
        action = "dismiss"
    if action == "dismiss":
        new_class = None if flaws else classes.good
    elif new_class is not None and new_class not in classes.flaws:
        new_class = known_class(session, new_class)
    review = PieceReview(action, tuple(sorted(set(flaws))), new_class)
    added = add_review(
        session,
        ReviewRow(
            roll_id=lot.row.id,
            piece_number=row.number,
            at=time.time(),
            who=str(who),
            piece_review=review,
            flaw_count=len(review.flaws) or 1,
        ),
        [found[number - 1].photo_sha256 for number in review.flaws] or [row.piece.photo_sha256],
    )
    _regrade(session, lot, row)
    return added


def undo(session: Session, who: Who, lot: Lot, review_id: int | None = None) -> tuple[ReviewRow, PieceRow]:
    """Left out, the review is this person's latest in the lot. Returns the one that was undone."""
    undone = undo_review(session, who, lot.row, review_id)
    row = session.get_one(PieceRow, (lot.row.id, undone.piece_number))
    _regrade(session, lot, row)
    return undone, row


def _regrade(session: Session, lot: Lot, row: PieceRow) -> None:
    reviews = list(piece_reviews_in_force(session, row.roll_id, row.number).values())
    for column, value in figures_of(row, reviews, lot.recipe.profile).items():
        setattr(row, column, value)
    store_tally(session, lot.row)
