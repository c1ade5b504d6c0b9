"""The list of rolls, and the rolls that await review."""

from dataclasses import dataclass
from datetime import date, datetime, time
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, Query, Request, Response
from pydantic import BeforeValidator
from sqlalchemy import Select, or_, select
from sqlalchemy.orm import Session

from hub.review.inspections import grading_inspections
from hub.roles import Role
from hub.store.paging import Page, page_of
from hub.store.rolls import STARTED_ROLLS
from hub.store.tables.base import FAR
from hub.store.tables.lines import LineRow
from hub.store.tables.rolls import RollRow
from hub.web.access import needs
from hub.web.pages import Paged, Paging, Reading, page
from hub.web.shapes import ListedRoll
from protocol.errors import InputError

router = APIRouter(dependencies=[needs(Role.VIEWER)])

# A form sends an empty field for a date that was left out.
Day = Annotated[date | None, BeforeValidator(lambda typed: typed or None)]


@dataclass(frozen=True)
class _Filter:
    find: Annotated[
        str, Query(max_length=200, description="Words that are all in its details, in any letter case.")
    ] = ""
    number: Annotated[str, Query(description="Exactly this number, in any article.")] = ""
    line: str = ""
    verdict: Literal["", "pass", "fail", "incomplete"] = ""
    state: Literal["", "provisional", "signed"] = ""
    since: Annotated[Day, Query(description="The first day, in the hub's time zone.")] = None
    until: Annotated[Day, Query(description="The last day.")] = None

    def query(self) -> Select[Any]:
        query = STARTED_ROLLS
        for word in self.find.split():
            # The number is there from the roll's first moment; the rest once it has been graded.
            in_details = RollRow.search_text.contains(word.casefold(), autoescape=True)
            query = query.where(or_(in_details, RollRow.number == word))
        if self.number:
            query = query.where(RollRow.number == self.number)
        if self.line:
            # Adding 0 keeps to the index on time, which fills a page at once; that on lines needs a sort.
            line_id = select(LineRow.id).filter_by(name=self.line).scalar_subquery()
            query = query.where(RollRow.line_id + 0 == line_id)
        if self.verdict:
            query = query.where(RollRow.verdict == self.verdict)
        if self.state:
            query = query.where(
                RollRow.signed_by.is_(None) if self.state == "provisional" else RollRow.signed_by.is_not(None)
            )
        if self.since:
            query = query.where(RollRow.started_at >= _unix_s(self.since, time.min))
        if self.until:
            query = query.where(RollRow.started_at <= _unix_s(self.until, time.max))
        return query


Filter = Annotated[_Filter, Depends()]


def _unix_s(day: date, moment: time) -> float:
    if not 1970 <= day.year < 3000:
        raise InputError(f"{day} is not a day on which a roll can have started.")
    return datetime.combine(day, moment).timestamp()


def _newest(session: Reading, wanted: Filter, paging: Paging) -> Page[RollRow]:
    order = [RollRow.started_at, RollRow.id]
    return page_of(session, wanted.query(), order, paging.after, paging.limit, descending=True)


def _awaiting_review(session: Reading, paging: Paging) -> Page[RollRow]:
    ended = STARTED_ROLLS.where(RollRow.signed_at.is_(None), RollRow.until_epoch != FAR)
    order = [RollRow.at_stake, RollRow.started_at, RollRow.id]
    return page_of(session, ended, order, paging.after, paging.limit, descending=True)


Newest = Annotated[Page[RollRow], Depends(_newest)]
AwaitingReview = Annotated[Page[RollRow], Depends(_awaiting_review)]


@router.get("/rolls")
def rolls_page(request: Request, session: Reading, rolls: Newest, wanted: Filter) -> Response:
    lines = session.scalars(select(LineRow.name).order_by(LineRow.name)).all()
    grading = grading_inspections(session, rolls.items)
    is_filtered = wanted != _Filter()
    return page(request, "rolls.html", rolls=rolls, grading=grading, lines=lines, is_filtered=is_filtered)


@router.get("/review")
def queue_page(request: Request, session: Reading, rolls: AwaitingReview) -> Response:
    return page(request, "queue.html", rolls=rolls, grading=grading_inspections(session, rolls.items))


@router.get("/api/rolls", tags=["Rolls"])
def list_rolls(session: Reading, rolls: Newest) -> Paged[ListedRoll]:
    """Inspections, newest first."""
    return _listed(session, rolls)


@router.get("/api/review-queue", tags=["Review"])
def list_rolls_to_review(session: Reading, rolls: AwaitingReview) -> Paged[ListedRoll]:
    """Inspections that have ended and are not signed: first those whose verdict a review could change."""
    return _listed(session, rolls)


def _listed(session: Session, rolls: Page[RollRow]) -> Paged[ListedRoll]:
    grading = grading_inspections(session, rolls.items)
    return Paged(items=[ListedRoll.of(roll, grading) for roll in rolls.items], next=rolls.next)
