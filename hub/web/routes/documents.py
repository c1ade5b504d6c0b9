"""A roll's documents. Each has one address for the console and one under /api."""

from typing import Annotated, Literal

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
from hub.web.downloads import download, saved_as
from hub.web.pages import Reading, Roll, TheOffice
from hub.web.roll_frame import roll_page
from protocol.roll.units import SCALES

router = APIRouter(dependencies=[needs(Role.VIEWER)], tags=["Documents"])

XLSX = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"


def _particulars(
    session: Reading,
    roll: Roll,
    units: Annotated[
        Literal["metric", "imperial"] | None, Query(description="Left out, those of the roll's profile.")
    ] = None,
) -> Particulars:
    return particulars_of(session, view_of(session, roll), SCALES[units] if units else None)


TheParticulars = Annotated[Particulars, Depends(_particulars)]


@router.get("/rolls/{roll_id}/documents")
def documents_page(request: Request, session: Reading, roll: Roll) -> Response:
    return roll_page(request, session, roll, "documents.html")


@download(router, "/rolls/{roll_id}/report.pdf", "application/pdf")
def report_as_pdf(office: TheOffice, particulars: TheParticulars, page_size: PageSize = "a4") -> Response:
    """The report for the buyer, as PDF/A: grade, map, photos and every point."""
    pdf = report_pdf(particulars, office.photos.read, page_size)
    return Response(
        pdf, media_type="application/pdf", headers=saved_as("roll", particulars.number, ".pdf", "inline")
    )


@download(router, "/rolls/{roll_id}/label.pdf", "application/pdf")
def label_as_pdf(
    request: Request, particulars: TheParticulars, code: Literal["link", "number"] = "link"
) -> Response:
    """A label of 100 by 75 mm. Its QR code holds a link to the roll's page, or the roll's number."""
    pdf = label_pdf(
        particulars,
        particulars.number if code == "number" else f"{request.base_url}rolls/{particulars.roll_id}",
    )
    return Response(
        pdf,
        media_type="application/pdf",
        headers=saved_as("roll", particulars.number, " label.pdf", "inline"),
    )


@download(router, "/rolls/{roll_id}/defects.csv", "text/csv")
def defects_as_csv(particulars: TheParticulars) -> Response:
    """A row for each defect and each uninspected stretch, and a last one with the grade."""
    return Response(
        defects_csv(particulars), media_type="text/csv", headers=saved_as("roll", particulars.number, ".csv")
    )


@download(router, "/rolls/{roll_id}/roll.xlsx", XLSX)
def roll_as_xlsx(particulars: TheParticulars) -> Response:
    """A workbook with the roll's details and grade on one sheet, and its defects on another."""
    return Response(
        roll_xlsx(particulars), media_type=XLSX, headers=saved_as("roll", particulars.number, ".xlsx")
    )


@router.get("/rolls/{roll_id}/roll.json")
@router.get("/api/rolls/{roll_id}/roll.json")
def roll_as_json(session: Reading, roll: Roll, response: Response) -> RollDocument:
    """The roll, its grade and all its defects, in one document."""
    particulars = particulars_of(session, view_of(session, roll))
    response.headers.update(saved_as("roll", particulars.number, ".json"))
    return roll_document(particulars)


@download(router, "/rolls/{roll_id}/report.html", "text/html")
def report_as_html(office: TheOffice, session: Reading, roll: Roll) -> Response:
    """The map and the photos as one page, which opens with no hub."""
    view = view_of(session, roll)
    html = report_html(view.summary, f"Roll {roll.number}", office.photos.read, sign_off=view.sign_off)
    return Response(html, media_type="text/html", headers=saved_as("roll", view.details.number, ".html"))
