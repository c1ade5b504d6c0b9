"""Signing a roll off, reopening it, and its history."""

from datetime import datetime
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Form, Request, Response
from pydantic import BaseModel, Field
from sqlalchemy import select

from hub.review import signing
from hub.review.view import RollView
from hub.roles import Role
from hub.store.figures import refresh_figures
from hub.store.paging import page_of
from hub.store.reviews import reviews_in_force
from hub.store.rolls import inspections_of
from hub.store.tables.reviews import ReviewRow, SigningRow
from hub.web import shapes
from hub.web.access import QualityManager, needs
from hub.web.pages import Paged, Paging, Reading, Roll, TheOffice, roll_or_404, see
from hub.web.roll_frame import roll_page
from protocol.roll.review import Action

router = APIRouter(dependencies=[needs(Role.VIEWER)])

MOST_SHOWN = 50


class SignOff(shapes.Body):
    note: str = ""
    version: str | None = Field(None, description="The roll's, as you saw it. Refused if it has changed.")


class Reopening(shapes.Body):
    reason: str


class Signing(BaseModel):
    id: int
    action: Literal["sign_off", "reopen"]
    at: datetime
    who: str
    note: str
    verdict: str | None
    points: int | None


class Review(BaseModel):
    id: int
    at: datetime
    who: str
    action: Action | Literal["undo"]
    undoes: int | None = None
    sightings: list[str] = Field(default=[], description="A flaw's id is that of its first sighting.")
    flaw_class: str | None = None
    box: shapes.Box | None = None

    @classmethod
    def of(cls, row: ReviewRow) -> "Review":
        said = cls(id=row.id, at=shapes.moment(row.at), who=row.who, action="undo", undoes=row.undoes_id)
        if review := row.review:
            added = review.adopted[0] if review.action == "add" else None
            place = added.place if added else review.place
            said.action, said.sightings = review.action, list(review.sighting_ids)
            said.flaw_class = added.flaw_class if added else review.flaw_class
            said.box = shapes.Box.of(place) if place else None
        return said


@router.get("/rolls/{roll_id}/history")
def history_page(request: Request, session: Reading, roll: Roll, paging: Paging) -> Response:
    def values_of(view: RollView) -> dict[str, Any]:
        inspections = inspections_of(session, roll.key) if roll.number else [roll]
        signings = select(SigningRow).filter_by(roll_id=roll.id).order_by(SigningRow.id.desc())
        reviews = select(ReviewRow).filter_by(roll_id=roll.id)
        return {
            "inspections": inspections[::-1][:MOST_SHOWN],
            "signings": session.scalars(signings.limit(MOST_SHOWN)).all(),
            "reviews": page_of(session, reviews, [ReviewRow.id], paging.after, paging.limit, descending=True),
            "in_force": reviews_in_force(session, roll.id).keys(),
            "flaws": {flaw.id: flaw for flaw in view.flaws},
        }

    return roll_page(request, session, roll, "roll_history.html", values_of)


@router.post("/rolls/{roll_id}/sign-off")
def sign_off_form(
    user: QualityManager, office: TheOffice, roll: Roll, form: Annotated[SignOff, Form()]
) -> Response:
    sign_off(user, office, roll, form)
    return see(f"/rolls/{roll.id}")


@router.post("/rolls/{roll_id}/reopen")
def reopen_form(
    user: QualityManager, office: TheOffice, roll: Roll, form: Annotated[Reopening, Form()]
) -> Response:
    reopen(user, office, roll, form)
    return see(f"/rolls/{roll.id}")


@router.post("/api/rolls/{roll_id}/sign-off", tags=["Review"])
def sign_off(user: QualityManager, office: TheOffice, seen: Roll, wanted: SignOff) -> shapes.Roll:
    """Freezes the grade: no later result, review or change of rules alters it."""
    if seen.stale_since is not None:
        refresh_figures(office.database, seen.id)
    with office.database.writing() as session:
        roll = roll_or_404(session, seen.id)
        return shapes.Roll.of(
            session, roll, signing.sign_off(session, user, roll, wanted.note, wanted.version)
        )


@router.post("/api/rolls/{roll_id}/reopen", tags=["Review"])
def reopen(user: QualityManager, office: TheOffice, seen: Roll, wanted: Reopening) -> shapes.Roll:
    """Makes the grade provisional again, with any results and rules that have come since."""
    with office.database.writing() as session:
        roll = roll_or_404(session, seen.id)
        return shapes.Roll.of(session, roll, signing.reopen(session, user, roll, wanted.reason))


@router.get("/api/rolls/{roll_id}/signings", tags=["Review"])
def list_signings(session: Reading, roll: Roll, paging: Paging) -> Paged[Signing]:
    """Every sign-off and reopening, oldest first."""
    signings = select(SigningRow).filter_by(roll_id=roll.id)
    rows = page_of(session, signings, [SigningRow.id], paging.after, paging.limit)
    items = [
        Signing(
            id=row.id,
            action="sign_off" if row.verdict else "reopen",
            at=shapes.moment(row.at),
            who=row.who,
            note=row.note,
            verdict=row.verdict,
            points=row.points,
        )
        for row in rows.items
    ]
    return Paged(items=items, next=rows.next)


@router.get("/api/rolls/{roll_id}/reviews", tags=["Review"])
def list_reviews(session: Reading, roll: Roll, paging: Paging) -> Paged[Review]:
    """Every review and undoing, oldest first."""
    reviews = select(ReviewRow).filter_by(roll_id=roll.id)
    rows = page_of(session, reviews, [ReviewRow.id], paging.after, paging.limit)
    return Paged(items=[Review.of(row) for row in rows.items], next=rows.next)
