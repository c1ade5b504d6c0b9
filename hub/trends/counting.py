"""Keeps the daily totals and the list of repeats in step with each roll that has left the line."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime

from sqlalchemy import bindparam, delete
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.orm import Session

from hub.review.view import RollView
from hub.store.rolls import inspections_of
from hub.store.tables.rolls import RollRow
from hub.store.tables.trends import ALL_CLASSES, Count, CountedRollRow, DailyTotalRow, RepeatRow
from hub.trends.shifts import quarter_of
from protocol.roll.repeats import Repeat, find_repeats
from protocol.roll.review import Flaw

_KEY = ("facet", "flaw_class", "day", "name")
_SUMS = ("rolls", "area_mm2", "flaws", "points")


def flaws_made(view: RollView) -> list[Flaw]:
    """A flaw that was mended or cut out scores nothing, but the loom still made it."""
    return [flaw for flaw in view.flaws if flaw.stands or flaw.status in ("mended", "cut_out")]


def repeats_on(view: RollView) -> list[Repeat]:
    return find_repeats(flaws_made(view), view.grade.width_um or 0)


def count_roll(session: Session, roll: RollRow, view: RollView) -> None:
    if roll.is_open:
        return
    classes: dict[str, tuple[int, int]] = {}
    for flaw in flaws_made(view):
        flaws, points = classes.get(flaw.flaw_class, (0, 0))
        classes[flaw.flaw_class] = flaws + 1, points + (view.awards[flaw.id].points if flaw.stands else 0)
    count = count_of(roll, classes)
    counted = session.get(CountedRollRow, roll.id)
    if counted is None or counted.count != count:
        _note_repeats(session, roll, view, count.day)
    if counted is None:
        session.add(counted := CountedRollRow(roll_id=roll.id, count=count, key=roll.key, is_in_totals=False))
    if counted.is_in_totals:
        change_totals(session, added=[count], removed=[counted.count])
    keys = {counted.key, roll.key}
    counted.count, counted.key = count, roll.key
    for key in keys:
        _count_once(session, inspections_of(session, key) if key.number else [roll])


def _count_once(session: Session, inspections: Sequence[RollRow]) -> None:
    """The first complete one counts. Later ones see its flaws again, or miss those that were mended."""
    in_turn = sorted(inspections, key=lambda roll: roll.verdict == "incomplete")
    rows = [row for roll in in_turn if (row := session.get(CountedRollRow, roll.id))]
    for row in rows:
        if row.is_in_totals and row is not rows[0]:
            change_totals(session, added=[], removed=[row.count])
        elif not row.is_in_totals and row is rows[0]:
            change_totals(session, added=[row.count])
        row.is_in_totals = row is rows[0]


def _note_repeats(session: Session, roll: RollRow, view: RollView, day: int) -> None:
    session.execute(delete(RepeatRow).filter_by(roll_id=roll.id))
    session.add_all(
        RepeatRow(
            roll_id=roll.id,
            day=day,
            flaw_class=repeat.flaw_class,
            flaws=len(repeat.members),
            across_um=repeat.across_um,
            pitch_um=repeat.pitch_um,
        )
        for repeat in repeats_on(view)
    )


def count_of(roll: RollRow, classes: Mapping[str, tuple[int, int]]) -> Count:
    """A roll belongs to the day and the shift in which its inspection started."""
    started = datetime.fromtimestamp(roll.started_at or 0)
    names = {"article": roll.article, "line": roll.line.name, "loom": roll.loom, "shift": quarter_of(started)}
    return Count(started.toordinal(), names | {"mill": ""}, roll.area_mm2, dict(classes))


def change_totals(session: Session, added: Iterable[Count], removed: Iterable[Count] = ()) -> None:
    changes: dict[tuple[str, str, int, str], list[int]] = defaultdict(lambda: [0] * len(_SUMS))
    for sign, counts in ((1, added), (-1, removed)):
        for count in counts:
            in_all = (sum(each[part] for each in count.classes.values()) for part in (0, 1))
            for flaw_class, (flaws, points) in {**count.classes, ALL_CLASSES: tuple(in_all)}.items():
                for facet, name in count.names.items():
                    change = changes[facet, flaw_class, count.day, name]
                    for index, amount in enumerate((1, count.area_mm2, flaws, points)):
                        change[index] += sign * amount
    rows = [dict(zip(_KEY + _SUMS, (*key, *sums), strict=True)) for key, sums in changes.items() if any(sums)]
    if not rows:
        return

    connection = session.connection()
    insert = (sqlite if connection.dialect.name == "sqlite" else postgresql).insert(DailyTotalRow)
    sums = {name: getattr(DailyTotalRow, name) + insert.excluded[name] for name in _SUMS}
    connection.execute(insert.on_conflict_do_update(index_elements=_KEY, set_=sums), rows)
    if shrunk := [dict(zip(_KEY, key, strict=True)) for key, (rolls, *_) in changes.items() if rolls < 0]:
        emptied = delete(DailyTotalRow).filter_by(rolls=0, **{name: bindparam(name) for name in _KEY})
        connection.execute(emptied, shrunk)
