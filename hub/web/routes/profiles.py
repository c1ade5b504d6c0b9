"""Buyers' profiles: editing them, grading a roll by one, and comparing two."""

from typing import Annotated, Any

import msgspec
from fastapi import APIRouter, Depends, Form, Query, Request, Response
from pydantic import Field, WithJsonSchema
from sqlalchemy import select
from sqlalchemy.orm import Session

from hub.review import profiles
from hub.review.codes import all_codes, with_the_mills_holes
from hub.review.inspections import choose_profile
from hub.review.view import RollView, view_of
from hub.roles import Role
from hub.store.paging import Page, page_of
from hub.store.tables.base import FAR
from hub.store.tables.grading import ProfileRow
from hub.web import shapes
from hub.web.access import QualityManager, needs
from hub.web.pages import Paged, Paging, Reading, Roll, RowId, TheOffice, Units, found, page, roll_or_404, see
from hub.web.roll_frame import page_of_flaws, roll_page
from protocol.roll import profile as rules
from protocol.roll.units import IMPERIAL

router = APIRouter(dependencies=[needs(Role.VIEWER)])

# In a form or an address, this id stands for the rules of the roll's recipe.
RECIPES_OWN = 0

Rules = Annotated[dict[str, Any], WithJsonSchema(msgspec.json.schema(rules.Profile)["$defs"]["Profile"])]
Side = Annotated[int | None, Query(ge=0, lt=FAR)]


class NewProfile(shapes.Body):
    name: str
    rules: Rules = Field({}, description="As in a profile's file. What is left out takes its default.")


class Profile(NewProfile):
    id: int

    @classmethod
    def of(cls, row: ProfileRow) -> "Profile":
        return cls(id=row.id, name=row.name, rules=msgspec.to_builtins(row.rules))


class ProfileChoice(shapes.Body):
    profile_id: shapes.Id | None = Field(description="Null for the recipe's own rules.")


async def _typed_profile(request: Request) -> NewProfile:
    """The form names each rule as a profile's file does, but gives a limit's unit in a field beside it."""
    form = await request.form()
    typed: dict[str, Any] = {name: value.strip() for name, value in form.items() if isinstance(value, str)}
    name = typed.pop("name", "")
    for limit in ("roll_limit", "shipment_limit"):
        typed[f"{limit}_per_100_{typed.pop(f'{limit}_per', 'yd2')}"] = typed.pop(limit, "")
    typed |= {classes: form.getlist(classes) for classes in ("ignored_classes", "hole_classes")}
    return NewProfile(name=name, rules={rule: value for rule, value in typed.items() if value})


def _by_name(session: Reading, paging: Paging) -> Page[ProfileRow]:
    return page_of(session, select(ProfileRow), [ProfileRow.name], paging.after, paging.limit)


Typed = Annotated[NewProfile, Depends(_typed_profile)]
ByName = Annotated[Page[ProfileRow], Depends(_by_name)]


@router.get("/settings/profiles")
def profiles_page(request: Request, rows: ByName) -> Response:
    return page(request, "profiles.html", profiles=rows)


@router.get("/settings/profiles/new")
def new_profile_page(request: Request, session: Reading, units: Units) -> Response:
    blank = rules.Profile(units="imperial" if units is IMPERIAL else "metric", hole_classes=())
    return page(request, "profile.html", row=None, rules=blank, codes=all_codes(session))


@router.get("/settings/profiles/{profile_id}")
def profile_page(request: Request, session: Reading, profile_id: RowId) -> Response:
    row = found(session, ProfileRow, profile_id, "profile")
    return page(request, "profile.html", row=row, rules=row.rules, codes=all_codes(session))


@router.post("/settings/profiles/new")
def new_profile_form(user: QualityManager, office: TheOffice, typed: Typed) -> Response:
    add_profile(user, office, typed)
    return see("/settings/profiles")


@router.post("/settings/profiles/{profile_id}")
def profile_form(user: QualityManager, office: TheOffice, profile_id: RowId, typed: Typed) -> Response:
    replace_profile(user, office, profile_id, typed)
    return see("/settings/profiles")


@router.post("/settings/profiles/{profile_id}/remove")
def remove_profile_form(user: QualityManager, office: TheOffice, profile_id: RowId) -> Response:
    remove_profile(user, office, profile_id)
    return see("/settings/profiles")


