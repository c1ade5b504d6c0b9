"""The schema. Times are Unix seconds. Every change here needs a migration beside it."""

from typing import Any

import msgspec
from sqlalchemy import (
    BigInteger,
    Dialect,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Text,
    TypeDecorator,
    UniqueConstraint,
)
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column, relationship

from protocol.recipe import Recipe
from protocol.records import Record, RollEnded, RollStarted
from protocol.roll.units import METRIC, Scale

# Past any epoch or odometer reading that the hub accepts.
FAR = 1 << 62


class Packed(TypeDecorator[Any]):
    """A protocol struct, kept as msgpack."""

    impl = LargeBinary
    cache_ok = True

    def __init__(self, kind: Any) -> None:
        super().__init__()
        self.kind = kind
        self._decoder = msgspec.msgpack.Decoder(kind)

    def process_bind_param(self, value: Any, dialect: Dialect) -> bytes | None:
        return None if value is None else msgspec.msgpack.encode(value)

    def process_result_value(self, value: bytes | None, dialect: Dialect) -> Any:
        return None if value is None else self._decoder.decode(value)


class Table(DeclarativeBase):
    # Named constraints, so that a later migration can drop one on any database.
    metadata = MetaData(
        naming_convention={
            "pk": "pk_%(table_name)s",
            "fk": "fk_%(table_name)s_%(column_0_name)s",
            "uq": "uq_%(table_name)s_%(column_0_N_name)s",
            "ix": "ix_%(table_name)s_%(column_0_N_name)s",
        }
    )
    # Micrometres outgrow 32 bits at 2 km. SQLite's INTEGER has 64, and only that type numbers its own rows.
    type_annotation_map = {  # noqa: RUF012
        int: BigInteger().with_variant(Integer(), "sqlite"),
        float: Double(),
        str: Text(),
    }


class UserRow(Table):
    __tablename__ = "users"

    id: Mapped[int] = mapped_column(primary_key=True)
    name: Mapped[str] = mapped_column(unique=True)
    password_hash: Mapped[str]


class LoginRow(Table):
    __tablename__ = "logins"

    token_sha256: Mapped[str] = mapped_column(primary_key=True)
    user_id: Mapped[int] = mapped_column(ForeignKey("users.id"))
    expires_at: Mapped[float]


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


class NodeRow(Table):
    __tablename__ = "nodes"

    id: Mapped[int] = mapped_column(primary_key=True)
    name: Mapped[str] = mapped_column(unique=True)
    public_key: Mapped[str] = mapped_column(unique=True)
    line_id: Mapped[int] = mapped_column(ForeignKey("lines.id"))
    # Its latest status.
    heard_at: Mapped[float | None]
    simulated: Mapped[bool] = mapped_column(default=False)
    speed_m_per_min: Mapped[float] = mapped_column(default=0.0)
    trouble: Mapped[str | None]

    line: Mapped[LineRow] = relationship(lazy="joined")


class RunRow(Table):
    """Sequence numbers of one stream that are all committed, from `first` to `last`."""

    __tablename__ = "runs"

    node_id: Mapped[int] = mapped_column(ForeignKey("nodes.id"), primary_key=True)
    stream: Mapped[str] = mapped_column(primary_key=True)
    first: Mapped[int] = mapped_column(primary_key=True)
    last: Mapped[int]


class RecordRow(Table):
    """What a node sent, kept for good. Rolls can be rebuilt from these."""

    __tablename__ = "records"
    __table_args__ = (
        UniqueConstraint("node_id", "stream", "sequence"),
        Index(None, "line_id", "epoch", "from_um", "to_um"),
    )

    id: Mapped[int] = mapped_column(primary_key=True)
    node_id: Mapped[int] = mapped_column(ForeignKey("nodes.id"))
    stream: Mapped[str]
    sequence: Mapped[int]
    line_id: Mapped[int] = mapped_column(ForeignKey("lines.id"))
    written_at: Mapped[float]
    record: Mapped[Record] = mapped_column(Packed(Record))
    # Why it is kept but not used.
    refusal: Mapped[str | None]
    # Set only for a segment in use. It names no roll: rolls find it by its place.
    epoch: Mapped[int | None]
    from_um: Mapped[int | None]
    to_um: Mapped[int | None]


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
