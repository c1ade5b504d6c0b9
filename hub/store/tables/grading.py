"""The mill's rules for grading, its shipments, and the units that each user reads."""

from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column

from hub.store.tables.base import Packed, Table
from protocol.roll.profile import Profile


class ProfileRow(Table):
    __tablename__ = "profiles"

    id: Mapped[int] = mapped_column(primary_key=True)
    name: Mapped[str] = mapped_column(unique=True)
    rules: Mapped[Profile] = mapped_column(Packed(Profile))


class DefectCodeRow(Table):
    __tablename__ = "defect_codes"

    id: Mapped[int] = mapped_column(primary_key=True)
    # As `class_name` spells it. Reviews store it, so it never changes.
    name: Mapped[str] = mapped_column(unique=True)
    code: Mapped[str] = mapped_column(unique=True)
    is_hole: Mapped[bool]
    # The digit that gives a flaw this class in review.
    key: Mapped[int | None]


class ShipmentRow(Table):
    __tablename__ = "shipments"

    id: Mapped[int] = mapped_column(primary_key=True)
    name: Mapped[str] = mapped_column(unique=True)
    buyer: Mapped[str]
    created_at: Mapped[float]
    # A copy, so that a buyer's new terms do not regrade what has been shipped.
    profile_name: Mapped[str | None]
    profile: Mapped[Profile] = mapped_column(Packed(Profile))


class ShippedRollRow(Table):
    """By its `RollKey`, so that a later inspection takes the place of an earlier one."""

    __tablename__ = "shipped_rolls"

    number: Mapped[str] = mapped_column(primary_key=True)
    article_key: Mapped[str] = mapped_column(primary_key=True)
    shipment_id: Mapped[int] = mapped_column(ForeignKey("shipments.id"), index=True)


class PreferenceRow(Table):
    __tablename__ = "preferences"

    user_id: Mapped[int] = mapped_column(ForeignKey("users.id"), primary_key=True)
    units: Mapped[str]
