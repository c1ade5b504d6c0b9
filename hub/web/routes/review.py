"""Reviewing a roll's flaws, adding one by hand, and undoing."""

from typing import Annotated, Any, Literal

from fastapi import APIRouter, Form, Request, Response
from pydantic import BaseModel, Field

from hub.review import reviewing
from hub.review.codes import all_codes
from hub.review.view import RollView
from hub.roles import Role
from hub.store.tables.reviews import ReviewRow
from hub.web import shapes
from hub.web.access import Operator, needs
from hub.web.pages import Reading, Roll, RowId, TheOffice, Units, roll_or_404, see
from hub.web.roll_frame import drawn, roll_page
from protocol.geometry import WebBox

router = APIRouter(dependencies=[needs(Role.VIEWER)])

MOST_FLAWS_AT_ONCE = 10_000
# A bulk review answers with no more flaws than this.
MOST_FLAWS_ANSWERED = 100


class NewReview(shapes.Body):
    action: Literal["confirm", "rename", "resize", "dismiss", "mend", "cut_out"]
    flaws: list[str] = Field(min_length=1, max_length=MOST_FLAWS_AT_ONCE, description="Their ids.")
    flaw_class: str | None = Field(None, description="For `rename`: a defect code, or its name.")
    box: shapes.Box | None = Field(None, description="For `resize`, of one flaw.")


class NewFlaw(shapes.Body):
    flaw_class: str = Field(description="A defect code, or its name.")
    box: shapes.Box


class Reviewed(BaseModel):
    review_id: int
    flaws: list[shapes.Flaw] = Field(
        description=f"Up to {MOST_FLAWS_ANSWERED} of its flaws, as they now are."
    )
    grade: shapes.Grade

    @classmethod
    def of(cls, row: ReviewRow, view: RollView) -> "Reviewed":
        named = set(row.review.sighting_ids if row.review else ())
        flaws = [flaw for flaw in view.flaws if not named.isdisjoint(flaw.sighting_ids)]
        shown = [shapes.Flaw.of(flaw, view) for flaw in flaws[:MOST_FLAWS_ANSWERED]]
        return cls(review_id=row.id, flaws=shown, grade=shapes.Grade.of(view.grade))


class FlawForm(BaseModel):
    """In the user's units."""

    flaw_class: str
    along: shapes.Measure
    across: shapes.Measure
    length: shapes.Measure
    width: shapes.Measure


@router.get("/rolls/{roll_id}/review")
def review_page(request: Request, session: Reading, roll: Roll) -> Response:
    def values_of(view: RollView) -> dict[str, Any]:
        decisive = [flaw.id for flaw in view.decisive]
        return {"drawn": drawn(request, view) | {"decisive": decisive}, "codes": all_codes(session)}

    return roll_page(request, session, roll, "roll_review.html", values_of)


@router.post("/rolls/{roll_id}/flaws")
def flaw_form(
    user: Operator, office: TheOffice, units: Units, roll_id: RowId, form: Annotated[FlawForm, Form()]
) -> Response:
    short = (round(amount * units.short_um) for amount in (form.across, form.length, form.width))
    place = WebBox(round(form.along * units.long_um), *short)
    with office.database.writing() as session:
        reviewing.add_flaw(session, user, roll_or_404(session, roll_id), form.flaw_class, place)
    return see(f"/rolls/{roll_id}")


@router.post("/rolls/{roll_id}/undo")
def undo_form(
    user: Operator, office: TheOffice, roll_id: RowId, which: Annotated[shapes.Undoing, Form()]
) -> Response:
    undo_review(user, office, roll_id, which)
    return see(f"/rolls/{roll_id}/history")


@router.post("/api/rolls/{roll_id}/reviews", tags=["Review"], status_code=201)
def review_flaws(user: Operator, office: TheOffice, roll_id: RowId, review: NewReview) -> Reviewed:
    """One decision on one flaw or on many. Confirming a rejected region makes it a defect."""
    place = review.box.in_um() if review.box else None
    with office.database.writing() as session:
        roll = roll_or_404(session, roll_id)
        return Reviewed.of(
            *reviewing.review_flaws(
                session, user, roll, review.action, review.flaws, review.flaw_class, place
            )
        )


@router.post("/api/rolls/{roll_id}/flaws", tags=["Review"], status_code=201)
def add_flaw(user: Operator, office: TheOffice, roll_id: RowId, flaw: NewFlaw) -> Reviewed:
    """Adds a flaw that a person saw, also to a roll that is still running."""
    with office.database.writing() as session:
        roll = roll_or_404(session, roll_id)
        return Reviewed.of(*reviewing.add_flaw(session, user, roll, flaw.flaw_class, flaw.box.in_um()))


@router.post("/api/rolls/{roll_id}/undo", tags=["Review"])
def undo_review(user: Operator, office: TheOffice, roll_id: RowId, which: shapes.Undoing) -> Reviewed:
    """Takes a review back. Both it and its undoing stay on record."""
    with office.database.writing() as session:
        return Reviewed.of(*reviewing.undo(session, user, roll_or_404(session, roll_id), which.review_id))
