"""Clearing a line's stop from the hub. The node holds the stop, so only its word clears it."""

import time

from sqlalchemy import select
from sqlalchemy.orm import Session

from hub.changes import Who, record_change
from hub.floor.alarms import acknowledge, shown_alarms
from hub.store.tables.lines import Clearing, LineRow, NodeRow
from protocol.commands import COMMAND_LASTS_S, Stop
from protocol.errors import InputError


def clear_stop(session: Session, who: Who, line: LineRow, stop_id: str) -> None:
    for node in session.scalars(select(NodeRow).filter_by(line_id=line.id)):
        if node.stop and node.stop.id == stop_id:
            node.clearing = Clearing(stop_id, str(who), time.time())
            _acknowledge(session, who, line, node.stop)
            record_change(session, who, "cleared the stop of", f"line {line.name}", node.stop.reason)
            return
    raise InputError("That stop has been cleared already. Look again at the line.")


def clearing_for(node: NodeRow) -> tuple[str, str] | None:
    """It expires, so that a node which comes back an hour later does not release its machine unasked."""
    asked = node.clearing
    return (asked.stop_id, asked.who) if asked and abs(time.time() - asked.at) < COMMAND_LASTS_S else None


def _acknowledge(session: Session, who: Who, line: LineRow, stop: Stop) -> None:
    for alarm in shown_alarms(session)[line.id]:
        if stop.alarm in alarm.text:
            acknowledge(session, who, alarm)
