"""Shipments: rolls that go to one buyer together, and are graded together by that buyer's rules."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Select, delete, select, update
from sqlalchemy.orm import Session

from hub.changes import Who, record_change
from hub.names import checked_name
from hub.review.codes import with_the_mills_holes
from hub.review.inspections import grading_inspections, grading_rows
from hub.store.rolls import mark_stale
from hub.store.tables.grading import ProfileRow, ShipmentRow, ShippedRollRow
from hub.store.tables.rolls import RollRow
from protocol.errors import InputError
from protocol.roll.grading import Grade, Verdict, grade_shipment, shipment_rate
from protocol.roll.profile import Profile
from protocol.roll.units import Scale

MOST_ROLLS = 1_000


@dataclass(frozen=True)
class Shipped:
    number: str
    # The inspection that grades it. None once every inspection with this number has been renumbered.
    roll_id: int | None
    is_signed: bool
    # By the shipment's profile.
    grade: Grade


@dataclass(frozen=True)
class Shipment:
    row: ShipmentRow
    rolls: Sequence[Shipped]
    verdict: Verdict

    @property
    def points(self) -> int:
        return sum(roll.grade.points for roll in self.rolls)

    @property
    def inspected_um(self) -> int:
        return sum(roll.grade.inspected_um for roll in self.rolls)

    def per_100(self, scale: Scale) -> float | None:
        """The average, by area."""
        rate = shipment_rate([roll.grade for roll in self.rolls])
        return None if rate is None else scale.per_100(rate)

    @property
    def is_provisional(self) -> bool:
        return not self.rolls or not all(roll.is_signed for roll in self.rolls)


def shipment_of(session: Session, row: ShipmentRow) -> Shipment:
    grading = grading_rows(session, _numbers_in(row), RollRow.stale_since, RollRow.shipment_grade)
    rolls = []
    for number in sorted(session.scalars(_numbers_in(row)).all()):
        if number not in grading:
            rolls.append(Shipped(number, None, False, _ungraded("no inspection has this number any more")))
            continue
        _, roll_id, signed_at, stale_since, grade = grading[number]
        if grade is None or (signed_at is None and stale_since is not None):
            grade = _ungraded("it is being graded")
        rolls.append(Shipped(number, roll_id, signed_at is not None, grade))
    return Shipment(row, rolls, grade_shipment([roll.grade for roll in rolls], row.profile)[0])


def save_shipment(
    session: Session, who: Who, name: str, buyer: str, row: ShipmentRow | None = None
) -> ShipmentRow:
    """Makes one with the default rules, or renames `row`."""
    name = checked_name(name, "a shipment")
    if session.scalar(select(ShipmentRow).filter_by(name=name)) not in (None, row):
        raise InputError(f"There is already a shipment called {name!r}.")
    row = row or ShipmentRow(created_at=time.time(), profile=with_the_mills_holes(session, Profile()))
    row.name, row.buyer = name, checked_name(buyer, "a buyer") if buyer.strip() else ""
    session.add(row)
    session.flush()
    record_change(session, who, "saved", f"shipment {name}", row.buyer)
    return row


def take_rules(session: Session, who: Who, row: ShipmentRow, profile: ProfileRow | None) -> None:
    """The shipment copies the profile as it now stands. None is the default rules."""
    row.profile = with_the_mills_holes(session, profile.rules if profile else Profile())
    row.profile_name = profile.name if profile else None
    _regrade(session, session.scalars(_numbers_in(row)).all())
    record_change(session, who, "chose the profile of", f"shipment {row.name}", row.profile_name or "default")


def add_rolls(session: Session, who: Who, row: ShipmentRow, numbers: Sequence[str]) -> None:
    """Adds all of them or none. A roll can be in only one shipment."""
    held = set(session.scalars(_numbers_in(row)))
    new = sorted({number.strip() for number in numbers} - held - {""})
    if len(held) + len(new) > MOST_ROLLS:
        raise InputError(f"A shipment can have at most {MOST_ROLLS} rolls.")
    if unknown := sorted(set(new) - set(grading_inspections(session, new))):
        raise InputError(f"No roll has the number {', '.join(map(repr, unknown[:10]))}. None was added.")
    elsewhere = select(ShippedRollRow.number, ShipmentRow.name).join(ShipmentRow)
    if taken := session.execute(elsewhere.where(ShippedRollRow.number.in_(new))).first():
        raise InputError(f"Roll {taken.number} is already in the shipment {taken.name}. None was added.")
    if new:
        session.add_all(ShippedRollRow(number=number, shipment_id=row.id) for number in new)
        _regrade(session, new)
        record_change(session, who, "added rolls to", f"shipment {row.name}", ", ".join(new))


def remove_roll(session: Session, who: Who, row: ShipmentRow, number: str) -> None:
    shipped = session.get(ShippedRollRow, number)
    if shipped is None or shipped.shipment_id != row.id:
        raise InputError(f"Roll {number} is not in the shipment {row.name}.")
    session.delete(shipped)
    record_change(session, who, "took a roll out of", f"shipment {row.name}", number)


def remove_shipment(session: Session, who: Who, row: ShipmentRow) -> None:
    session.execute(delete(ShippedRollRow).filter_by(shipment_id=row.id))
    session.delete(row)
    record_change(session, who, "removed", f"shipment {row.name}")


def _numbers_in(row: ShipmentRow) -> Select[Any]:
    return select(ShippedRollRow.number).filter_by(shipment_id=row.id)


def _ungraded(reason: str) -> Grade:
    return Grade(0, 0, None, "incomplete", (reason,))


def _regrade(session: Session, numbers: Sequence[str]) -> None:
    session.execute(update(RollRow).where(RollRow.number.in_(numbers)).values(shipment_grade=None))
    mark_stale(session, RollRow.number.in_(numbers))
