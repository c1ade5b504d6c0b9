"""Grades the pieces that ingest has stored, and adds each lot up."""

import time
from collections import Counter

from msgspec.structs import astuple
from sqlalchemy import func, select, update
from sqlalchemy.orm import Session

from hub.lots.lot import Lot
from hub.lots.piece import figures_of
from hub.store.database import Database
from hub.store.reviews import piece_reviews_in_force
from hub.store.rolls import STARTED_LOTS
from hub.store.tables.pieces import PieceRow, Tally, names_in
from hub.store.tables.rolls import RollRow
from hub.webhooks.events import announce_lot

LOTS_PER_ROUND = 20
# Of one lot in one round. What is left waits for the next.
MOST_PIECES_AT_ONCE = 2_000
LONGEST_GRADING_S = 1.0


def count_stale_lots(database: Database) -> None:
    stale = STARTED_LOTS.with_only_columns(RollRow.id).where(RollRow.stale_since.is_not(None))
    with database.reading() as session:
        lot_ids = session.scalars(stale.order_by(RollRow.stale_since).limit(LOTS_PER_ROUND)).all()
    for lot_id in lot_ids:
        _count(database, lot_id)


def _count(database: Database, lot_id: int) -> None:
    """Measures the hides, which is the slow part, without holding up any writer."""
    ungraded = select(PieceRow).filter_by(roll_id=lot_id, verdict=None)
    until_s = time.monotonic() + LONGEST_GRADING_S
    graded = []
    with database.reading() as session:
        profile = Lot(session.get_one(RollRow, lot_id)).recipe.profile
        with session.scalars(ungraded.limit(MOST_PIECES_AT_ONCE).execution_options(yield_per=50)) as rows:
            for row in rows:
                reviews = piece_reviews_in_force(session, lot_id, row.number) if row.is_reviewed else {}
                key = {"roll_id": lot_id, "number": row.number}
                graded.append((row.is_disputed, key | figures_of(row, list(reviews.values()), profile)))
                if time.monotonic() > until_s:
                    break
    with database.writing() as session:
        # One that was disputed while we worked is graded again.
        disputed = set(
            session.scalars(ungraded.with_only_columns(PieceRow.number).filter_by(is_disputed=True))
        )
        if rows_now := [each for was, each in graded if was == (each["number"] in disputed)]:
            session.execute(update(PieceRow), rows_now)
        lot = session.get_one(RollRow, lot_id)
        is_behind = session.scalar(ungraded.with_only_columns(PieceRow.number).limit(1)) is not None
        lot.stale_since = time.time() if is_behind else None
        store_tally(session, lot)


def store_tally(session: Session, row: RollRow) -> None:
    """Call it in the transaction that changes a piece's figures."""
    lot = Lot(row)
    row.article = lot.details.article
    row.search_text = "\n".join(astuple(lot.details)).casefold()
    row.tally = _tally_of(session, row.id)
    row.unreviewed_count = row.tally.to_review
    row.verdict = "complete" if lot.state == "complete" else "incomplete"
    if row.stale_since is None:
        announce_lot(session, lot)


def _tally_of(session: Session, lot_id: int) -> Tally:
    kind = (PieceRow.verdict, PieceRow.letter, PieceRow.classes, PieceRow.awaits_review)
    graded = (PieceRow.roll_id == lot_id, PieceRow.verdict.is_not(None))
    kinds = select(*kind, func.count(), func.max(PieceRow.number)).where(*graded).group_by(*kind)
    verdicts, grades, classes = Counter[str | None](), Counter[str](), Counter[str]()
    last_number = to_review = 0
    for verdict, letter, names, awaits_review, count, last in session.execute(kinds):
        verdicts[verdict] += count
        grades.update({letter: count} if letter else {})
        classes.update(dict.fromkeys(names_in(names), count))
        to_review += count * awaits_review
        last_number = max(last_number, last)
    return Tally(
        verdicts["good"],
        verdicts["bad"],
        verdicts["uninspected"],
        last_number,
        to_review,
        dict(sorted(grades.items())),
        dict(classes.most_common()),
    )
