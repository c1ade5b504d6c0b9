"""The enrolled machines, as a roll-out sees them."""

from dataclasses import dataclass

from sqlalchemy import select
from sqlalchemy.orm import Session

from hub.lines import silence_of
from hub.store.tables.lines import NodeRow, WorkerRow
from hub.store.tables.rollouts import AccessRow
from protocol.trials import Access


@dataclass(frozen=True)
class Machine:
    name: str
    public_key: str
    # None if it was set up by hand. It then fetches an engine itself, once a recipe names it.
    access: Access | None
    # None for a worker.
    line_id: int | None = None
    # A worker does not report, so it is never known to be off.
    is_off: bool = False


def machines_of(session: Session) -> list[Machine]:
    accesses = {row.public_key: row.access for row in session.scalars(select(AccessRow))}
    workers = session.scalars(select(WorkerRow).order_by(WorkerRow.name))
    return [Machine(row.name, row.public_key, accesses.get(row.public_key)) for row in workers] + [
        Machine(row.name, key, accesses.get(key), row.line_id, silence_of(row) is not None)
        for row in session.scalars(select(NodeRow).order_by(NodeRow.name))
        if (key := row.public_key)
    ]
