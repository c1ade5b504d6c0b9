"""Rolls and lots, and all that is derived from a roll's records and reviews."""

from fractions import Fraction
from typing import NamedTuple

from sqlalchemy import ForeignKey, Index, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column, relationship

from hub.names import key_of
from hub.store.tables.base import FAR, Packed, Table
from hub.store.tables.grading import ProfileRow
from hub.store.tables.lines import LineRow
from hub.store.tables.pieces import Tally
from protocol.geometry import UM_PER_MM
from protocol.records import RollEnded, RollStarted
from protocol.roll.findings import Findings
from protocol.roll.grading import Grade
from protocol.roll.units import Scale


class RollKey(NamedTuple):
    """What the inspections of one roll share. Mills use a number again for another article."""

    number: str
    article_key: str

    @classmethod
    def of(cls, number: str | None, article: str) -> "RollKey":
        return cls(number or "", key_of(article))


class RollRow(Table):
    """One inspection: its marks, its details and the figures that lists show. Either mark may come first.

    A lot has a row here too, since it has the same marks. Its figures are its `tally`.
    """

    __tablename__ = "rolls"
    __table_args__ = (
        UniqueConstraint("line_id", "uuid"),
        Index(None, "line_id", "start_epoch", "start_um"),
        Index(None, "line_id", "until_epoch", "until_um"),
        Index(None, "started_at", "id"),
        Index(None, "is_lot", "started_at", "id"),
        Index(None, "article", "started_at"),
        Index(None, "signed_at", "at_stake", "started_at", "id"),
    )

    id: Mapped[int] = mapped_column(primary_key=True)
    line_id: Mapped[int] = mapped_column(ForeignKey("lines.id"))
    uuid: Mapped[str]
    started: Mapped[RollStarted | None] = mapped_column(Packed(RollStarted))
    ended: Mapped[RollEnded | None] = mapped_column(Packed(RollEnded))
    number: Mapped[str | None] = mapped_column(index=True)
    started_at: Mapped[float | None]
    start_epoch: Mapped[int | None]
    start_um: Mapped[int | None]
    # Its end mark; failing that, the next roll's start; failing that, FAR.
    until_epoch: Mapped[int] = mapped_column(default=FAR)
    until_um: Mapped[int] = mapped_column(default=FAR)
    # Its recipe's material is not cloth, or it has pieces.
    is_lot: Mapped[bool] = mapped_column(default=False)

    # Empty until the figures job fills it in from the recipe.
    article: Mapped[str] = mapped_column(default="")
    colourway: Mapped[str] = mapped_column(default="")
    order_number: Mapped[str] = mapped_column(default="")
    lot: Mapped[str] = mapped_column(default="")
    loom: Mapped[str] = mapped_column(default="")
    stage: Mapped[str] = mapped_column(default="")
    # The details in one letter case. SQLite can ignore case only in ASCII.
    search_text: Mapped[str] = mapped_column(default="")
    # The buyer's profile that grades it. None for its recipe's own.
    profile_id: Mapped[int | None] = mapped_column(ForeignKey("profiles.id"), index=True)
    # Both None while its grade is provisional.
    signed_at: Mapped[float | None]
    signed_by: Mapped[str | None]

    # Goes up whenever a record touches the roll.
    revision: Mapped[int] = mapped_column(default=0)
    # Since when the figures below have been behind; None while they are up to date.
    stale_since: Mapped[float | None] = mapped_column(index=True)
    length_um: Mapped[int] = mapped_column(default=0)
    uninspected_um: Mapped[int] = mapped_column(default=0)
    defect_count: Mapped[int] = mapped_column(default=0)
    points: Mapped[int] = mapped_column(default=0)
    verdict: Mapped[str] = mapped_column(default="incomplete")
    # The inspected length times the width, in mm², since µm² would outgrow 64 bits in a sum.
    area_mm2: Mapped[int] = mapped_column(default=0)
    unreviewed_count: Mapped[int] = mapped_column(default=0)
    # Reviewing it could change its verdict.
    at_stake: Mapped[bool] = mapped_column(default=False)
    # By the profile of the shipment that it is in.
    shipment_grade: Mapped[Grade | None] = mapped_column(Packed(Grade))
    tally: Mapped[Tally] = mapped_column(Packed(Tally), default=Tally())

    line: Mapped[LineRow] = relationship(lazy="joined")
    profile: Mapped[ProfileRow | None] = relationship(viewonly=True)
    # None until the figures job has first seen it.
    kept: Mapped["FindingsRow | None"] = relationship()

    @property
    def key(self) -> RollKey:
        return RollKey.of(self.number, self.article)

    @property
    def kind(self) -> str:
        return "lot" if self.is_lot else "roll"

    @property
    def is_open(self) -> bool:
        """It has no end mark, and no later roll has started."""
        return self.until_epoch == FAR

    @property
    def is_unnumbered(self) -> bool:
        """It is cloth that ran between rolls, or pieces that passed between lots."""
        return self.started is not None and self.started.unnumbered

    def per_100(self, scale: Scale) -> float | None:
        """Points per 100 square metres or yards; None where no area was inspected."""
        return scale.per_100(Fraction(self.points, self.area_mm2 * UM_PER_MM**2)) if self.area_mm2 else None


class FindingsRow(Table):
    """Apart from the roll's row, which ingest rewrites many times a second."""

    __tablename__ = "findings"

    roll_id: Mapped[int] = mapped_column(ForeignKey("rolls.id"), primary_key=True)
    # The roll's revision when these were derived.
    revision: Mapped[int]
    digest: Mapped[str]
    findings: Mapped[Findings] = mapped_column(Packed(Findings), deferred=True)


class DefectRow(Table):
    """A defect that stands after reviews. Along is from the roll's start, and across from the datum."""

    __tablename__ = "defects"
    __table_args__ = ({"sqlite_with_rowid": False},)

    roll_id: Mapped[int] = mapped_column(ForeignKey("rolls.id"), primary_key=True)
    flaw_id: Mapped[str] = mapped_column(primary_key=True)
    flaw_class: Mapped[str]
    points: Mapped[int]
    along_um: Mapped[int]
    across_um: Mapped[int]
    length_um: Mapped[int]
    width_um: Mapped[int]


class ClassTotalRow(Table):
    """A roll's rows of `defects`, added up for each class."""

    __tablename__ = "class_totals"
    __table_args__ = ({"sqlite_with_rowid": False},)

    roll_id: Mapped[int] = mapped_column(ForeignKey("rolls.id"), primary_key=True)
    flaw_class: Mapped[str] = mapped_column(primary_key=True)
    defects: Mapped[int]
    points: Mapped[int]
