"""What the routes share: the office, a view of the database, paging, and rendering."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, Any, Generic, TypeVar
from urllib.parse import urlencode

from fastapi import Depends, HTTPException, Path, Query, Request
from fastapi.responses import HTMLResponse, RedirectResponse
from pydantic import BaseModel, Field
from sqlalchemy.orm import Session

from hub.lots.lot import find_lot
from hub.office import Office
from hub.reports.templating import make_templates
from hub.store.paging import MOST_PAGE_ROWS, PAGE_ROWS
from hub.store.rolls import find_roll
from hub.store.tables.base import FAR, Table
from hub.store.tables.grading import PreferenceRow
from hub.store.tables.rolls import RollRow
from protocol.roll.units import METRIC, SCALES, Scale

Item = TypeVar("Item")
Row = TypeVar("Row", bound=Table)

templates = make_templates("hub.web")
templates.globals["zip"] = zip


def office_of(request: Request) -> Office:
    office: Office = request.app.state.office
    return office


def _reading(request: Request) -> Iterator[Session]:
    with office_of(request).database.reading() as session:
        yield session


def units_of(request: Request) -> Scale:
    """Metres or yards, as the user chose."""
    if request.state.user is None:
        return METRIC
    with office_of(request).database.reading() as session:
        chosen = session.get(PreferenceRow, request.state.user.id)
        return SCALES[chosen.units] if chosen else METRIC


TheOffice = Annotated[Office, Depends(office_of)]
Reading = Annotated[Session, Depends(_reading)]
Units = Annotated[Scale, Depends(units_of)]
RowId = Annotated[int, Path(ge=0, lt=FAR)]


def found(session: Session, table: type[Row], row_id: int, what: str) -> Row:
    if row := session.get(table, row_id):
        return row
    raise HTTPException(404, f"There is no such {what}.")


def roll_or_404(session: Reading, roll_id: RowId) -> RollRow:
    if roll := find_roll(session, roll_id):
        return roll
    if find_lot(session, roll_id):
        raise HTTPException(404, f"That is a lot of pieces, and no roll. It is at /lots/{roll_id}.")
    raise HTTPException(404, "There is no such roll.")


# To change it, call `roll_or_404` with the session that writes.
Roll = Annotated[RollRow, Depends(roll_or_404)]


@dataclass(frozen=True)
class _Paging:
    after: Annotated[str | None, Query(max_length=1000, description="The last page's `next`.")] = None
    limit: Annotated[int, Query(ge=1, le=MOST_PAGE_ROWS, description="The most items to give.")] = PAGE_ROWS


Paging = Annotated[_Paging, Depends()]


class Paged(BaseModel, Generic[Item]):
    items: list[Item]
    next: str | None = Field(description="Give it as `after` for the next page. Null on the last.")


def page(request: Request, template: str, status_code: int = 200, **values: Any) -> HTMLResponse:
    def here(**changes: object) -> str:
        """This page's address with some of its query changed. None takes a name out."""
        kept = [pair for pair in request.query_params.multi_items() if pair[0] not in changes]
        query = urlencode([*kept, *(pair for pair in changes.items() if pair[1] is not None)])
        return f"{request.url.path}?{query}" if query else request.url.path

    shared = {
        "user": request.state.user,
        # A page about a failure must not need the database.
        "units": units_of(request) if status_code < 500 else METRIC,
        "path": request.url.path,
        "query": request.query_params,
        "here": here,
    }
    return HTMLResponse(templates.get_template(template).render(shared | values), status_code)


def is_shown_already(request: Request, version: str) -> bool:
    """An open page asks again every second. While nothing has changed, 204 is all that it needs."""
    return request.headers.get("Rollsight-Shown") == version


def see(path: str) -> RedirectResponse:
    """The answer to a form, so that reloading does not send it again."""
    return RedirectResponse(path, 303)
