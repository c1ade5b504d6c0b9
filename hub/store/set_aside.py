"""Reading again what was set aside. A hub that has been upgraded may understand it now."""

import logging

from sqlalchemy import select, tuple_
from sqlalchemy.orm import Session

from hub.store.records import Intake
from hub.store.tables.records import SetAsideRow

log = logging.getLogger(__name__)

# Live results wait for each portion.
RECORDS_AT_ONCE = 50

Key = tuple[int, str, int]
BEFORE_ALL: Key = (-1, "", 0)

_KEY = (SetAsideRow.node_id, SetAsideRow.stream, SetAsideRow.sequence)


def portion_after(session: Session, key: Key) -> list[Key]:
    rows = session.execute(select(*_KEY).where(tuple_(*_KEY) > key).order_by(*_KEY).limit(RECORDS_AT_ONCE))
    return [(node_id, stream, sequence) for node_id, stream, sequence in rows]


def read_again(session: Session, keys: list[Key]) -> None:
    intake = Intake(session, [])
    if taken := sum(intake.take_back(session.get_one(SetAsideRow, key)) for key in keys):
        log.warning("Stored %d records that had been set aside", taken)
