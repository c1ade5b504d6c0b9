"""Lines, their recipes, commands and alarms, and the machines that are enrolled."""

from msgspec import Struct
from sqlalchemy import ForeignKey, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column, relationship

from hub.store.tables.base import Packed, Table
from protocol.commands import NextRoll, Stop
from protocol.recipe import Recipe


class RecipeRow(Table):
    """Never updated: a change is a new version."""

    __tablename__ = "recipes"
    __table_args__ = (UniqueConstraint("article", "version"),)

    id: Mapped[int] = mapped_column(primary_key=True)
    article: Mapped[str]
    version: Mapped[int]
    recipe: Mapped[Recipe] = mapped_column(Packed(Recipe))
    created_at: Mapped[float]


class LineRow(Table):
    __tablename__ = "lines"

    id: Mapped[int] = mapped_column(primary_key=True)
    name: Mapped[str] = mapped_column(unique=True)
    recipe_id: Mapped[int | None] = mapped_column(ForeignKey("recipes.id"))

    wanted: Mapped[RecipeRow | None] = relationship(lazy="joined")


class Clearing(Struct, frozen=True):
    """An operator's request to clear a stop."""

    stop_id: str
    who: str
    at: float


class NodeRow(Table):
    __tablename__ = "nodes"

    id: Mapped[int] = mapped_column(primary_key=True)
    name: Mapped[str] = mapped_column(unique=True)
    # None once it is revoked. The row stays, because its records do.
    public_key: Mapped[str | None] = mapped_column(unique=True)
    line_id: Mapped[int] = mapped_column(ForeignKey("lines.id"))
    # Its latest status.
    heard_at: Mapped[float | None]
    simulated: Mapped[bool] = mapped_column(default=False)
    speed_m_per_min: Mapped[float] = mapped_column(default=0.0)
    # None at a cloth line.
    pieces_per_min: Mapped[float | None]
    trouble: Mapped[str | None]
    alarms: Mapped[tuple[str, ...] | None] = mapped_column(Packed(tuple[str, ...]))
    device: Mapped[str | None]
    ready_engine_id: Mapped[str | None]
    stop: Mapped[Stop | None] = mapped_column(Packed(Stop))
    clearing: Mapped[Clearing | None] = mapped_column(Packed(Clearing))

    line: Mapped[LineRow] = relationship(lazy="joined")


class WorkerRow(Table):
    """Revoking a worker deletes its row."""

    __tablename__ = "workers"

    id: Mapped[int] = mapped_column(primary_key=True)
    name: Mapped[str] = mapped_column(unique=True)
    public_key: Mapped[str] = mapped_column(unique=True)


class CommandRow(Table):
    __tablename__ = "commands"

    id: Mapped[int] = mapped_column(primary_key=True)
    uuid: Mapped[str] = mapped_column(unique=True)
    line_id: Mapped[int] = mapped_column(ForeignKey("lines.id"), index=True)
    node_id: Mapped[int] = mapped_column(ForeignKey("nodes.id"))
    who: Mapped[str]
    at: Mapped[float]
    # A roll's uuid.
    ends: Mapped[str | None]
    starts: Mapped[NextRoll | None] = mapped_column(Packed(NextRoll))
    # "applied", "refused" or "expired", once that is certain.
    outcome: Mapped[str | None] = mapped_column(index=True)
    refusal: Mapped[str | None]


class AlarmRow(Table):
    __tablename__ = "alarms"

    id: Mapped[int] = mapped_column(primary_key=True)
    line_id: Mapped[int] = mapped_column(ForeignKey("lines.id"), index=True)
    text: Mapped[str]
    raised_at: Mapped[float]
    cleared_at: Mapped[float | None]
    acknowledged_at: Mapped[float | None]
    acknowledged_by: Mapped[str | None]
    # Until it has both cleared and been acknowledged.
    is_shown: Mapped[bool] = mapped_column(default=True, index=True)
