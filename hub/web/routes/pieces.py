"""One hide or zipper: its page, its drawings for the cutter, and its review."""

from functools import partial
from typing import Annotated

from fastapi import APIRouter, Form, Query, Request, Response
from pydantic import BaseModel, Field
from sqlalchemy import select
from sqlalchemy.orm import Session

from hub.lots import listing, reviewing
from hub.lots.as_json import HideFlaw, ListedPiece, LotJson
from hub.lots.lot import Lot
from hub.review.codes import all_codes
from hub.roles import Role
from hub.store.reviews import latest_own_review, piece_reviews_in_force
from hub.store.tables.pieces import PieceAction, PieceRow
from hub.store.tables.reviews import ReviewRow
from hub.web.access import Operator, Viewer, needs
from hub.web.downloads import download, saved_as
from hub.web.lot_frame import Chosen, TheLot, ThePiece, address_of, lot_or_404, piece_or_404
from hub.web.pages import Reading, RowId, TheOffice, page, see
from hub.web.shapes import Body, Undoing
from protocol.errors import InputError
from protocol.geometry import UM_PER_MM
from protocol.piece import drawing
from protocol.piece.areas import counts
from protocol.piece.judgement import MOST_FLAWS, Hide
from protocol.roll.profile import length_um

router = APIRouter(tags=["Lots"], dependencies=[needs(Role.VIEWER)])

_PIECE = "/lots/{lot_id}/pieces/{number}"
SVG, DXF = "image/svg+xml", "image/vnd.dxf"


class Piece(ListedPiece):
    mm_per_px: float | None
    outline: list[tuple[int, int]] = Field(description="A hide's corners (x, y), in its picture's pixels.")
    flaws: list[HideFlaw] = Field(description="The dismissed ones too.")

    @classmethod
    def in_full(cls, session: Session, row: PieceRow) -> "Piece":
        reviewed = reviewing.reviewed_piece(session, row)
        hide = reviewed.hide
        return cls(
            **dict(ListedPiece.of(row)),
            mm_per_px=hide.mm_per_px if hide else None,
            outline=list(hide.outline) if hide else [],
            flaws=[HideFlaw.of(each, hide) for each in reviewed.flaws] if hide else [],
        )


class NewPieceReview(Body):
    action: PieceAction = Field(description="To dismiss a label is to say that the piece is good.")
    flaws: list[int] = Field([], max_length=MOST_FLAWS, description="A hide's, by number. None for a label.")
    flaw_class: str | None = Field(None, description="For `rename`: the engine's class, or a defect code.")


class PieceReviewed(BaseModel):
    review_id: int
    piece: Piece
    lot: LotJson

    @classmethod
    def of(cls, session: Session, review: ReviewRow, lot: Lot, row: PieceRow) -> "PieceReviewed":
        return cls(review_id=review.id, piece=Piece.in_full(session, row), lot=LotJson.of(lot))


@router.get(_PIECE)
def piece_page(
    request: Request,
    user: Viewer,
    session: Reading,
    lot: TheLot,
    row: ThePiece,
    choice: Chosen,
    flaw: Annotated[int | None, Query(ge=1)] = None,
) -> Response:
    reviewed, classes = reviewing.reviewed_piece(session, row), reviewing.classes_of(session, lot)
    flaws, address = reviewed.flaws, partial(address_of, lot, choice)
    # A label, if there is one, comes after the last flaw.
    last = len(flaws) + (reviewed.label is not None)
    still_open = (each.number for each in flaws if each.status == "unreviewed")
    at = min(flaw or next(still_open, last if row.awaits_review else 1), last)
    before = listing.number_before(session, lot, choice, row.number)
    after = listing.number_after(session, lot, choice, row.number)
    history = select(ReviewRow).filter_by(roll_id=row.roll_id, piece_number=row.number, undoes_id=None)
    return page(
        request,
        "piece.html",
        lot=lot,
        row=row,
        reviewed=reviewed,
        current=flaws[at - 1] if 0 < at <= len(flaws) else None,
        classes=classes,
        other_classes=list(dict.fromkeys([*classes.flaws, *(code.name for code in all_codes(session))])),
        address=address,
        previous=address(row.number, at - 1) if at > 1 else before and address(before),
        following=address(row.number, at + 1) if at < last else after and address(after),
        history=session.scalars(history.order_by(ReviewRow.id.desc())).all(),
        in_force=piece_reviews_in_force(session, row.roll_id, row.number),
        own_last=latest_own_review(session, user, lot.row),
        margin_mm=length_um(lot.recipe.profile.flaw_margin) / UM_PER_MM,
        counts=counts,
        colour_of=drawing.colour_of,
    )


