"""The record of who changed what."""

from datetime import datetime

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel
from sqlalchemy import or_, select

from hub.store.paging import page_of
from hub.store.tables.accounts import ChangeRow
from hub.web.access import Admin
from hub.web.pages import Paged, Paging, Reading, page

router = APIRouter(tags=["Changes"])


class Change(BaseModel, from_attributes=True):
    id: int
    at: datetime
    who: str
    action: str
    subject: str
    detail: str


@router.get("/api/changes")
def list_changes(_: Admin, session: Reading, paging: Paging, find: str = "") -> Paged[Change]:
    """Who changed what, newest first. `find` keeps those that hold its text."""
    query = select(ChangeRow)
    if find := find.strip():
        columns = (ChangeRow.who, ChangeRow.action, ChangeRow.subject, ChangeRow.detail)
        query = query.where(or_(*(column.icontains(find, autoescape=True) for column in columns)))
    rows = page_of(session, query, [ChangeRow.id], paging.after, paging.limit, descending=True)
    return Paged(items=[Change.model_validate(row) for row in rows.items], next=rows.next)


@router.get("/admin/changes")
def changes_page(
    request: Request, admin: Admin, session: Reading, paging: Paging, find: str = ""
) -> Response:
    return page(request, "admin/changes.html", changes=list_changes(admin, session, paging, find), find=find)
