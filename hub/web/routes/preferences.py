"""Each user's choice of metres or yards."""

import re
from typing import Annotated, Literal

from fastapi import APIRouter, Form, Response

from hub.store.tables.grading import PreferenceRow
from hub.web.access import Viewer
from hub.web.pages import TheOffice, see

router = APIRouter()


@router.post("/units")
def choose_units(
    user: Viewer,
    office: TheOffice,
    units: Annotated[Literal["metric", "imperial"], Form()],
    then: Annotated[str, Form()] = "/",
) -> Response:
    with office.database.writing() as session:
        session.merge(PreferenceRow(user_id=user.id, units=units))
    return see(then if re.fullmatch(r"(/[\w.-]+)+(\?\S*)?", then) else "/")
