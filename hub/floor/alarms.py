"""A line's problems as alarms. One stays up until it has cleared and somebody has acknowledged it."""

import re
import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import select, update
from sqlalchemy.orm import Session

from hub.changes import Who, record_change
from hub.lines import SILENT_AFTER_S, LineState, line_states
from hub.store.database import Database
from hub.store.tables.lines import AlarmRow, LineRow

# A shorter problem shows while it lasts, and on its roll if it cost any cloth, but needs no acknowledging.
RAISED_AFTER_S = 3.0


@dataclass(frozen=True)
class Notice:
    text: str
    is_active: bool
    # None until the problem has lasted long enough to be an alarm.
    alarm: AlarmRow | None


def shown_alarms(session: Session) -> dict[int, list[AlarmRow]]:
    """By line."""
    shown = defaultdict(list)
    for alarm in session.scalars(select(AlarmRow).filter_by(is_shown=True).order_by(AlarmRow.id)):
        shown[alarm.line_id].append(alarm)
    return shown


def notices_of(state: LineState, alarms: Sequence[AlarmRow]) -> list[Notice]:
    """Its problems as they are now, and then those that passed with nobody looking."""
    by_kind = {_kind_of(alarm.text): alarm for alarm in alarms}
    active = [Notice(problem, True, by_kind.pop(_kind_of(problem), None)) for problem in state.problems]
    return active + [Notice(each.text, False, each) for each in by_kind.values() if not each.acknowledged_at]


def acknowledge(session: Session, who: Who, alarm: AlarmRow) -> None:
    """The first to do so stays on record."""
    if alarm.acknowledged_at is None:
        alarm.acknowledged_at, alarm.acknowledged_by = time.time(), str(who)
        line = session.get_one(LineRow, alarm.line_id)
        record_change(session, who, "acknowledged an alarm of", f"line {line.name}", alarm.text)


class AlarmWatch:
    def __init__(self, database: Database, raised_after_s: float = RAISED_AFTER_S) -> None:
        self._database = database
        self._raised_after_s = raised_after_s
        # Every line looks silent to a hub that has just started.
        self._hearing_from_s = time.monotonic() + 2 * SILENT_AFTER_S
        # When each present problem began, by line and kind.
        self._since_s: dict[tuple[int, str], float] = {}

    def run_round(self) -> None:
        now_s = time.monotonic()
        with self._database.reading() as session:
            states = line_states(session)
            shown = _shown_by_key(session)
        present = {(state.line.id, _kind_of(text)): text for state in states for text in state.problems}
        excused = {
            each.line.id for each in states if each.condition == "silent" and now_s < self._hearing_from_s
        }
        self._since_s = {key: self._since_s.get(key, now_s) for key in present if key[0] not in excused}
        lasting = {key for key, since_s in self._since_s.items() if now_s - since_s >= self._raised_after_s}
        up = {key for key, alarm in shown.items() if alarm.cleared_at is None}
        raised, back = lasting - shown.keys(), (shown.keys() - up) & self._since_s.keys()
        cleared = {key for key in up - present.keys() if key[0] not in excused}
        done = {key for key in shown.keys() - up - back if shown[key].acknowledged_at}
        if raised or back or cleared or done:
            with self._database.writing() as session:
                session.add_all(
                    AlarmRow(line_id=key[0], text=present[key], raised_at=time.time()) for key in raised
                )
                for keys, change in (
                    (back, {"cleared_at": None}),
                    (cleared, {"cleared_at": time.time()}),
                    (done, {"is_shown": False}),
                ):
                    session.execute(
                        update(AlarmRow)
                        .where(AlarmRow.id.in_([shown[key].id for key in keys]))
                        .values(change)
                    )


def _shown_by_key(session: Session) -> dict[tuple[int, str], AlarmRow]:
    return {(line, _kind_of(each.text)): each for line, own in shown_alarms(session).items() for each in own}


def _kind_of(text: str) -> str:
    """A rising temperature, or a silence that grows longer, is still the same alarm."""
    return re.sub(r"(?<= )[\d.]+( (seconds|minutes|hours|days))?", "", text)
