"""Shipments: rolls that go to one buyer together, and are graded together by that buyer's rules."""

import re
import time
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Select, delete, select, update
from sqlalchemy.orm import Session

from hub.changes import Who, record_change
from hub.names import LONGEST_NAME, checked_name, key_of
from hub.review.codes import with_the_mills_holes
from hub.review.inspections import grading_rows
from hub.store.rolls import IS_CLOTH, mark_stale
from hub.store.tables.grading import ProfileRow, ShipmentRow, ShippedRollRow
from hub.store.tables.rolls import RollKey, RollRow
from protocol.errors import InputError
from protocol.roll.grading import Grade, Verdict, grade_shipment, shipment_rate
from protocol.roll.profile import Profile
from protocol.roll.units import Scale

MOST_ROLLS = 1_000

_FULL = f"A shipment can have at most {MOST_ROLLS} rolls."


@dataclass(frozen=True)
class Shipped:
    number: str
    article: str
    # The inspection that grades it. None once every inspection has been given another number or article.
    roll_id: int | None
    is_signed: bool
    # By the shipment's profile.
    grade: Grade
    uninspected_um: int = 0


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

    @property
    def uninspected_um(self) -> int:
        return sum(roll.uninspected_um for roll in self.rolls)

    def per_100(self, scale: Scale) -> float | None:
        """The average, by area."""
        rate = shipment_rate([roll.grade for roll in self.rolls])
        return None if rate is None else scale.per_100(rate)

    @property
    def is_provisional(self) -> bool:
        return not self.rolls or not all(roll.is_signed for roll in self.rolls)


def shipment_of(session: Session, row: ShipmentRow) -> Shipment:
    figures = (RollRow.stale_since, RollRow.shipment_grade, RollRow.uninspected_um)
    grading = grading_rows(session, _numbers_in(row), *figures)
    rolls = []
    for key in sorted(_keys_in(session, row)):
        if key not in grading:
            rolls.append(
                Shipped(*key, None, False, _ungraded("no inspection has this number and article now"))
            )
            continue
        number, article, roll_id, signed_at, stale_since, grade, uninspected_um = grading[key]
        if grade is None or (signed_at is None and stale_since is not None):
            grade = _ungraded("it is being graded")
        rolls.append(Shipped(number, article, roll_id, signed_at is not None, grade, uninspected_um))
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


def add_rolls(session: Session, who: Who, row: ShipmentRow, names: Sequence[str]) -> None:
    """Adds all of them or none. A roll can be in only one shipment."""
    names = sorted({name.strip() for name in names} - {""})
    if len(names) > MOST_ROLLS:
        raise InputError(_FULL)
    numbers = {number for name in names for number, _ in _readings(name)}
    known, held = _by_number(grading_rows(session, numbers)), set(_keys_in(session, row))
    keys = {name: _roll_named(name, known) for name in names}
    if unknown := [name for name in names if keys[name] is None]:
        raise InputError(f"No roll has the number {', '.join(map(repr, unknown[:10]))}. None was added.")
    new = {key for key in keys.values() if key} - held
    if len(held) + len(new) > MOST_ROLLS:
        raise InputError(_FULL)
    new_numbers = sorted(key.number for key in new)
    shipped = select(ShippedRollRow.number, ShippedRollRow.article_key, ShipmentRow.name).join(ShipmentRow)
    for number, article_key, name in session.execute(
        shipped.where(ShippedRollRow.number.in_(new_numbers))
    ).all():
        if (number, article_key) in new:
            raise InputError(f"Roll {number} is already in the shipment {name}. None was added.")
    if new:
        session.add_all(ShippedRollRow(**key._asdict(), shipment_id=row.id) for key in new)
        _regrade(session, new_numbers)
        record_change(session, who, "added rolls to", f"shipment {row.name}", ", ".join(new_numbers))


def remove_roll(session: Session, who: Who, row: ShipmentRow, name: str) -> None:
    key = _roll_named(name, _by_number(_keys_in(session, row)))
    if key is None:
        raise InputError(f"Roll {name} is not in the shipment {row.name}.")
    session.execute(delete(ShippedRollRow).filter_by(**key._asdict()))
    record_change(session, who, "took a roll out of", f"shipment {row.name}", name)


def remove_shipment(session: Session, who: Who, row: ShipmentRow) -> None:
    session.execute(delete(ShippedRollRow).filter_by(shipment_id=row.id))
    session.delete(row)
    record_change(session, who, "removed", f"shipment {row.name}")


def _readings(name: str) -> list[tuple[str, str | None]]:
    """As a number, and as a number with its article: `R-1 (Twill)`. Either may hold brackets itself."""
    brackets = re.finditer(r" \(", name[: LONGEST_NAME + 2]) if name.endswith(")") else ()
    return [(name, None), *((name[: at.start()], key_of(name[at.end() : -1])) for at in brackets)]


def _by_number(keys: Iterable[RollKey]) -> dict[str, list[RollKey]]:
    by_number = defaultdict(list)
    for key in keys:
        by_number[key.number].append(key)
    return by_number


def _roll_named(name: str, known: Mapping[str, Sequence[RollKey]]) -> RollKey | None:
    keys = [
        key
        for number, article_key in _readings(name)
        for key in known.get(number, ())
        if article_key in (None, key.article_key)
    ]
    if len(keys) > 1:
        choices = " or ".join(f"{key.number} ({key.article_key})" for key in keys[:10])
        raise InputError(f"Rolls of several articles have the number {name}. Write {choices}.")
    return keys[0] if keys else None


def _keys_in(session: Session, row: ShipmentRow) -> list[RollKey]:
    return [
        RollKey(*each) for each in session.execute(_numbers_in(row).add_columns(ShippedRollRow.article_key))
    ]


def _numbers_in(row: ShipmentRow) -> Select[Any]:
    return select(ShippedRollRow.number).filter_by(shipment_id=row.id)


def _ungraded(reason: str) -> Grade:
    return Grade(0, 0, None, "incomplete", (reason,))


def _regrade(session: Session, numbers: Sequence[str]) -> None:
    session.execute(update(RollRow).where(RollRow.number.in_(numbers)).values(shipment_grade=None))
    mark_stale(session, IS_CLOTH, RollRow.number.in_(numbers))
