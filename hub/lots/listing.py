"""Finding a lot's pieces, and the numbers that have none."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from sqlalchemy import Select, func, select
from sqlalchemy.orm import Session

from hub.lots.lot import Lot
from hub.store.tables.pieces import CLASS_SEPARATOR, PieceRow
from protocol.piece.grading import Letter, Verdict
from protocol.roll.points import class_name

NEVER_CAME = "it never reached the hub"


@dataclass(frozen=True)
class Choice:
    """Which of a lot's pieces. What is left out does not narrow it."""

    verdict: Verdict | None = None
    grade: Letter | None = None
    flaw_class: str | None = None
    review: Literal["awaited", "done"] | None = None

    def of(self, lot: Lot) -> Select[Any]:
        query = graded_pieces(lot)
        if self.verdict:
            query = query.filter_by(verdict=self.verdict)
        if self.grade:
            query = query.filter_by(letter=self.grade)
        if self.flaw_class:
            name = CLASS_SEPARATOR + class_name(self.flaw_class) + CLASS_SEPARATOR
            query = query.where(PieceRow.classes.contains(name, autoescape=True))
        if self.review:
            query = query.where(PieceRow.awaits_review if self.review == "awaited" else PieceRow.is_reviewed)
        return query


def graded_pieces(lot: Lot) -> Select[Any]:
    # Put so that the primary key is the index to use, which has them in order.
    return select(PieceRow).filter_by(roll_id=lot.row.id).where(func.coalesce(PieceRow.verdict, "") != "")


def number_after(session: Session, lot: Lot, choice: Choice, number: int) -> int | None:
    later = choice.of(lot).with_only_columns(PieceRow.number).where(PieceRow.number > number)
    return session.scalar(later.order_by(PieceRow.number).limit(1))


def number_before(session: Session, lot: Lot, choice: Choice, number: int) -> int | None:
    earlier = choice.of(lot).with_only_columns(PieceRow.number).where(PieceRow.number < number)
    return session.scalar(earlier.order_by(PieceRow.number.desc()).limit(1))


def latest_rejects(session: Session, lot: Lot, most: int) -> Sequence[PieceRow]:
    """The newest first."""
    rejects = (
        select(PieceRow).filter_by(roll_id=lot.row.id).where(PieceRow.verdict.in_(("bad", "uninspected")))
    )
    return session.scalars(rejects.order_by(PieceRow.number.desc()).limit(most)).all()


def missing_runs(session: Session, lot: Lot, most: int | None = None) -> list[tuple[int, int]]:
    """The first and last number of each, in order."""
    if not lot.missing:
        return []
    before = func.lag(PieceRow.number, 1, 0).over(order_by=PieceRow.number).label("before")
    steps = select(before, PieceRow.number).filter_by(roll_id=lot.row.id).subquery()
    gaps = select(steps.c.before + 1, steps.c.number - 1).where(steps.c.number > steps.c.before + 1)
    runs = [(first, last) for first, last in session.execute(gaps.order_by(steps.c.number).limit(most))]
    last_held = session.scalar(select(func.max(PieceRow.number)).filter_by(roll_id=lot.row.id)) or 0
    return (runs + [(last_held + 1, lot.count)] * (last_held < lot.count))[:most]
