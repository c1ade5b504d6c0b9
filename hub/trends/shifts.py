"""The mill's shifts. Totals are kept by the quarter of an hour, so new shifts apply to the past as well."""

import re
from collections.abc import Sequence
from datetime import datetime

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from hub.changes import Who, record_change
from hub.names import checked_name
from hub.store.tables.trends import ShiftRow
from protocol.errors import InputError

MOST_SHIFTS = 6
QUARTERS = [f"{hour:02}:{minute:02}" for hour in range(24) for minute in range(0, 60, 15)]


def quarter_of(at: datetime) -> str:
    return QUARTERS[at.hour * 4 + at.minute // 15]


def shifts_of(session: Session) -> Sequence[ShiftRow]:
    return session.scalars(select(ShiftRow).order_by(ShiftRow.starts)).all()


def shift_by_quarter(session: Session) -> dict[str, str]:
    """Empty until the mill sets its shifts."""
    starting = {shift.starts: shift.name for shift in shifts_of(session)}
    if not starting:
        return {}
    # The day's last shift runs on past midnight.
    name = starting[max(starting)]
    return {quarter: (name := starting.get(quarter, name)) for quarter in QUARTERS}


def set_shifts(session: Session, who: Who, shifts: Sequence[tuple[str, str]]) -> None:
    """Give each one's name and start."""
    if len(shifts) > MOST_SHIFTS:
        raise InputError(f"A day can have up to {MOST_SHIFTS} shifts.")
    starting: dict[str, str] = {}
    for given_name, given_start in shifts:
        name = checked_name(given_name, "a shift")
        starts = re.sub(r"^(?=\d:)", "0", given_start.strip())
        if starts not in QUARTERS:
            raise InputError(f"{name} must start on a quarter of an hour, such as 06:00 or 22:45.")
        if starts in starting:
            raise InputError(f"{starting[starts]} and {name} both start at {starts}.")
        starting[starts] = name
    session.execute(delete(ShiftRow))
    session.add_all(ShiftRow(starts=starts, name=name) for starts, name in starting.items())
    record_change(session, who, "set", "the shifts", ", ".join(f"{n} from {s}" for s, n in starting.items()))
