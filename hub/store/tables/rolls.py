"""Rolls, and the figures that lists show."""

from sqlalchemy import (
    ForeignKey,
    Index,
    UniqueConstraint,
)
from sqlalchemy.orm import Mapped, mapped_column, relationship

from hub.store.tables.base import FAR, Packed, Table
from hub.store.tables.lines import LineRow
from protocol.records import RollEnded, RollStarted
from protocol.roll.units import METRIC, Scale


class RollRow(Table):
    """A roll's marks, and the few figures that lists show. Either mark may arrive first."""

    __tablename__ = "rolls"
    __table_args__ = (
        UniqueConstraint("line_id", "uuid"),
        Index(None, "line_id", "start_epoch", "start_um"),
        Index(None, "line_id", "until_epoch", "until_um"),
        Index(None, "started_at", "id"),
    )

    id: Mapped[int] = mapped_column(primary_key=True)
    line_id: Mapped[int] = mapped_column(ForeignKey("lines.id"))
    uuid: Mapped[str]
    started: Mapped[RollStarted | None] = mapped_column(Packed(RollStarted))
    ended: Mapped[RollEnded | None] = mapped_column(Packed(RollEnded))
    number: Mapped[str | None]
    started_at: Mapped[float | None]
    start_epoch: Mapped[int | None]
    start_um: Mapped[int | None]
    # Its end mark; failing that, the next roll's start; failing that, FAR.
    until_epoch: Mapped[int] = mapped_column(default=FAR)
    until_um: Mapped[int] = mapped_column(default=FAR)

    # Goes up whenever a record touches the roll.
    revision: Mapped[int] = mapped_column(default=0)
    # Since when the figures below have been behind the records; None while they are up to date.
    stale_since: Mapped[float | None] = mapped_column(index=True)
    length_um: Mapped[int] = mapped_column(default=0)
    uninspected_um: Mapped[int] = mapped_column(default=0)
    defect_count: Mapped[int] = mapped_column(default=0)
    points: Mapped[int] = mapped_column(default=0)
    # In the square units of the roll's own profile.
    points_per_100: Mapped[float | None]
    verdict: Mapped[str] = mapped_column(default="incomplete")

    line: Mapped[LineRow] = relationship(lazy="joined")

    @property
    def is_open(self) -> bool:
        """It has no end mark, and no later roll has started."""
        return self.until_epoch == FAR

    @property
    def scale(self) -> Scale:
        return self.started.recipe.profile.scale if self.started else METRIC
