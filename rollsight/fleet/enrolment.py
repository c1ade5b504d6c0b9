"""Enrols a machine that a playbook has installed, with the way by which the hub reaches it."""

import msgspec
from sqlalchemy import func, select

from hub import machines
from hub.changes import TERMINAL
from hub.office import Office
from hub.store.tables.accounts import ChangeRow
from hub.store.tables.rollouts import AccessRow
from protocol.trials import Access


class Enrolment(msgspec.Struct, frozen=True):
    name: str
    public_key: str
    access: Access
    # None for a worker.
    line: str | None = None


def enrol(office: Office, new: Enrolment) -> bool:
    """Whether that changed anything."""
    last_change = select(func.max(ChangeRow.id))
    with office.database.writing() as session:
        before = session.scalar(last_change)
        if new.line is None:
            machines.enrol_worker(session, TERMINAL, new.name, new.public_key)
        else:
            machines.enrol_node(session, TERMINAL, new.name, new.line, new.public_key)
        is_moved = session.is_modified(session.merge(AccessRow(public_key=new.public_key, access=new.access)))
        return is_moved or session.scalar(last_change) != before
