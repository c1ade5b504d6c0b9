"""Shipments and their rolls."""

import re
from datetime import datetime
from typing import Annotated

from fastapi import APIRouter, Depends, Form, Query, Request, Response
from pydantic import BaseModel, Field
from sqlalchemy import select
from sqlalchemy.orm import Session

from hub.review import shipments
from hub.review.profiles import all_profiles
from hub.roles import Role, User
from hub.store.paging import Page, page_of, page_of_list
from hub.store.tables.grading import ProfileRow, ShipmentRow
from hub.web import shapes
from hub.web.access import QualityManager, needs
from hub.web.pages import Paged, Paging, Reading, RowId, TheOffice, found, page, see
from protocol.geometry import UM_PER_M
from protocol.roll.grading import Verdict
from protocol.roll.units import IMPERIAL, METRIC

router = APIRouter(dependencies=[needs(Role.VIEWER)])

# Each is graded from its rolls as it is listed.
MOST_PER_PAGE = 10


class NewShipment(shapes.Body):
    name: str
    buyer: str = ""
    profile_id: shapes.Id | None = Field(
        None, description="The rules to copy, or 0 for the default ones. Left out, they stay."
    )


class RollNumbers(shapes.Body):
    numbers: list[str] = Field(
        max_length=shipments.MOST_ROLLS, description="Where articles share a number, write `R-1 (Twill)`."
    )


class Shipment(BaseModel):
    id: int
    name: str
    buyer: str
    profile: str | None
    created_at: datetime
    verdict: Verdict
    provisional: bool = Field(description="True until every roll is signed off.")
    rolls: int
    inspected_m: float
    uninspected_m: float
    points: int
    per_100_yd2: float | None = Field(description="The average, by area.")
    per_100_m2: float | None

    @classmethod
    def of(cls, shipment: shipments.Shipment) -> "Shipment":
        row = shipment.row
        return cls(
            id=row.id,
            name=row.name,
            buyer=row.buyer,
            profile=row.profile_name,
            created_at=shapes.moment(row.created_at),
            verdict=shipment.verdict,
            provisional=shipment.is_provisional,
            rolls=len(shipment.rolls),
            inspected_m=shipment.inspected_um / UM_PER_M,
            uninspected_m=shipment.uninspected_um / UM_PER_M,
            points=shipment.points,
            per_100_yd2=shipment.per_100(IMPERIAL),
            per_100_m2=shipment.per_100(METRIC),
        )


class ShippedRoll(BaseModel):
    number: str
    article: str
    roll_id: int | None = Field(description="The inspection that grades it.")
    provisional: bool
    grade: shapes.Grade = Field(description="By the shipment's rules.")
    uninspected_m: float


def _row(session: Session, shipment_id: int) -> ShipmentRow:
    return found(session, ShipmentRow, shipment_id, "shipment")


def _shipment(session: Reading, shipment_id: RowId) -> shipments.Shipment:
    return shipments.shipment_of(session, _row(session, shipment_id))


def _newest(session: Reading, paging: Paging) -> Page[shipments.Shipment]:
    limit = min(paging.limit, MOST_PER_PAGE)
    rows = page_of(session, select(ShipmentRow), [ShipmentRow.id], paging.after, limit, descending=True)
    return Page([shipments.shipment_of(session, row) for row in rows.items], rows.next)


TheShipment = Annotated[shipments.Shipment, Depends(_shipment)]
Newest = Annotated[Page[shipments.Shipment], Depends(_newest)]
ShipmentForm = Annotated[NewShipment, Form()]


@router.get("/shipments")
def shipments_page(request: Request, session: Reading, newest: Newest) -> Response:
    return page(request, "shipments.html", shipments=newest, profiles=all_profiles(session))


@router.get("/shipments/{shipment_id}")
def shipment_page(request: Request, session: Reading, shipment: TheShipment) -> Response:
    return page(request, "shipment.html", shipment=shipment, profiles=all_profiles(session))


@router.post("/shipments")
def new_shipment_form(user: QualityManager, office: TheOffice, form: ShipmentForm) -> Response:
    return see(f"/shipments/{add_shipment(user, office, form).id}")


@router.post("/shipments/{shipment_id}")
def shipment_form(
    user: QualityManager, office: TheOffice, shipment_id: RowId, form: ShipmentForm
) -> Response:
    replace_shipment(user, office, shipment_id, form)
    return see(f"/shipments/{shipment_id}")


