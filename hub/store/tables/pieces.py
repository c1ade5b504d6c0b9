"""The pieces of lots: as they came, and as they stand after reviews."""

from typing import Literal

from msgspec import Struct
from sqlalchemy import ForeignKey, Index
from sqlalchemy.orm import Mapped, mapped_column

from hub.store.tables.base import AnyText, Packed, Table
from protocol.piece.grading import HideGrade, Verdict
from protocol.records import Piece

PieceAction = Literal["confirm", "dismiss", "rename"]
# `class_name` leaves none of these in a name.
CLASS_SEPARATOR = "\n"


class Tally(Struct, frozen=True, omit_defaults=True):
    """A lot's graded pieces, added up after reviews."""

    good: int = 0
    bad: int = 0
    uninspected: int = 0
    last_number: int = 0
    to_review: int = 0
    # How many pieces have each.
    grades: dict[str, int] = {}
    classes: dict[str, int] = {}


class PieceReview(Struct, frozen=True, omit_defaults=True):
    """One decision on some of a hide's flaws or, with none, on a piece's label. A dismissed label is good."""

    action: PieceAction
    # Their places in the hide's record, from 1.
    flaws: tuple[int, ...] = ()
    new_class: str | None = None


class PieceRow(Table):
    __tablename__ = "pieces"
    # It holds all that a tally or a filter reads, so neither touches the pieces themselves.
    __table_args__ = (Index(None, "roll_id", "verdict", "letter", "classes", "awaits_review", "number"),)

    roll_id: Mapped[int] = mapped_column(ForeignKey("rolls.id"), primary_key=True)
    number: Mapped[int] = mapped_column(primary_key=True)
    written_at: Mapped[float]
    # Another piece came with its number, and is kept in `records`.
    is_disputed: Mapped[bool] = mapped_column(default=False)

    # From here to `grade`, all is derived. None until the hub has graded it.
    verdict: Mapped[Verdict | None] = mapped_column(AnyText)
    # Why it is not good.
    reason: Mapped[str] = mapped_column(default="")
    letter: Mapped[str | None]
    # Of its flaws that stand, or a label that is not good: sorted, and each between separators.
    classes: Mapped[str] = mapped_column(default="")
    label: Mapped[str | None]
    awaits_review: Mapped[bool] = mapped_column(default=False)
    is_reviewed: Mapped[bool] = mapped_column(default=False)
    grade: Mapped[HideGrade | None] = mapped_column(Packed(HideGrade))

    piece: Mapped[Piece] = mapped_column(Packed(Piece))

    @property
    def class_names(self) -> list[str]:
        return names_in(self.classes)


def names_in(classes: str) -> list[str]:
    return classes.split(CLASS_SEPARATOR)[1:-1]
