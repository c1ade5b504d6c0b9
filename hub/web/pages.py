"""What the routes share: the office, a view of the database, and rendering."""

from collections.abc import Iterator
from datetime import datetime
from typing import Annotated, Any

from fastapi import Depends, Request
from fastapi.responses import HTMLResponse
from sqlalchemy.orm import Session

from hub.office import Office
from hub.reports.templating import make_templates

templates = make_templates("hub.web")
templates.filters["local_time"] = lambda unix_s: f"{datetime.fromtimestamp(unix_s):%d %b %Y, %H:%M}"


def office_of(request: Request) -> Office:
    office: Office = request.app.state.office
    return office


def _reading(request: Request) -> Iterator[Session]:
    with office_of(request).database.reading() as session:
        yield session


TheOffice = Annotated[Office, Depends(office_of)]
Reading = Annotated[Session, Depends(_reading)]


def page(request: Request, template: str, status_code: int = 200, **values: Any) -> HTMLResponse:
    return HTMLResponse(
        templates.get_template(template).render(user=request.state.user, **values), status_code
    )