@router.post("/shipments/{shipment_id}/remove")
def remove_shipment_form(user: QualityManager, office: TheOffice, shipment_id: RowId) -> Response:
    remove_shipment(user, office, shipment_id)
    return see("/shipments")


@router.post("/shipments/{shipment_id}/rolls")
def add_rolls_form(
    user: QualityManager, office: TheOffice, shipment_id: RowId, numbers: Annotated[str, Form()] = ""
) -> Response:
    with office.database.writing() as session:
        shipments.add_rolls(session, user, _row(session, shipment_id), re.split(r"[\r\n\t]", numbers))
    return see(f"/shipments/{shipment_id}")


@router.post("/shipments/{shipment_id}/rolls/remove")
def remove_roll_form(
    user: QualityManager, office: TheOffice, shipment_id: RowId, number: Annotated[str, Form()]
) -> Response:
    remove_shipped_roll(user, office, shipment_id, number)
    return see(f"/shipments/{shipment_id}")


@router.get("/api/shipments", tags=["Shipments"])
def list_shipments(newest: Newest) -> Paged[Shipment]:
    """Newest first, and at most 10 to a page."""
    return Paged(items=[Shipment.of(each) for each in newest.items], next=newest.next)


@router.post("/api/shipments", tags=["Shipments"], status_code=201)
def add_shipment(user: QualityManager, office: TheOffice, shipment: NewShipment) -> Shipment:
    """Makes an empty shipment."""
    with office.database.writing() as session:
        return _save(session, user, shipment, None)


@router.get("/api/shipments/{shipment_id}", tags=["Shipments"])
def get_shipment(shipment: TheShipment) -> Shipment:
    """It passes when every roll does and the average is within the profile's limit for a shipment."""
    return Shipment.of(shipment)


@router.put("/api/shipments/{shipment_id}", tags=["Shipments"])
def replace_shipment(
    user: QualityManager, office: TheOffice, shipment_id: RowId, shipment: NewShipment
) -> Shipment:
    """It keeps its rolls. Given a profile, it is graded again by that as it now stands."""
    with office.database.writing() as session:
        return _save(session, user, shipment, _row(session, shipment_id))


@router.delete("/api/shipments/{shipment_id}", tags=["Shipments"], status_code=204)
def remove_shipment(user: QualityManager, office: TheOffice, shipment_id: RowId) -> None:
    """Its rolls stay, free for another shipment."""
    with office.database.writing() as session:
        shipments.remove_shipment(session, user, _row(session, shipment_id))


@router.get("/api/shipments/{shipment_id}/rolls", tags=["Shipments"])
def list_shipped_rolls(shipment: TheShipment, paging: Paging) -> Paged[ShippedRoll]:
    """By number."""
    shown = page_of_list(shipment.rolls, lambda roll: (roll.number, roll.article), paging.after, paging.limit)
    items = [
        ShippedRoll(
            number=r.number,
            article=r.article,
            roll_id=r.roll_id,
            provisional=not r.is_signed,
            grade=shapes.Grade.of(r.grade),
            uninspected_m=r.uninspected_um / UM_PER_M,
        )
        for r in shown.items
    ]
    return Paged(items=items, next=shown.next)


@router.post("/api/shipments/{shipment_id}/rolls", tags=["Shipments"], status_code=204)
def add_shipped_rolls(
    user: QualityManager, office: TheOffice, shipment_id: RowId, rolls: RollNumbers
) -> None:
    """Adds all or none. The shipment is incomplete for the moments until they are graded by its rules."""
    with office.database.writing() as session:
        shipments.add_rolls(session, user, _row(session, shipment_id), rolls.numbers)


@router.delete("/api/shipments/{shipment_id}/rolls", tags=["Shipments"], status_code=204)
def remove_shipped_roll(
    user: QualityManager, office: TheOffice, shipment_id: RowId, number: Annotated[str, Query()]
) -> None:
    """Takes one roll out."""
    with office.database.writing() as session:
        shipments.remove_roll(session, user, _row(session, shipment_id), number)


def _save(session: Session, user: User, wanted: NewShipment, row: ShipmentRow | None) -> Shipment:
    row = shipments.save_shipment(session, user, wanted.name, wanted.buyer, row)
    if wanted.profile_id is not None:
        profile = found(session, ProfileRow, wanted.profile_id, "profile") if wanted.profile_id else None
        shipments.take_rules(session, user, row, profile)
    return Shipment.of(shipments.shipment_of(session, row))
