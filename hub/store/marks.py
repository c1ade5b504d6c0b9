"""Rolls as stretches of a line's odometer, and which of them a new record changes."""

import time
from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import BigInteger, ColumnElement, bindparam, func, select, tuple_, update
from sqlalchemy.orm import Session

from hub.store.tables.rolls import RollRow
from protocol.records import RollEnded, RollStarted

# An epoch and a reading in it. These sort in the order that the cloth ran.
Position = tuple[int, int]

START = tuple_(RollRow.start_epoch, RollRow.start_um)
UNTIL = tuple_(RollRow.until_epoch, RollRow.until_um)

_TOUCH_REACH = (
    update(RollRow)
    .where(
        RollRow.line_id == bindparam("line"),
        tuple_(bindparam("epoch", type_=BigInteger), bindparam("low", type_=BigInteger)) <= UNTIL,
        # Adding 0 steers the search to the index on where rolls end, which finds live cloth's roll at once.
        tuple_(RollRow.start_epoch + 0, RollRow.start_um)
        <= tuple_(bindparam("epoch", type_=BigInteger), bindparam("high", type_=BigInteger)),
    )
    .values(revision=RollRow.revision + 1, stale_since=func.coalesce(RollRow.stale_since, bindparam("now")))
)


class Reach(NamedTuple):
    """Cloth that new segments cover."""

    line_id: int
    epoch: int
    from_um: int
    to_um: int

    def leads_to(self, other: "Reach") -> bool:
        return (self.line_id, self.epoch, self.to_um) == (other.line_id, other.epoch, other.from_um)


def store_mark(session: Session, line_id: int, mark: RollStarted | RollEnded, written_at: float) -> None:
    """A mark never moves: a second one of the same kind is ignored."""
    roll = session.scalar(select(RollRow).filter_by(line_id=line_id, uuid=mark.roll_id))
    if roll is None:
        roll = RollRow(line_id=line_id, uuid=mark.roll_id)
        session.add(roll)
    if isinstance(mark, RollEnded) and roll.ended is None:
        roll.ended, roll.until_epoch, roll.until_um = mark, mark.epoch, mark.at_um
    if isinstance(mark, RollStarted) and roll.started is None:
        roll.started, roll.start_epoch, roll.start_um = mark, mark.epoch, mark.at_um
        roll.number, roll.started_at = mark.number, written_at
        _part_from_neighbours(session, roll, (mark.epoch, mark.at_um))
    session.flush()
    _touch(session, RollRow.id == roll.id)


def touch_rolls(session: Session, changed: Sequence[Reach]) -> None:
    """Marks the rolls that lie on any of this cloth as changed."""
    if changed:
        now = time.time()
        rows = [
            {"line": line, "epoch": epoch, "low": low, "high": high, "now": now}
            for line, epoch, low, high in changed
        ]
        session.connection().execute(_TOUCH_REACH, rows)


def _part_from_neighbours(session: Session, roll: RollRow, start: Position) -> None:
    """A roll whose end mark is missing must not take the next roll's cloth for its own."""
    on_line = RollRow.line_id == roll.line_id
    _touch(
        session,
        on_line,
        RollRow.ended.is_(None),
        start > START,
        start < UNTIL,
        until_epoch=start[0],
        until_um=start[1],
    )
    later = select(RollRow.started).where(on_line, start < START).order_by(*START.clauses)
    next_start = session.scalar(later.limit(1))
    if next_start and roll.ended is None:
        roll.until_epoch, roll.until_um = next_start.epoch, next_start.at_um


def _touch(session: Session, *which: ColumnElement[bool], **changes: int) -> None:
    stale_since = func.coalesce(RollRow.stale_since, time.time())
    session.execute(
        update(RollRow)
        .where(*which)
        .values(revision=RollRow.revision + 1, stale_since=stale_since, **changes),
        execution_options={"synchronize_session": "fetch"},
    )
