"""Enrolling and revoking nodes and workers."""

from datetime import datetime
from typing import Annotated

from fastapi import APIRouter, Form, Request, Response
from pydantic import BaseModel, Field
from sqlalchemy import select
from sqlalchemy.orm import Session

from hub import machines
from hub.store.paging import page_of_list
from hub.store.tables.lines import LineRow, NodeRow, WorkerRow
from hub.web.access import Admin
from hub.web.pages import Paged, Paging, Reading, TheOffice, page, see
from hub.web.shapes import Body, moment

router = APIRouter(tags=["Machines"])


class Machine(BaseModel):
    name: str
    line: str | None = Field(description="The line of a node. Null for a worker.")
    key: str | None = Field(description="Its public key. Null for a node that was revoked.")
    heard_at: datetime | None = Field(description="When a node last reported.")


class Enrolment(Body):
    name: str
    key: str
    line: str | None = Field(None, description="Give it for a node, and leave it out for a worker.")


class Revocation(Body):
    name: str


@router.get("/api/machines")
def list_machines(_: Admin, session: Reading, paging: Paging) -> Paged[Machine]:
    """Nodes and workers, by name."""
    shown = page_of_list(_machines(session), lambda machine: (machine.name,), paging.after, paging.limit)
    return Paged(items=list(shown.items), next=shown.next)


@router.post("/api/machines", status_code=204)
def enrol_machine(admin: Admin, office: TheOffice, new: Enrolment) -> None:
    """Enrols a node or a worker. Enrolling a name again replaces its key, and a new line's name makes it."""
    with office.database.writing() as session:
        if new.line is None:
            machines.enrol_worker(session, admin, new.name, new.key)
        else:
            machines.enrol_node(session, admin, new.name, new.line, new.key)


@router.post("/api/machines/revoke", status_code=204)
def revoke_machine(admin: Admin, office: TheOffice, which: Revocation) -> None:
    """Revokes a node or a worker, and so ends its connections. What a node has sent stays."""
    with office.database.writing() as session:
        machines.revoke(session, admin, which.name)


@router.get("/admin/machines")
def machines_page(
    request: Request, admin: Admin, office: TheOffice, session: Reading, paging: Paging
) -> Response:
    return page(
        request,
        "admin/machines.html",
        machines=list_machines(admin, session, paging),
        lines=session.scalars(select(LineRow.name).order_by(LineRow.name)).all(),
        hub_key=office.public_key,
    )


@router.post("/admin/machines")
def enrol_by_form(admin: Admin, office: TheOffice, new: Annotated[Enrolment, Form()]) -> Response:
    enrol_machine(admin, office, new)
    return see("/admin/machines")


@router.post("/admin/machines/revoke")
def revoke_by_form(admin: Admin, office: TheOffice, which: Annotated[Revocation, Form()]) -> Response:
    revoke_machine(admin, office, which)
    return see("/admin/machines")


def _machines(session: Session) -> list[Machine]:
    nodes = [
        Machine(
            name=node.name,
            line=node.line.name,
            key=node.public_key,
            heard_at=None if node.heard_at is None else moment(node.heard_at),
        )
        for node in session.scalars(select(NodeRow))
    ]
    workers = session.scalars(select(WorkerRow))
    return nodes + [Machine(name=row.name, line=None, key=row.public_key, heard_at=None) for row in workers]
