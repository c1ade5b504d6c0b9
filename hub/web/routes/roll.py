"""One roll: its map, its points, its details and its photos."""

from typing import Annotated, Any

from fastapi import APIRouter, Form, HTTPException, Query, Request, Response
from pydantic import BaseModel, Field

from hub.review.codes import all_codes
from hub.review.inspections import edit_details
from hub.review.shade import roll_to_roll
from hub.review.view import RollView, view_of
from hub.roles import Role
from hub.store.paging import page_of_list
from hub.web import shapes
from hub.web.access import Operator, needs
from hub.web.pages import Paged, Paging, Reading, Roll, RowId, TheOffice, roll_or_404, see
from hub.web.roll_frame import drawn, page_of_flaws, roll_page
from protocol.geometry import UM_PER_M
from protocol.roll.points import class_name
from protocol.roll.review import Status

router = APIRouter(dependencies=[needs(Role.VIEWER)])

POINTS_PAGE_ROWS = 200


class DetailsChange(shapes.Body):
    """What is left out stays as it is."""

    number: str | None = None
    article: str | None = None
    colourway: str | None = None
    order: str | None = None
    lot: str | None = None
    loom: str | None = None
    stage: str | None = Field(None, description="Such as greige, finished or after mending.")


class UninspectedStretch(BaseModel):
    from_m: float
    to_m: float
    reason: str


@router.get("/rolls/{roll_id}")
def map_page(request: Request, session: Reading, roll: Roll) -> Response:
    def values_of(view: RollView) -> dict[str, Any]:
        return {
            "drawn": drawn(request, view),
            "codes": all_codes(session),
            "previous": roll_to_roll(session, roll, view),
        }

    return roll_page(request, session, roll, "roll.html", values_of)


@router.get("/rolls/{roll_id}/points")
def points_page(request: Request, session: Reading, roll: Roll, paging: Paging) -> Response:
    def values_of(view: RollView) -> dict[str, Any]:
        totals: dict[str, list[int]] = {}
        for flaw in view.defects:
            totals.setdefault(flaw.flaw_class, []).append(view.awards[flaw.id].points)
        return {"defects": page_of_flaws(view.defects, paging.after, POINTS_PAGE_ROWS), "totals": totals}

    return roll_page(request, session, roll, "roll_points.html", values_of)


@router.post("/rolls/{roll_id}/details")
def details_form(
    user: Operator, office: TheOffice, roll_id: RowId, change: Annotated[DetailsChange, Form()]
) -> Response:
    change_details(user, office, roll_id, change)
    return see(f"/rolls/{roll_id}")


@router.get("/photos/{sha256}")
def photo(office: TheOffice, sha256: str) -> Response:
    jpeg = office.photos.read(sha256)
    if jpeg is None:
        raise HTTPException(404, "That photo has not reached the hub, or was removed for its age.")
    return Response(jpeg, media_type="image/jpeg", headers={"Cache-Control": "private, max-age=3600"})


@router.get("/api/rolls/{roll_id}", tags=["Rolls"])
def get_roll(session: Reading, roll: Roll) -> shapes.Roll:
    """One inspection, with its grade after reviews and the machine's first."""
    return shapes.Roll.of(session, roll, view_of(session, roll, may_lag=roll.is_open))


@router.patch("/api/rolls/{roll_id}", tags=["Rolls"])
def change_details(user: Operator, office: TheOffice, roll_id: RowId, change: DetailsChange) -> shapes.Roll:
    """Corrects the details of an inspection that is not signed."""
    with office.database.writing() as session:
        roll = roll_or_404(session, roll_id)
        return shapes.Roll.of(
            session, roll, edit_details(session, user, roll, change.model_dump(exclude_none=True))
        )


@router.get("/api/rolls/{roll_id}/flaws", tags=["Rolls"])
def list_flaws(
    session: Reading,
    roll: Roll,
    paging: Paging,
    everything: Annotated[
        bool, Query(description="Also the dismissed, mended, cut out and rejected.")
    ] = False,
    status: Status | None = None,
    flaw_class: str | None = None,
) -> Paged[shapes.Flaw]:
    """Its defects in order along the roll, each with its points. These add up to the roll's."""
    view = view_of(session, roll, may_lag=roll.is_open)
    wanted = [
        flaw
        for flaw in (view.flaws if everything or status not in (None, "unreviewed") else view.defects)
        if status in (None, flaw.status) and (flaw_class is None or class_name(flaw_class) == flaw.flaw_class)
    ]
    flaws = page_of_flaws(wanted, paging.after, paging.limit)
    return Paged(items=[shapes.Flaw.of(flaw, view) for flaw in flaws.items], next=flaws.next)


@router.get("/api/rolls/{roll_id}/uninspected", tags=["Rolls"])
def list_uninspected(session: Reading, roll: Roll, paging: Paging) -> Paged[UninspectedStretch]:
    """The stretches in which flaws may have gone unseen."""
    stretches = view_of(session, roll, may_lag=roll.is_open).summary.uninspected
    shown = page_of_list(stretches, lambda s: (s.from_um, s.to_um, s.description), paging.after, paging.limit)
    items = [
        UninspectedStretch(from_m=s.from_um / UM_PER_M, to_m=s.to_um / UM_PER_M, reason=s.description)
        for s in shown.items
    ]
    return Paged(items=items, next=shown.next)
