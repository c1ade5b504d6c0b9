"""What trends are drawn from, so that they never read rolls or defects one by one."""

from msgspec import Struct
from sqlalchemy import ForeignKey, Index
from sqlalchemy.orm import Mapped, mapped_column, relationship

from hub.store.tables.base import Packed, Table
from hub.store.tables.rolls import RollKey, RollRow

# No class has an empty name.
ALL_CLASSES = ""


class Count(Struct, frozen=True):
    """What one roll adds to the daily totals."""

    day: int
    # The roll's name under each facet.
    names: dict[str, str]
    area_mm2: int
    # Flaws and points, by class.
    classes: dict[str, tuple[int, int]]


class DailyTotalRow(Table):
    """Each facet is added up by itself. With a row for each combination there would be more than rolls."""

    __tablename__ = "daily_totals"
    __table_args__ = (Index(None, "facet", "name", "day"), {"sqlite_with_rowid": False})

    facet: Mapped[str] = mapped_column(primary_key=True)
    flaw_class: Mapped[str] = mapped_column(primary_key=True)
    # The hub's local date, as `date.toordinal` gives it.
    day: Mapped[int] = mapped_column(primary_key=True)
    name: Mapped[str] = mapped_column(primary_key=True)
    rolls: Mapped[int]
    area_mm2: Mapped[int]
    flaws: Mapped[int]
    points: Mapped[int]


class CountedRollRow(Table):
    """Kept so that a roll's share can be taken out again when a review changes it."""

    __tablename__ = "counted_rolls"

    roll_id: Mapped[int] = mapped_column(ForeignKey("rolls.id"), primary_key=True)
    count: Mapped[Count] = mapped_column(Packed(Count))
    # The roll that it was an inspection of when it was last counted.
    key: Mapped[RollKey] = mapped_column(Packed(RollKey))
    # True of one inspection of each roll.
    is_in_totals: Mapped[bool]


class RepeatRow(Table):
    __tablename__ = "repeats"
    __table_args__ = (Index(None, "day", "id"),)

    id: Mapped[int] = mapped_column(primary_key=True)
    roll_id: Mapped[int] = mapped_column(ForeignKey("rolls.id"), index=True)
    day: Mapped[int]
    flaw_class: Mapped[str]
    flaws: Mapped[int]
    across_um: Mapped[int]
    pitch_um: Mapped[int | None]

    roll: Mapped[RollRow] = relationship(lazy="selectin")


class ShiftRow(Table):
    """A shift lasts until the next one starts."""

    __tablename__ = "shifts"

    # As HH:MM.
    starts: Mapped[str] = mapped_column(primary_key=True)
    name: Mapped[str]
