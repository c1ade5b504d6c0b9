"""The mill's defect codes."""

from typing import Annotated

from fastapi import APIRouter, Form, Request, Response
from pydantic import BeforeValidator, Field
from sqlalchemy import select

from hub.review import codes
from hub.roles import Role
from hub.store.paging import page_of
from hub.store.tables.grading import DefectCodeRow
from hub.web.access import QualityManager, needs
from hub.web.pages import Paged, Paging, Reading, RowId, TheOffice, found, page, see
from hub.web.shapes import Body

router = APIRouter(dependencies=[needs(Role.VIEWER)])

# A form sends an empty field for no key.
Key = Annotated[
    Annotated[int, Field(ge=1, le=9)] | None, BeforeValidator(lambda key: None if key == "" else key)
]


class NewDefectCode(Body):
    name: str = Field(description="The class. Letter case does not matter, and `_` and `-` read as spaces.")
    code: str
    is_hole: bool = False
    key: Key = Field(None, description="The digit that gives a flaw this class in review.")


class DefectCode(NewDefectCode):
    id: int


@router.get("/settings/codes")
def codes_page(request: Request, session: Reading) -> Response:
    return page(request, "codes.html", codes=codes.all_codes(session))


@router.post("/settings/codes")
def code_form(user: QualityManager, office: TheOffice, code: Annotated[NewDefectCode, Form()]) -> Response:
    save_defect_code(user, office, code)
    return see("/settings/codes")


@router.post("/settings/codes/{code_id}/remove")
def remove_form(user: QualityManager, office: TheOffice, code_id: RowId) -> Response:
    remove_defect_code(user, office, code_id)
    return see("/settings/codes")


@router.post("/settings/codes/starters/{craft}")
def starters_form(user: QualityManager, office: TheOffice, craft: codes.Craft) -> Response:
    add_starter_codes(user, office, craft)
    return see("/settings/codes")


@router.get("/api/defect-codes", tags=["Defect codes"])
def list_defect_codes(session: Reading, paging: Paging) -> Paged[DefectCode]:
    """The classes that a flaw can be given, by name."""
    rows = page_of(session, select(DefectCodeRow), [DefectCodeRow.name], paging.after, paging.limit)
    items = [DefectCode.model_validate(row, from_attributes=True) for row in rows.items]
    return Paged(items=items, next=rows.next)


@router.post("/api/defect-codes", tags=["Defect codes"])
def save_defect_code(user: QualityManager, office: TheOffice, code: NewDefectCode) -> DefectCode:
    """Adds a class, or changes the one with this name. A change to `is_hole` regrades unsigned rolls."""
    with office.database.writing() as session:
        row = codes.save_code(session, user, code.name, code.code, is_hole=code.is_hole, key=code.key)
        return DefectCode.model_validate(row, from_attributes=True)


@router.delete("/api/defect-codes/{code_id}", tags=["Defect codes"], status_code=204)
def remove_defect_code(user: QualityManager, office: TheOffice, code_id: RowId) -> None:
    """Flaws keep the name. Refused for a class that counts as a hole."""
    with office.database.writing() as session:
        codes.remove_code(session, user, found(session, DefectCodeRow, code_id, "defect code"))


@router.post("/api/defect-codes/starters/{craft}", tags=["Defect codes"], status_code=204)
def add_starter_codes(user: QualityManager, office: TheOffice, craft: codes.Craft) -> None:
    """Adds the usual codes of weaving or of knitting, where the mill has not used their name or code."""
    with office.database.writing() as session:
        codes.add_starter_codes(session, user, craft)
