"""Trends for a period, from the daily totals."""

from collections import defaultdict
from dataclasses import dataclass, replace
from datetime import date
from fractions import Fraction
from typing import Any, Literal

from sqlalchemy import ColumnElement, Select, func, select
from sqlalchemy.orm import InstrumentedAttribute, Session

from hub.store.tables.rolls import RollRow
from hub.store.tables.trends import ALL_CLASSES, DailyTotalRow, RepeatRow
from hub.trends.shifts import shift_by_quarter
from protocol.errors import InputError
from protocol.geometry import UM_PER_MM
from protocol.roll.units import Scale

Facet = Literal["article", "line", "loom", "shift"]

MOST_DAYS = 366


@dataclass(frozen=True)
class Total:
    rolls: int = 0
    area_mm2: int = 0
    flaws: int = 0
    points: int = 0

    def __add__(self, other: "Total") -> "Total":
        return Total(
            *(mine + theirs for mine, theirs in zip(vars(self).values(), vars(other).values(), strict=True))
        )

    def area(self, scale: Scale) -> float:
        return self.area_mm2 * (UM_PER_MM / scale.long_um) ** 2

    def flaws_per_100(self, scale: Scale) -> float | None:
        return self._per_100(self.flaws, scale)

    def points_per_100(self, scale: Scale) -> float | None:
        return self._per_100(self.points, scale)

    def _per_100(self, count: int, scale: Scale) -> float | None:
        """None where nothing was inspected, which is not the same as no flaws."""
        return scale.per_100(Fraction(count, self.area_mm2 * UM_PER_MM**2)) if self.area_mm2 else None


@dataclass(frozen=True)
class Selection:
    first: date
    last: date
    flaw_class: str = ALL_CLASSES
    # One article, line, loom or shift. None for the whole mill.
    only: tuple[Facet, str] | None = None

    def __post_init__(self) -> None:
        if self.first > self.last:
            raise InputError(f"The period starts on {self.first}, which is after its end, {self.last}.")
        if len(self.days) > MOST_DAYS:
            raise InputError(f"Trends take a period of up to {MOST_DAYS} days, not {len(self.days)}.")

    @property
    def days(self) -> range:
        return range(self.first.toordinal(), self.last.toordinal() + 1)


def by_day(session: Session, selection: Selection) -> dict[date, Total]:
    """Every day of the period, in order."""
    totals = _of_class(session, selection, DailyTotalRow.day, _cloth(session, selection))
    return {date.fromordinal(day): totals.get(day, Total()) for day in selection.days}


def by_class(session: Session, selection: Selection) -> dict[str, Total]:
    """Each over all the cloth selected. Its `rolls` are those that have the class."""
    # The mill's own rows hold every class, and naming the classes lets the key skip to the period.
    classes = select(DailyTotalRow.flaw_class).filter_by(facet="mill").distinct()
    which = [*_cloth(session, selection), DailyTotalRow.flaw_class.in_(session.scalars(classes).all())]
    totals = _sums(session, selection, DailyTotalRow.flaw_class, which)
    area_mm2 = totals.pop(ALL_CLASSES, Total()).area_mm2
    return {name: replace(total, area_mm2=area_mm2) for name, total in totals.items()}


def by_facet(session: Session, selection: Selection, facet: Facet) -> dict[str, Total]:
    """Rolls with no loom given are under the empty name."""
    if selection.only:
        raise InputError(f"The trends of one {selection.only[0]} go by day and by class, not by {facet}.")
    totals = _of_class(session, selection, DailyTotalRow.name, [DailyTotalRow.facet == facet])
    if facet != "shift":
        return totals
    by_shift: dict[str, Total] = defaultdict(Total)
    for quarter, shift in shift_by_quarter(session).items():
        if quarter in totals:
            by_shift[shift] += totals[quarter]
    return dict(by_shift)


def repeats_in(selection: Selection) -> Select[Any]:
    """A shift selects nothing here: a roller outlasts it."""
    query = select(RepeatRow).where(RepeatRow.day.between(selection.days[0], selection.days[-1]))
    if selection.flaw_class:
        query = query.where(RepeatRow.flaw_class == selection.flaw_class)
    match selection.only:
        case ("line", name):
            return query.join(RepeatRow.roll).where(RollRow.line.has(name=name))
        case ("article" | "loom" as facet, name):
            return query.join(RepeatRow.roll).where(getattr(RollRow, facet) == name)
    return query


def _cloth(session: Session, selection: Selection) -> list[ColumnElement[bool]]:
    facet, name = selection.only or ("mill", "")
    names = [name]
    if facet == "shift":
        names = [quarter for quarter, shift in shift_by_quarter(session).items() if shift == name]
    return [DailyTotalRow.facet == facet, DailyTotalRow.name.in_(names)]


def _of_class(
    session: Session, selection: Selection, by: InstrumentedAttribute[Any], which: list[ColumnElement[bool]]
) -> dict[Any, Total]:
    """The selected class's flaws, over all the cloth: rolls without that class count in the area too."""
    cloth = _sums(session, selection, by, [*which, DailyTotalRow.flaw_class == ALL_CLASSES])
    if selection.flaw_class == ALL_CLASSES:
        return cloth
    flawed = _sums(session, selection, by, [*which, DailyTotalRow.flaw_class == selection.flaw_class])
    return {
        key: replace(flawed.get(key, Total()), rolls=total.rolls, area_mm2=total.area_mm2)
        for key, total in cloth.items()
    }


def _sums(
    session: Session, selection: Selection, by: InstrumentedAttribute[Any], which: list[ColumnElement[bool]]
) -> dict[Any, Total]:
    sums = (func.sum(getattr(DailyTotalRow, name)) for name in vars(Total()))
    in_period = DailyTotalRow.day.between(selection.days[0], selection.days[-1])
    rows = session.execute(select(by, *sums).where(in_period, *which).group_by(by))
    return {key: Total(*map(int, amounts)) for key, *amounts in rows}
