"""What the routes of lots and of their pieces share."""

from dataclasses import asdict
from typing import Annotated, Literal
from urllib.parse import urlencode

from fastapi import Depends, HTTPException, Query

from hub.lots.listing import Choice
from hub.lots.lot import Lot, find_lot
from hub.store.tables.pieces import PieceRow
from hub.web.pages import Reading, RowId
from hub.web.searching import BLANK_IS_NONE
from protocol.piece.grading import Letter, Verdict


def lot_or_404(session: Reading, lot_id: RowId) -> Lot:
    if lot := find_lot(session, lot_id):
        return lot
    raise HTTPException(404, "There is no such lot.")


# To change either, call its function with the session that writes.
TheLot = Annotated[Lot, Depends(lot_or_404)]


def piece_or_404(session: Reading, lot: TheLot, number: RowId) -> PieceRow:
    row = session.get(PieceRow, (lot.row.id, number))
    if row and row.verdict:
        return row
    if row:
        raise HTTPException(404, f"Piece {number} has only just come. Ask again in a moment.")
    if 1 <= number <= lot.count:
        raise HTTPException(404, f"Piece {number} has not reached the hub, so it counts as uninspected.")
    raise HTTPException(404, "The lot has no such piece.")


ThePiece = Annotated[PieceRow, Depends(piece_or_404)]


def _choice(
    verdict: Annotated[Verdict | None, BLANK_IS_NONE] = None,
    grade: Annotated[Letter | None, BLANK_IS_NONE] = None,
    flaw_class: Annotated[str | None, Query(max_length=500)] = None,
    review: Annotated[Literal["awaited", "done"] | None, BLANK_IS_NONE] = None,
) -> Choice:
    return Choice(verdict, grade, flaw_class or None, review)


Chosen = Annotated[Choice, Depends(_choice)]


def address_of(lot: Lot, choice: Choice, number: int | None = None, flaw: int | None = None) -> str:
    """Of the lot's page or of a piece's. The choice goes along, so that review keeps to those pieces."""
    path = f"/lots/{lot.row.id}" + (f"/pieces/{number}" if number else "")
    query = urlencode({name: value for name, value in (asdict(choice) | {"flaw": flaw}).items() if value})
    return f"{path}?{query}" if query else path
