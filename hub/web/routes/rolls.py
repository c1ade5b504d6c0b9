"""The list of rolls, and the rolls that await review."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, Request, Response
from sqlalchemy import Select
from sqlalchemy.orm import Session

from hub.lots.lot import Lot
from hub.review.inspections import grading_inspections
from hub.roles import Role
from hub.store.paging import Page, page_of
from hub.store.rolls import STARTED_LOTS, STARTED_ROLLS
from hub.store.tables.base import FAR
from hub.store.tables.rolls import RollRow
from hub.web.access import needs
from hub.web.pages import Paged, Paging, Reading, page
from hub.web.searching import Search, line_names, newest_first
from hub.web.shapes import ListedRoll

router = APIRouter(dependencies=[needs(Role.VIEWER)])

LOTS_TO_REVIEW_SHOWN = 10


@dataclass(frozen=True)
class _Filter(Search):
    verdict: Literal["", "pass", "fail", "incomplete"] = ""
    state: Literal["", "provisional", "signed"] = ""

    def query(self) -> Select[Any]:
        query = self.narrowed(STARTED_ROLLS)
        if self.verdict:
            query = query.where(RollRow.verdict == self.verdict)
        if self.state:
            query = query.where(
                RollRow.signed_by.is_(None) if self.state == "provisional" else RollRow.signed_by.is_not(None)
            )
        return query


Filter = Annotated[_Filter, Depends()]


def _newest(session: Reading, wanted: Filter, paging: Paging) -> Page[RollRow]:
    return newest_first(session, wanted.query(), paging)


def _awaiting_review(session: Reading, paging: Paging) -> Page[RollRow]:
    ended = STARTED_ROLLS.where(RollRow.signed_at.is_(None), RollRow.until_epoch != FAR)
    order = [RollRow.at_stake, RollRow.started_at, RollRow.id]
    return page_of(session, ended, order, paging.after, paging.limit, descending=True)


Newest = Annotated[Page[RollRow], Depends(_newest)]
AwaitingReview = Annotated[Page[RollRow], Depends(_awaiting_review)]


@router.get("/rolls")
def rolls_page(request: Request, session: Reading, rolls: Newest, wanted: Filter) -> Response:
    lines = line_names(session)
    grading = grading_inspections(session, rolls.items)
    is_filtered = wanted != _Filter()
    return page(request, "rolls.html", rolls=rolls, grading=grading, lines=lines, is_filtered=is_filtered)


@router.get("/review")
def queue_page(request: Request, session: Reading, rolls: AwaitingReview) -> Response:
    awaiting = STARTED_LOTS.where(RollRow.unreviewed_count > 0).order_by(RollRow.started_at.desc())
    lots = [Lot(row) for row in session.scalars(awaiting.limit(LOTS_TO_REVIEW_SHOWN))]
    grading = grading_inspections(session, rolls.items)
    return page(request, "queue.html", rolls=rolls, grading=grading, lots=lots)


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
