"""The list of lots, and one lot with its pieces."""

from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any, Literal, get_args

from fastapi import APIRouter, Depends, Query, Request, Response
from pydantic import BaseModel
from sqlalchemy import Select, func, select

from hub.lines import problems_of_running
from hub.lots import listing
from hub.lots.as_json import ListedPiece, LotJson
from hub.lots.lot import Lot
from hub.lots.spreadsheet import lot_csv
from hub.review.view import digest_of
from hub.roles import Role
from hub.store.paging import Page, page_of, page_of_list
from hub.store.rolls import STARTED_LOTS
from hub.store.tables.base import FAR
from hub.store.tables.pieces import PieceRow
from hub.store.tables.reviews import ReviewRow
from hub.store.tables.rolls import RollRow
from hub.web.access import needs
from hub.web.downloads import download, saved_as
from hub.web.lot_frame import Chosen, TheLot, address_of
from hub.web.pages import Paged, Paging, Reading, is_shown_already, page, see
from hub.web.searching import Search, line_names, newest_first
from protocol.piece.drawing import colour_of
from protocol.piece.grading import Letter

router = APIRouter(tags=["Lots"], dependencies=[needs(Role.VIEWER)])

MISSING_RUNS_SHOWN = 20


@dataclass(frozen=True)
class _Filter(Search):
    state: Literal["", "running", "complete", "incomplete", "to-review"] = ""

    def query(self) -> Select[Any]:
        has_left = RollRow.until_epoch != FAR
        is_complete = (RollRow.verdict == "complete") & RollRow.stale_since.is_(None)
        states = {
            "running": ~has_left,
            "complete": is_complete,
            "incomplete": has_left & ~is_complete,
            "to-review": RollRow.unreviewed_count > 0,
        }
        query = self.narrowed(STARTED_LOTS)
        return query.where(states[self.state]) if self.state else query


Filter = Annotated[_Filter, Depends()]


class MissingRun(BaseModel):
    first: int
    last: int


def _newest(session: Reading, wanted: Filter, paging: Paging) -> Page[Lot]:
    rows = newest_first(session, wanted.query(), paging)
    return Page([Lot(row) for row in rows.items], rows.next)


Newest = Annotated[Page[Lot], Depends(_newest)]


@router.get("/lots")
def lots_page(request: Request, session: Reading, lots: Newest, wanted: Filter) -> Response:
    return page(request, "lots.html", lots=lots, lines=line_names(session), is_filtered=wanted != _Filter())


@router.get("/lots/{lot_id}")
def lot_page(request: Request, session: Reading, lot: TheLot, choice: Chosen, paging: Paging) -> Response:
    problems = problems_of_running(session, lot.row)
    reviewed = session.scalar(select(func.max(ReviewRow.id)).filter_by(roll_id=lot.row.id))
    version = digest_of((lot.row.revision, lot.state, lot.tally, reviewed, problems))
    if is_shown_already(request, version):
        return Response(status_code=204)
    pieces = page_of(session, choice.of(lot), [PieceRow.number], paging.after, paging.limit, descending=True)
    return page(
        request,
        "lot.html",
        lot=lot,
        version=version,
        problems=problems,
        choice=choice,
        pieces=pieces,
        missing=listing.missing_runs(session, lot, MISSING_RUNS_SHOWN + 1),
        most_runs=MISSING_RUNS_SHOWN,
        address=partial(address_of, lot, choice),
        letters=get_args(Letter),
        colour_of=colour_of,
    )


@router.get("/lots/{lot_id}/go")
def go_to_piece(
    session: Reading, lot: TheLot, choice: Chosen, number: Annotated[int | None, Query(ge=1, lt=FAR)] = None
) -> Response:
    """That piece, or else the first of the chosen."""
    return see(address_of(lot, choice, number or listing.number_after(session, lot, choice, 0)))


@router.get("/api/lots")
def list_lots(lots: Newest) -> Paged[LotJson]:
    """Lots of hides or zippers, newest first."""
    return Paged(items=[LotJson.of(lot) for lot in lots.items], next=lots.next)


@router.get("/api/lots/{lot_id}")
def get_lot(lot: TheLot) -> LotJson:
    """One lot's counts, reject rate, grades and classes, after reviews."""
    return LotJson.of(lot)


@router.get("/api/lots/{lot_id}/pieces")
def list_pieces(session: Reading, lot: TheLot, choice: Chosen, paging: Paging) -> Paged[ListedPiece]:
    """Those that the hub has, in order. `/missing` lists the others."""
    rows = page_of(session, choice.of(lot), [PieceRow.number], paging.after, paging.limit)
    return Paged(items=[ListedPiece.of(row) for row in rows.items], next=rows.next)


@router.get("/api/lots/{lot_id}/missing")
def list_missing_pieces(session: Reading, lot: TheLot, paging: Paging) -> Paged[MissingRun]:
    """The numbers that have not reached the hub. They count as uninspected."""
    runs = page_of_list(listing.missing_runs(session, lot), tuple, paging.after, paging.limit)
    return Paged(items=[MissingRun(first=first, last=last) for first, last in runs.items], next=runs.next)


@download(router, "/lots/{lot_id}/pieces.csv", "text/csv")
def pieces_as_csv(session: Reading, lot: TheLot) -> Response:
    """A row for each piece and each run of missing ones, and a last one with the lot's state."""
    headers = saved_as("lot", lot.details.number, ".csv")
    return Response(lot_csv(session, lot), media_type="text/csv", headers=headers)
