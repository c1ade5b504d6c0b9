"""One roll: its page, its files and its photos."""

from urllib.parse import quote

from fastapi import APIRouter, HTTPException, Request, Response
from sqlalchemy.orm import Session

from hub.lines import line_states
from hub.reports.defect_list import write_defect_list
from hub.reports.folder import report_html, report_json
from hub.reports.map_data import map_data
from hub.roles import Role
from hub.store.rolls import summary_of
from hub.store.tables.rolls import RollRow
from hub.web.access import needs
from hub.web.pages import Reading, Roll, TheOffice, page

router = APIRouter(dependencies=[needs(Role.VIEWER)])


@router.get("/rolls/{roll_id}")
def roll_page(request: Request, session: Reading, roll: Roll) -> Response:
    problems = _problems_on_its_line(session, roll)
    # The open page asks again every second. While nothing has changed, that costs no summary.
    version = f"{roll.revision}:{hash(problems)}"
    if request.headers.get("Rollsight-Shown") == version:
        return Response(status_code=204)
    summary = summary_of(session, roll)
    drawn = map_data(summary, lambda sha256: f"/photos/{quote(sha256, safe='')}")
    return page(
        request, "roll.html", roll=roll, summary=summary, drawn=drawn, problems=problems, version=version
    )


@router.get("/rolls/{roll_id}/report.html")
def report_file(office: TheOffice, session: Reading, roll: Roll) -> Response:
    html = report_html(summary_of(session, roll), f"Roll {roll.number}", office.photos.read)
    return _download(roll, "html", "text/html", html)


@router.get("/rolls/{roll_id}/defects.csv")
def csv_file(session: Reading, roll: Roll) -> Response:
    return _download(roll, "csv", "text/csv", write_defect_list(summary_of(session, roll)))


@router.get("/rolls/{roll_id}/roll.json")
def json_file(session: Reading, roll: Roll) -> Response:
    return _download(roll, "json", "application/json", report_json(summary_of(session, roll)))


@router.get("/photos/{sha256}")
def photo(office: TheOffice, sha256: str) -> Response:
    jpeg = office.photos.read(sha256)
    if jpeg is None:
        raise HTTPException(404, "That photo has not reached the hub.")
    return Response(jpeg, media_type="image/jpeg", headers={"Cache-Control": "private, max-age=3600"})


def _problems_on_its_line(session: Session, roll: RollRow) -> tuple[str, ...]:
    """Why a roll that is still open may have stopped filling in."""
    states = line_states(session) if roll.is_open else []
    return tuple(problem for state in states if state.line is roll.line for problem in state.problems)


def _download(roll: RollRow, suffix: str, media_type: str, content: str) -> Response:
    name = quote(f"roll {roll.number}.{suffix}", safe="")
    headers = {"Content-Disposition": f"attachment; filename*=UTF-8''{name}"}
    return Response(content, media_type=media_type, headers=headers)
