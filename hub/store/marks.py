"""Rolls as stretches of a line's odometer, and which of them a new record changes.

The statements are built once, as building one costs ten times more than running it.
"""

import time
from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import BigInteger, bindparam, func, insert, select, tuple_, update
from sqlalchemy.orm import Session

from hub.store.tables.rolls import RollRow
from protocol.records import RollEnded, RollStarted

# An epoch and a reading in it. These sort in the order that the cloth ran.
_START = tuple_(RollRow.start_epoch, RollRow.start_um)
_UNTIL = tuple_(RollRow.until_epoch, RollRow.until_um)
_HERE = tuple_(bindparam("epoch", type_=BigInteger), bindparam("at_um", type_=BigInteger))
_THERE = tuple_(bindparam("epoch", type_=BigInteger), bindparam("to_um", type_=BigInteger))
# Adding 0 steers a search to the index on where rolls end, which finds the roll of live cloth at once.
_UNINDEXED_START = tuple_(RollRow.start_epoch + 0, RollRow.start_um)

_ON_LINE = RollRow.line_id == bindparam("line")
_FIND = select(RollRow.id, RollRow.started.is_not(None), RollRow.ended.is_not(None)).where(
    _ON_LINE, RollRow.uuid == bindparam("roll_uuid")
)
_ADD = insert(RollRow).returning(RollRow.id)
_NEXT_START = (
    select(RollRow.start_epoch.label("until_epoch"), RollRow.start_um.label("until_um"))
    .where(_ON_LINE, _HERE < _START)
    .order_by(*_START.clauses)
    .limit(1)
)
_TOUCH = update(RollRow).values(
    revision=RollRow.revision + 1, stale_since=func.coalesce(RollRow.stale_since, bindparam("now"))
)
_CHANGE_ONE = _TOUCH.where(RollRow.id == bindparam("roll"))
_TOUCH_REACH = _TOUCH.where(_ON_LINE, _HERE <= _UNTIL, _UNINDEXED_START <= _THERE)
# A roll whose end mark is missing must not take the next roll's cloth for its own.
_CUT_SHORT = _TOUCH.where(_ON_LINE, RollRow.ended.is_(None), _UNINDEXED_START < _HERE, _HERE < _UNTIL).values(
    until_epoch=bindparam("epoch"), until_um=bindparam("at_um")
)


class Reach(NamedTuple):
    """Cloth that new segments cover."""

    line: int
    epoch: int
    at_um: int
    to_um: int

    def leads_to(self, other: "Reach") -> bool:
        return (self.line, self.epoch, self.to_um) == (other.line, other.epoch, other.at_um)


def store_mark(session: Session, line_id: int, mark: RollStarted | RollEnded, written_at: float) -> None:
    """A mark never moves: a second one of the same kind is ignored."""
    run = session.connection().execute
    roll_id, has_started, has_ended = _found_or_added(session, line_id, mark.roll_id)
    change: dict[str, object] = {"roll": roll_id, "now": time.time()}
    if mark.pieces if isinstance(mark, RollEnded) else mark.recipe.material != "cloth":
        change["is_lot"] = True
    if isinstance(mark, RollEnded) and not has_ended:
        run(_CHANGE_ONE, change | {"ended": mark, "until_epoch": mark.epoch, "until_um": mark.at_um})
    if isinstance(mark, RollStarted) and not has_started:
        here = {"line": line_id, "epoch": mark.epoch, "at_um": mark.at_um}
        run(_CUT_SHORT, here | {"now": time.time()})
        if not has_ended and (next_start := run(_NEXT_START, here).first()):
            change |= next_start._asdict()
        change |= {"started": mark, "start_epoch": mark.epoch, "start_um": mark.at_um}
        ticket = mark.ticket
        change |= {
            "colourway": ticket.colourway,
            "order_number": ticket.order,
            "lot": ticket.lot,
            "loom": ticket.loom,
        }
        run(_CHANGE_ONE, change | {"number": mark.number, "started_at": written_at})


def touch_lot(session: Session, line_id: int, uuid: str) -> int:
    """Marks it as changed, and gives its id. Whatever has a piece is a lot, though it ran with no recipe."""
    roll_id, _, _ = _found_or_added(session, line_id, uuid)
    session.connection().execute(_CHANGE_ONE, {"roll": roll_id, "now": time.time(), "is_lot": True})
    return roll_id


def _found_or_added(session: Session, line_id: int, uuid: str) -> tuple[int, bool, bool]:
    """Its id, and whether it has each of its marks."""
    run = session.connection().execute
    if found := run(_FIND, {"line": line_id, "roll_uuid": uuid}).first():
        return found[0], bool(found[1]), bool(found[2])
    return run(_ADD, {"line_id": line_id, "uuid": uuid}).scalar_one(), False, False


def touch_rolls(session: Session, changed: Sequence[Reach]) -> None:
    """Marks the rolls that lie on any of this cloth as changed."""
    if changed:
        session.connection().execute(
            _TOUCH_REACH, [{**reach._asdict(), "now": time.time()} for reach in changed]
        )
