"""A roll against an inspector's own list."""

from collections import Counter
from datetime import datetime
from typing import Annotated, Any, get_args

from fastapi import APIRouter, Depends, Form, Query, Request, Response, UploadFile
from pydantic import BaseModel, Field
from sqlalchemy import select
from sqlalchemy.orm import Session

from hub.changes import record_change
from hub.reports.sheet import MOST_BYTES
from hub.review.audits import audit_roll
from hub.review.view import RollView
from hub.roles import Role
from hub.store.paging import Page, page_of, page_of_list
from hub.store.tables.base import FAR
from hub.store.tables.reviews import AuditRow
from hub.web import shapes
from hub.web.access import QualityManager, body_up_to, needs
from hub.web.pages import Paged, Paging, Reading, Roll, RowId, TheOffice, Units, found, see
from hub.web.roll_frame import roll_page
from protocol.geometry import UM_PER_M
from protocol.roll import audit

router = APIRouter(dependencies=[needs(Role.VIEWER)])

MOST_OFFERED = 20

Tolerance = Annotated[float, Form(ge=0, le=10, description="How far apart along the roll a pair may start.")]


class Audit(BaseModel):
    id: int
    roll_id: int
    at: datetime
    who: str
    file_name: str
    tolerance_m: float
    listed_grade: shapes.Grade = Field(description="Of the inspector's list, by the roll's rules.")
    found_grade: shapes.Grade = Field(description="The roll's own, on the day of the audit.")
    outcomes: dict[str, int] = Field(description="How many flaws had each outcome.")

    @classmethod
    def of(cls, row: AuditRow) -> "Audit":
        return cls(
            id=row.id,
            roll_id=row.roll_id,
            at=shapes.moment(row.at),
            who=row.who,
            file_name=row.file_name,
            tolerance_m=row.audit.tolerance_um / UM_PER_M,
            listed_grade=shapes.Grade.of(row.audit.listed_grade),
            found_grade=shapes.Grade.of(row.audit.found_grade),
            outcomes=_outcomes(row),
        )


class AuditSide(BaseModel):
    flaw_id: str | None
    flaw_class: str
    box: shapes.Box
    points: int

    @classmethod
    def of(cls, side: audit.Side | None) -> "AuditSide | None":
        if side is None:
            return None
        box = shapes.Box.of(side.place)
        return cls(flaw_id=side.flaw_id, flaw_class=side.flaw_class, box=box, points=side.points)


class AuditPair(BaseModel):
    outcome: audit.Outcome = Field(description="`differs` is one flaw with another class or other points.")
    listed: AuditSide | None
    found: AuditSide | None


def _audit(session: Reading, audit_id: RowId) -> AuditRow:
    return found(session, AuditRow, audit_id, "audit")


TheAudit = Annotated[AuditRow, Depends(_audit)]


@router.get("/rolls/{roll_id}/audit")
def audit_page(
    request: Request,
    session: Reading,
    roll: Roll,
    paging: Paging,
    which: Annotated[int | None, Query(ge=0, lt=FAR)] = None,
    outcome: audit.Outcome | None = None,
) -> Response:
    def values_of(_: RollView) -> dict[str, Any]:
        audits = _newest(session, roll.id, None, MOST_OFFERED).items
        shown = next((row for row in audits if which in (None, row.id)), None)
        results = {"outcomes": _outcomes(shown), "pairs": _pairs(shown, outcome, paging)} if shown else {}
        return {"audits": audits, "shown": shown, **results}

    return roll_page(request, session, roll, "roll_audit.html", values_of)


@router.post("/rolls/{roll_id}/audit", dependencies=[body_up_to(MOST_BYTES)])
def audit_form(
    user: QualityManager,
    office: TheOffice,
    session: Reading,
    units: Units,
    roll: Roll,
    file: UploadFile,
    tolerance: Tolerance,
) -> Response:
    add_audit(user, office, session, roll, file, tolerance * units.long_um / UM_PER_M)
    return see(f"/rolls/{roll.id}/audit")


@router.post(
    "/api/rolls/{roll_id}/audits", tags=["Audits"], status_code=201, dependencies=[body_up_to(MOST_BYTES)]
)
def add_audit(
    user: QualityManager,
    office: TheOffice,
    session: Reading,
    roll: Roll,
    file: UploadFile,
    tolerance_m: Tolerance = audit.ALONG_TOLERANCE_UM / UM_PER_M,
) -> Audit:
    """Compares the roll's defects with a list in CSV or XLSX, as `rollsight grade` reads it."""
    name = file.filename or "the list"
    row = audit_roll(session, user, roll, name, file.file.read(), round(tolerance_m * UM_PER_M))
    with office.database.writing() as writing:
        writing.add(row)
        record_change(writing, user, "audited", f"roll {roll.number}", row.file_name)
        writing.flush()
        return Audit.of(row)


@router.get("/api/rolls/{roll_id}/audits", tags=["Audits"])
def list_audits(session: Reading, roll: Roll, paging: Paging) -> Paged[Audit]:
    """Newest first."""
    rows = _newest(session, roll.id, paging.after, paging.limit)
    return Paged(items=[Audit.of(row) for row in rows.items], next=rows.next)


@router.get("/api/audits/{audit_id}/pairs", tags=["Audits"])
def list_audit_pairs(row: TheAudit, paging: Paging, outcome: audit.Outcome | None = None) -> Paged[AuditPair]:
    """Flaw by flaw, in order along the roll."""
    pairs = _pairs(row, outcome, paging)
    items = [
        AuditPair(outcome=pair.outcome, listed=AuditSide.of(pair.listed), found=AuditSide.of(pair.found))
        for pair in pairs.items
    ]
    return Paged(items=items, next=pairs.next)


def _newest(session: Session, roll_id: int, after: str | None, limit: int) -> Page[AuditRow]:
    audits = select(AuditRow).filter_by(roll_id=roll_id)
    return page_of(session, audits, [AuditRow.id], after, limit, descending=True)


def _outcomes(row: AuditRow) -> dict[str, int]:
    counts = Counter(pair.outcome for pair in row.audit.pairs)
    return {outcome: counts[outcome] for outcome in get_args(audit.Outcome)}


def _pairs(row: AuditRow, outcome: audit.Outcome | None, paging: Paging) -> Page[audit.Pair]:
    pairs = row.audit.pairs
    wanted = [index for index, pair in enumerate(pairs) if outcome in (None, pair.outcome)]
    shown = page_of_list(wanted, lambda index: (index,), paging.after, paging.limit)
    return Page([pairs[index] for index in shown.items], shown.next)