@router.get("/rolls/{roll_id}/compare")
def compare_page(
    request: Request, session: Reading, roll: Roll, paging: Paging, left: Side = None, right: Side = None
) -> Response:
    def values_of(view: RollView) -> dict[str, Any]:
        buyers = profiles.all_profiles(session)
        own = roll.profile_id or RECIPES_OWN
        other = next((row.id for row in buyers if row.id != own), RECIPES_OWN)
        ids = [own if left is None else left, other if right is None else right]
        one, two = (view if each == own else _under(session, view, each) for each in ids)
        differing = [
            flaw for flaw in view.defects if one.awards[flaw.id].points != two.awards[flaw.id].points
        ]
        return {
            "profiles": buyers,
            "sides": list(zip(("left", "right"), ids, (one, two), strict=True)),
            "differing": page_of_flaws(differing, paging.after, paging.limit),
            "differing_count": len(differing),
        }

    return roll_page(request, session, roll, "roll_compare.html", values_of)


@router.post("/rolls/{roll_id}/profile")
def choice_form(
    user: QualityManager, office: TheOffice, roll_id: RowId, choice: Annotated[ProfileChoice, Form()]
) -> Response:
    grade_by_profile(user, office, roll_id, choice)
    return see(f"/rolls/{roll_id}")


@router.get("/api/profiles", tags=["Profiles"])
def list_profiles(rows: ByName) -> Paged[Profile]:
    """Buyers' profiles, by name."""
    return Paged(items=[Profile.of(row) for row in rows.items], next=rows.next)


@router.post("/api/profiles", tags=["Profiles"], status_code=201)
def add_profile(user: QualityManager, office: TheOffice, profile: NewProfile) -> Profile:
    """Adds a buyer's profile."""
    with office.database.writing() as session:
        return Profile.of(profiles.save_profile(session, user, profile.name, profile.rules))


@router.get("/api/profiles/{profile_id}", tags=["Profiles"])
def get_profile(session: Reading, profile_id: RowId) -> Profile:
    """One profile."""
    return Profile.of(found(session, ProfileRow, profile_id, "profile"))


@router.put("/api/profiles/{profile_id}", tags=["Profiles"])
def replace_profile(
    user: QualityManager, office: TheOffice, profile_id: RowId, profile: NewProfile
) -> Profile:
    """Its rolls are graded again, but for those that are signed. Shipments keep the rules that they took."""
    with office.database.writing() as session:
        row = found(session, ProfileRow, profile_id, "profile")
        return Profile.of(profiles.save_profile(session, user, profile.name, profile.rules, row))


@router.delete("/api/profiles/{profile_id}", tags=["Profiles"], status_code=204)
def remove_profile(user: QualityManager, office: TheOffice, profile_id: RowId) -> None:
    """Refused while it grades any roll."""
    with office.database.writing() as session:
        profiles.remove_profile(session, user, found(session, ProfileRow, profile_id, "profile"))


@router.put("/api/rolls/{roll_id}/profile", tags=["Profiles"])
def grade_by_profile(
    user: QualityManager, office: TheOffice, roll_id: RowId, choice: ProfileChoice
) -> shapes.Roll:
    """Chooses the profile that grades an inspection."""
    with office.database.writing() as session:
        roll = roll_or_404(session, roll_id)
        row = found(session, ProfileRow, choice.profile_id, "profile") if choice.profile_id else None
        return shapes.Roll.of(session, roll, choose_profile(session, user, roll, row))


@router.get("/api/rolls/{roll_id}/grades/{profile_id}", tags=["Profiles"])
def try_profile(session: Reading, roll: Roll, profile_id: RowId) -> shapes.Grade:
    """What the grade would be by this profile, or with 0 by the recipe's rules. It changes nothing."""
    return shapes.Grade.of(_under(session, view_of(session, roll, may_lag=roll.is_open), profile_id).grade)


def _under(session: Session, view: RollView, profile_id: int) -> RollView:
    if profile_id == RECIPES_OWN:
        return view.under(with_the_mills_holes(session, view.started.recipe.profile))
    row = found(session, ProfileRow, profile_id, "profile")
    return view.under(with_the_mills_holes(session, row.rules), row.name)
