"""Trends, and the shifts that they are counted in."""

from datetime import date, timedelta
from typing import Annotated, Literal, get_args

from fastapi import APIRouter, Depends, Form, Query, Request, Response
from pydantic import BaseModel, Field
from sqlalchemy.orm import Session

from hub.roles import Role
from hub.store.paging import page_of, page_of_list
from hub.store.tables.trends import RepeatRow
from hub.trends import shifts
from hub.trends.chart import chart_of
from hub.trends.reading import Facet, Selection, Total, by_class, by_day, by_facet, repeats_in
from hub.web.access import QualityManager, needs
from hub.web.pages import Paged, Paging, Reading, TheOffice, Units, page, see
from hub.web.shapes import Body
from protocol.errors import InputError
from protocol.roll.units import IMPERIAL, METRIC

router = APIRouter(dependencies=[needs(Role.VIEWER)], tags=["Trends"])

Breakdown = Literal["class", Facet]
Day = Annotated[date | None, Query(ge=date(2000, 1, 1))]

USUAL_DAYS = 30
ROWS_AT_A_GLANCE = 8
MOST_ROWS_IN_FULL = 1_000
REPEATS_SHOWN = 10


def _selection(
    first: Day = None,
    last: Day = None,
    flaw_class: Annotated[str, Query(alias="class", description="Count only flaws of this class.")] = "",
    only: Annotated[Facet | None, Query(description="Count only the one of these that `name` gives.")] = None,
    name: str = "",
) -> Selection:
    last = last or date.today()
    if name and not only:
        raise InputError("Say with `only` whether `name` is an article, a line, a loom or a shift.")
    return Selection(
        first or last - timedelta(USUAL_DAYS - 1), last, flaw_class, (only, name) if only else None
    )


Selected = Annotated[Selection, Depends(_selection)]


class Trend(BaseModel):
    name: str = Field(description="The day, class, article, line, loom or shift.")
    rolls: int
    inspected_m2: float
    flaws: int
    points: int
    flaws_per_100_m2: float | None = Field(description="Null where nothing was inspected.")
    flaws_per_100_yd2: float | None
    points_per_100_m2: float | None
    points_per_100_yd2: float | None


class Shift(Body, from_attributes=True):
    name: str
    starts: str = Field(description="As HH:MM in the hub's time zone. It lasts until the next one starts.")


def _worst_first(session: Session, selection: Selection, by: Breakdown) -> list[tuple[str, Total]]:
    totals = by_class(session, selection) if by == "class" else by_facet(session, selection, by)
    return sorted(
        totals.items(), key=lambda pair: (-pair[1].flaws / (pair[1].area_mm2 or float("inf")), pair[0])
    )


@router.get("/api/trends")
def list_trends(
    session: Reading, selection: Selected, paging: Paging, by: Literal["day", Breakdown] = "day"
) -> Paged[Trend]:
    """Flaws on the rolls that were started from `first` to `last`, in order of name. By default, 30 days."""
    if by == "day":
        totals = [(day.isoformat(), total) for day, total in by_day(session, selection).items()]
    else:
        totals = _worst_first(session, selection, by)
    shown = page_of_list(totals, lambda pair: pair[:1], paging.after, paging.limit)
    items = [
        Trend(
            name=name,
            rolls=total.rolls,
            inspected_m2=round(total.area(METRIC), 2),
            flaws=total.flaws,
            points=total.points,
            flaws_per_100_m2=total.flaws_per_100(METRIC),
            flaws_per_100_yd2=total.flaws_per_100(IMPERIAL),
            points_per_100_m2=total.points_per_100(METRIC),
            points_per_100_yd2=total.points_per_100(IMPERIAL),
        )
        for name, total in shown.items
    ]
    return Paged(items=items, next=shown.next)


@router.get("/api/shifts")
def list_shifts(session: Reading) -> list[Shift]:
    """The mill's shifts, in order of their start."""
    return [Shift.model_validate(shift) for shift in shifts.shifts_of(session)]


@router.put("/api/shifts")
def set_shifts(office: TheOffice, user: QualityManager, new: list[Shift]) -> list[Shift]:
    """Replaces the mill's shifts. They apply to past rolls too."""
    with office.database.writing() as session:
        shifts.set_shifts(session, user, [(shift.name, shift.starts) for shift in new])
        return list_shifts(session)


@router.get("/trends")
def trends_page(
    request: Request,
    session: Reading,
    units: Units,
    selection: Selected,
    paging: Paging,
    in_full: Breakdown | None = None,
) -> Response:
    days = by_day(session, selection)
    breakdowns: tuple[Breakdown, ...] = ("class",) if selection.only else get_args(Breakdown)
    order = [RepeatRow.day, RepeatRow.id]
    return page(
        request,
        "trends.html",
        selection=selection,
        whole=sum(days.values(), Total()),
        chart=chart_of(days, units),
        breakdowns={
            by: _worst_first(session, selection, by) for by in ([in_full] if in_full else breakdowns)
        },
        most_rows=MOST_ROWS_IN_FULL if in_full else ROWS_AT_A_GLANCE,
        repeats=page_of(session, repeats_in(selection), order, paging.after, REPEATS_SHOWN, descending=True),
        shifts=shifts.shifts_of(session),
        most_shifts=shifts.MOST_SHIFTS,
    )


@router.post("/trends/shifts")
def set_shifts_by_form(
    office: TheOffice,
    user: QualityManager,
    name: Annotated[list[str], Form()],
    starts: Annotated[list[str], Form()],
) -> Response:
    rows = zip(name, starts, strict=False)
    set_shifts(office, user, [Shift(name=row[0], starts=row[1]) for row in rows if any(row)])
    return see("/trends")
