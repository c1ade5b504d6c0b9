"""What people decided about rolls and pieces. Rows are only ever added."""

from sqlalchemy import ForeignKey, Index
from sqlalchemy.orm import Mapped, mapped_column

from hub.store.tables.base import Packed, Table
from hub.store.tables.pieces import PieceReview
from protocol.roll.audit import Audit
from protocol.roll.findings import Graded
from protocol.roll.review import Review


class ReviewRow(Table):
    """A review of a roll's flaws, a review of a lot's piece, or the undoing of either."""

    __tablename__ = "reviews"
    __table_args__ = (Index(None, "roll_id", "piece_number"),)

    id: Mapped[int] = mapped_column(primary_key=True)
    roll_id: Mapped[int] = mapped_column(ForeignKey("rolls.id"), index=True)
    piece_number: Mapped[int | None]
    at: Mapped[float]
    who: Mapped[str]
    review: Mapped[Review | None] = mapped_column(Packed(Review))
    piece_review: Mapped[PieceReview | None] = mapped_column(Packed(PieceReview))
    undoes_id: Mapped[int | None] = mapped_column(ForeignKey("reviews.id"), index=True)
    flaw_count: Mapped[int]


class LabelledPhotoRow(Table):
    """The photo of a sighting, a flaw or a piece that a review named."""

    __tablename__ = "labelled_photos"

    sha256: Mapped[str] = mapped_column(primary_key=True)
    review_id: Mapped[int] = mapped_column(ForeignKey("reviews.id"), primary_key=True)


class SigningRow(Table):
    """A sign-off or a reopening."""

    __tablename__ = "signings"

    id: Mapped[int] = mapped_column(primary_key=True)
    roll_id: Mapped[int] = mapped_column(ForeignKey("rolls.id"), index=True)
    at: Mapped[float]
    who: Mapped[str]
    note: Mapped[str]
    # The rest are None for a reopening.
    verdict: Mapped[str | None]
    points: Mapped[int | None]
    findings_digest: Mapped[str | None]
    graded: Mapped[Graded | None] = mapped_column(Packed(Graded), deferred=True)


class AuditRow(Table):
    """A roll against an inspector's list, as they stood on the day."""

    __tablename__ = "audits"

    id: Mapped[int] = mapped_column(primary_key=True)
    roll_id: Mapped[int] = mapped_column(ForeignKey("rolls.id"), index=True)
    at: Mapped[float]
    who: Mapped[str]
    file_name: Mapped[str]
    audit: Mapped[Audit] = mapped_column(Packed(Audit), deferred=True)
