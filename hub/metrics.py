"""What the hub tells Prometheus, read from the database when it asks."""

import shutil
import time
from collections import Counter, defaultdict
from collections.abc import Iterator

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from hub.jobs.drift import drifts
from hub.lines import Condition, LineState, line_states, post_of, silence_of
from hub.lots.lot import Lot
from hub.office import Office
from hub.store.rolls import IS_CLOTH, STARTED_LOTS
from hub.store.tables.base import FAR
from hub.store.tables.lines import NodeRow
from hub.store.tables.rolls import ClassTotalRow, RollRow
from protocol.geometry import UM_PER_M
from protocol.metrics import Reading, service_reading

CONDITIONS: tuple[Condition, ...] = ("silent", "trouble", "standing", "running")
VERDICTS = ("pass", "fail", "incomplete")
DRIFT_STATES = ("too early to tell", "steady", "clean the lens", "check the lamps", "retrain")
RECENT_S = 24 * 3_600
# Users name classes, so the rarer ones share a label.
MOST_CLASSES = 12
OTHER_CLASSES = "(others)"
MM2_PER_M2 = 1_000_000

_Labels = dict[str, str]
# The metric's name, its meaning, its column, and how many of the column's units make one of its own.
_SUMS = (
    ("metres", "Length", RollRow.length_um, UM_PER_M),
    ("uninspected_metres", "Uninspected length", RollRow.uninspected_um, UM_PER_M),
    ("square_metres", "Inspected area", RollRow.area_mm2, MM2_PER_M2),
    ("defects", "Defects", RollRow.defect_count, 1),
    ("unreviewed", "Flaws that await review", RollRow.unreviewed_count, 1),
    ("points", "Penalty points", RollRow.points, 1),
)


def hub_readings(office: Office) -> Iterator[Reading]:
    yield service_reading("hub")
    free_bytes = shutil.disk_usage(office.settings.folder).free
    yield Reading("hub_free_bytes", "Free space in the hub's folder.", free_bytes)
    with office.database.reading() as session:
        stale = session.scalar(select(func.count()).where(RollRow.stale_since.is_not(None)))
        yield Reading("hub_stale_rolls", "Rolls that wait to be graded again.", stale or 0)
        lines: dict[int, _Labels] = {}
        heard: dict[str, _Labels] = {}
        for state in line_states(session):
            lines[state.line.id] = labels = {"line": state.line.name, "line_id": str(state.line.id)}
            condition = CONDITIONS.index(state.condition)
            yield Reading("line_condition", "0 silent, 1 trouble, 2 standing, 3 running.", condition, labels)
            if state.condition != "silent":
                heard[state.line.name] = labels
                yield _speed(state, labels)
        yield from _nodes(session)
        yield from _drift(session, heard)
        since = time.time() - RECENT_S
        yield from _recent_rolls(session, lines, since)
        yield from _recent_lots(session, lines, since)
        yield from _recent_classes(session, since)


def _speed(state: LineState, labels: _Labels) -> Reading:
    if state.takes_pieces:
        return Reading("line_pieces_per_minute", "The line's speed.", state.pieces_per_min or 0, labels)
    return Reading("line_metres_per_minute", "The line's speed.", state.speed_m_per_min, labels)


def _nodes(session: Session) -> Iterator[Reading]:
    for node in session.scalars(select(NodeRow).where(NodeRow.public_key.is_not(None))):
        labels, is_silent = post_of(node).labels, silence_of(node) is not None
        yield Reading("node_silent", "1 while the hub does not hear from the node.", is_silent, labels)
        # What a silent node said last is no longer known to be so.
        if not is_silent:
            yield Reading("node_trouble", "1 while it cannot inspect.", bool(node.trouble), labels)
            yield Reading("node_alarms", "Alarms that the node reports.", len(node.alarms or ()), labels)


def _drift(session: Session, lines: dict[str, _Labels]) -> Iterator[Reading]:
    for drift in drifts(session):
        if drift.line not in lines:
            continue
        labels = lines[drift.line] | {"camera": drift.camera}
        state = drift.cure or ("steady" if drift.usual else "too early to tell")
        meaning = ", ".join(f"{value} {words}" for value, words in enumerate(DRIFT_STATES))
        yield Reading("drift_state", meaning, DRIFT_STATES.index(state), labels)
        for when, signs in (("now", drift.now), ("usual", drift.usual)):
            for name, value in signs._asdict().items() if signs else ():
                yield Reading(f"drift_{name}", "A sign of drift.", value, labels | {"when": when})


def _recent_rolls(session: Session, lines: dict[int, _Labels], since: float) -> Iterator[Reading]:
    """Added up here, because SQLite would read every roll that it holds to group them by line."""
    # A roll that is behind its records shows no grade anywhere.
    is_graded = (RollRow.until_epoch != FAR) & RollRow.stale_since.is_(None)
    recent = select(RollRow.line_id, RollRow.verdict, is_graded, *(column for _, _, column, _ in _SUMS))
    verdicts = Counter[tuple[int, str]]()
    amounts: dict[int, list[list[int]]] = defaultdict(list)
    for line_id, verdict, graded, *figures in session.execute(
        recent.where(IS_CLOTH, RollRow.started_at >= since)
    ):
        verdicts[line_id, verdict] += graded
        amounts[line_id].append(figures)
    for line_id, labels in lines.items():
        for verdict in VERDICTS:
            count = verdicts[line_id, verdict]
            yield Reading("recent_rolls", "The last day's rolls.", count, labels | {"verdict": verdict})
        for index, (name, meaning, _, per_unit) in enumerate(_SUMS):
            total = sum(figures[index] for figures in amounts[line_id]) / per_unit
            yield Reading(f"recent_{name}", f"{meaning}, of the last day's rolls.", total, labels)


def _recent_lots(session: Session, lines: dict[int, _Labels], since: float) -> Iterator[Reading]:
    """With any that is still running, since a lot may last for days."""
    recent = STARTED_LOTS.where((RollRow.started_at >= since) | (RollRow.until_epoch == FAR))
    lots_on: dict[int, list[Lot]] = defaultdict(list)
    for row in session.scalars(recent.where(RollRow.line_id.in_(lines))):
        lots_on[row.line_id].append(Lot(row))
    for line_id, lots in lots_on.items():
        pieces = {
            "good": sum(lot.tally.good for lot in lots),
            "bad": sum(lot.tally.bad for lot in lots),
            "uninspected": sum(lot.uninspected for lot in lots),
        }
        for verdict, count in pieces.items():
            labels = lines[line_id] | {"verdict": verdict}
            yield Reading("recent_pieces", "Of the last day's lots, after reviews.", count, labels)
        for state in ("complete", "incomplete"):
            count = sum(lot.state == state for lot in lots)
            yield Reading("recent_lots", "The last day's lots.", count, lines[line_id] | {"state": state})


def _recent_classes(session: Session, since: float) -> Iterator[Reading]:
    defects = func.sum(ClassTotalRow.defects)
    by_class = select(ClassTotalRow.flaw_class, defects).join(RollRow).where(RollRow.started_at >= since)
    rows = session.execute(by_class.group_by(ClassTotalRow.flaw_class).order_by(defects.desc(), "flaw_class"))
    counts = Counter({OTHER_CLASSES: 0})
    for rank, (flaw_class, count) in enumerate(rows):
        counts[flaw_class if rank < MOST_CLASSES else OTHER_CLASSES] += int(count)
    for flaw_class, count in counts.items():
        yield Reading("recent_class_defects", "The last day's defects.", count, {"class": flaw_class})
