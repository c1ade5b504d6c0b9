"""A roll's documents. Each has one address for the console and one under /api."""

import re
from collections.abc import Callable
from typing import Annotated, Any, Literal, TypeVar
from urllib.parse import quote

from fastapi import APIRouter, Depends, Query, Request, Response

from hub.documents.as_json import RollDocument, roll_document
from hub.documents.label import label_pdf
from hub.documents.particulars import Particulars, particulars_of
from hub.documents.report import PageSize, report_pdf
from hub.documents.spreadsheets import defects_csv, roll_xlsx
from hub.reports.folder import report_html
from hub.review.view import view_of
from hub.roles import Role
from hub.web.access import needs
from hub.web.pages import Reading, Roll, TheOffice
from hub.web.roll_frame import roll_page
from protocol.roll.units import SCALES

router = APIRouter(dependencies=[needs(Role.VIEWER)], tags=["Documents"])

Route = TypeVar("Route", bound=Callable[..., Any])

XLSX = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"
LONGEST_FILE_NAME = 60


def _particulars(
    session: Reading,
    roll: Roll,
    units: Annotated[
        Literal["metric", "imperial"] | None, Query(description="Left out, those of the roll's profile.")
    ] = None,
) -> Particulars:
    return particulars_of(session, view_of(session, roll), SCALES[units] if units else None)


TheParticulars = Annotated[Particulars, Depends(_particulars)]


def _file(name: str, media_type: str) -> Callable[[Route], Route]:
    def register(route: Route) -> Route:
        for prefix in ("", "/api"):
            router.add_api_route(
                f"{prefix}/rolls/{{roll_id}}/{name}",
                route,
                response_class=type("File", (Response,), {"media_type": media_type}),
                response_model=None,
            )
        return route

    return register


def _saved_as(number: str, suffix: str, disposition: str = "attachment") -> dict[str, str]:
    # Slashes, control characters and marks that turn text round have no place in a file's name.
    plain = "".join(each if each.isprintable() else "-" for each in number[:LONGEST_FILE_NAME])
    name = re.sub(r'[\\/:*?"<>|]', "-", f"roll {plain}{suffix}")
    return {"Content-Disposition": f"{disposition}; filename*=UTF-8''{quote(name, safe='')}"}


@router.get("/rolls/{roll_id}/documents")
def documents_page(request: Request, session: Reading, roll: Roll) -> Response:
    return roll_page(request, session, roll, "documents.html")


@_file("report.pdf", "application/pdf")
def report_as_pdf(office: TheOffice, particulars: TheParticulars, page_size: PageSize = "a4") -> Response:
    """The report for the buyer, as PDF/A: grade, map, photos and every point."""
    pdf = report_pdf(particulars, office.photos.read, page_size)
    return Response(
        pdf, media_type="application/pdf", headers=_saved_as(particulars.number, ".pdf", "inline")
    )


@_file("label.pdf", "application/pdf")
def label_as_pdf(
    request: Request, particulars: TheParticulars, code: Literal["link", "number"] = "link"
) -> Response:
    """A label of 100 by 75 mm. Its QR code holds a link to the roll's page, or the roll's number."""
    pdf = label_pdf(
        particulars,
        particulars.number if code == "number" else f"{request.base_url}rolls/{particulars.roll_id}",
    )
    return Response(
        pdf, media_type="application/pdf", headers=_saved_as(particulars.number, " label.pdf", "inline")
    )


@_file("defects.csv", "text/csv")
def defects_as_csv(particulars: TheParticulars) -> Response:
    """A row for each defect and each uninspected stretch, and a last one with the grade."""
    return Response(
        defects_csv(particulars), media_type="text/csv", headers=_saved_as(particulars.number, ".csv")
    )


@_file("roll.xlsx", XLSX)
def roll_as_xlsx(particulars: TheParticulars) -> Response:
    """A workbook with the roll's details and grade on one sheet, and its defects on another."""
    return Response(roll_xlsx(particulars), media_type=XLSX, headers=_saved_as(particulars.number, ".xlsx"))


@router.get("/rolls/{roll_id}/roll.json")
@router.get("/api/rolls/{roll_id}/roll.json")
def roll_as_json(session: Reading, roll: Roll, response: Response) -> RollDocument:
    """The roll, its grade and all its defects, in one document."""
    particulars = particulars_of(session, view_of(session, roll))
    response.headers.update(_saved_as(particulars.number, ".json"))
    return roll_document(particulars)


@_file("report.html", "text/html")
def report_as_html(office: TheOffice, session: Reading, roll: Roll) -> Response:
    """The map and the photos as one page, which opens with no hub."""
    view = view_of(session, roll)
    html = report_html(view.summary, f"Roll {roll.number}", office.photos.read, sign_off=view.sign_off)
    return Response(html, media_type="text/html", headers=_saved_as(view.details.number, ".html"))