@router.post(_PIECE)
def review_form(
    user: Operator,
    office: TheOffice,
    lot_id: RowId,
    number: RowId,
    choice: Chosen,
    review: Annotated[NewPieceReview, Form()],
) -> Response:
    """Goes on to the hide's next unreviewed flaw, or else to the next of the chosen pieces."""
    done = review_piece(user, office, lot_id, number, review)
    still_open = [each.number for each in done.piece.flaws if each.status == "unreviewed"]
    with office.database.reading() as session:
        lot = lot_or_404(session, lot_id)
        if done.piece.awaits_review:
            later = (each for each in still_open if each > max(review.flaws, default=0))
            return see(address_of(lot, choice, number, next(later, None)))
        return see(address_of(lot, choice, listing.number_after(session, lot, choice, number)))


@router.post("/lots/{lot_id}/undo")
def undo_form(
    user: Operator, office: TheOffice, lot_id: RowId, choice: Chosen, which: Annotated[Undoing, Form()]
) -> Response:
    with office.database.writing() as session:
        lot = lot_or_404(session, lot_id)
        undone, row = reviewing.undo(session, user, lot, which.review_id)
        flaws = undone.piece_review.flaws if undone.piece_review else ()
        return see(address_of(lot, choice, row.number, min(flaws, default=None)))


@router.get(f"/api{_PIECE}")
def get_piece(session: Reading, row: ThePiece) -> Piece:
    """One piece after reviews, with a hide's outline and flaws."""
    return Piece.in_full(session, row)


@router.post(f"/api{_PIECE}/reviews", status_code=201)
def review_piece(
    user: Operator, office: TheOffice, lot_id: RowId, number: RowId, review: NewPieceReview
) -> PieceReviewed:
    """One decision on some of a hide's flaws, or on a piece's label. Its verdict and grade follow."""
    with office.database.writing() as session:
        row = piece_or_404(session, lot := lot_or_404(session, lot_id), number)
        added = reviewing.review_piece(
            session, user, lot, row, review.action, review.flaws, review.flaw_class
        )
        return PieceReviewed.of(session, added, lot, row)


@router.post("/api/lots/{lot_id}/undo")
def undo_piece_review(user: Operator, office: TheOffice, lot_id: RowId, which: Undoing) -> PieceReviewed:
    """Takes a review back. Both it and its undoing stay on record."""
    with office.database.writing() as session:
        undone, row = reviewing.undo(session, user, lot := lot_or_404(session, lot_id), which.review_id)
        return PieceReviewed.of(session, undone, lot, row)


@download(router, f"{_PIECE}/hide.svg", SVG)
def hide_as_svg(session: Reading, lot: TheLot, row: ThePiece) -> Response:
    """For the cutter, in millimetres: the outline, the cuttable area, and the flaws that stand."""
    headers = saved_as("lot", lot.details.number, f" hide {row.number}.svg")
    return Response(drawing.to_svg(_to_cut(session, row), lot.recipe.profile), 200, headers, SVG)


@download(router, f"{_PIECE}/hide.dxf", DXF)
def hide_as_dxf(session: Reading, lot: TheLot, row: ThePiece) -> Response:
    """The same as DXF, with a layer for each class."""
    headers = saved_as("lot", lot.details.number, f" hide {row.number}.dxf")
    return Response(drawing.to_dxf(_to_cut(session, row), lot.recipe.profile), 200, headers, DXF)


def _to_cut(session: Session, row: PieceRow) -> Hide:
    if row.verdict == "uninspected":
        raise InputError(f"Piece {row.number} was not judged, so a drawing could leave flaws out.")
    if (hide := reviewing.reviewed_piece(session, row).hide) is None:
        raise InputError(f"Piece {row.number} is not a hide.")
    return hide
