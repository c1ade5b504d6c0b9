"""Lines, and how each is doing."""

import math
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from sqlalchemy import bindparam, select, update
from sqlalchemy.orm import Session

from hub.names import checked_name
from hub.store.rolls import ROLLS_AND_LOTS
from hub.store.tables.base import FAR
from hub.store.tables.lines import LineRow, NodeRow
from hub.store.tables.rolls import RollRow
from protocol.commands import Stop
from protocol.errors import InputError
from protocol.limits import LONGEST_TEXT, MOST_ALARMS
from protocol.messages import Post, Status

# Nodes report every second.
SILENT_AFTER_S = 6.0

Condition = Literal["silent", "trouble", "running", "standing"]


@dataclass(frozen=True)
class LineState:
    line: LineRow
    condition: Condition
    # What is wrong, in plain words.
    problems: Sequence[str]
    simulated: bool
    speed_m_per_min: float
    # None at a cloth line.
    pieces_per_min: float | None
    # The open roll or lot.
    roll: RollRow | None
    stop: Stop | None

    @property
    def takes_pieces(self) -> bool:
        if self.roll:
            return self.roll.is_lot
        wanted = self.line.wanted
        return wanted.recipe.material != "cloth" if wanted else self.pieces_per_min is not None


def line_named(session: Session, name: str) -> LineRow:
    lines = {line.name: line for line in session.scalars(select(LineRow).order_by(LineRow.name))}
    if line := lines.get(checked_name(name, "a line")):
        return line
    known = f"The lines are {', '.join(map(repr, lines))}." if lines else "Enrol a node for it first."
    raise InputError(f"There is no line {name!r}. {known}")


def lead_node(session: Session, line: LineRow) -> NodeRow:
    """The one that owns its roll marks: the first enrolled of those that are not revoked."""
    nodes = select(NodeRow).filter_by(line_id=line.id).where(NodeRow.public_key.is_not(None))
    if node := session.scalar(nodes.order_by(NodeRow.id).limit(1)):
        return node
    raise InputError(f"The line {line.name} has no node.")


def post_of(node: NodeRow) -> Post:
    return Post(node.name, node.line.name, node.line_id)


def open_roll(session: Session, line: LineRow) -> RollRow | None:
    return session.scalar(ROLLS_AND_LOTS.filter_by(line_id=line.id, until_epoch=FAR))


def note_statuses(session: Session, by_node_id: Mapping[int, Status]) -> None:
    rows = [
        {
            "node_id": node_id,
            "heard_at": time.time(),
            "simulated": status.simulated,
            "speed_m_per_min": _finite(status.speed_m_per_min),
            "pieces_per_min": status.pieces_per_min and _finite(status.pieces_per_min),
            "trouble": status.trouble and status.trouble[:LONGEST_TEXT],
            "alarms": tuple(alarm[:LONGEST_TEXT] for alarm in status.alarms[:MOST_ALARMS]),
            "device": status.device and status.device[:LONGEST_TEXT],
            "ready_engine_id": status.ready_engine_id,
            "stop": status.stop,
        }
        for node_id, status in by_node_id.items()
    ]
    if rows:
        session.connection().execute(update(NodeRow).where(NodeRow.id == bindparam("node_id")), rows)


def _finite(speed: float) -> float:
    return speed if math.isfinite(speed) else 0.0


def problems_of_running(session: Session, roll: RollRow) -> tuple[str, ...]:
    """Why a roll or lot that is still open may have stopped filling in."""
    states = line_states(session, roll.line_id) if roll.is_open else []
    return tuple(problem for state in states for problem in state.problems)


def line_states(session: Session, line_id: int | None = None) -> list[LineState]:
    """Of every line that has a node which is not revoked, by name; or of one."""
    nodes_of: dict[LineRow, list[NodeRow]] = {}
    lines_wanted = select(LineRow.id) if line_id is None else [line_id]
    nodes = select(NodeRow).where(NodeRow.line_id.in_(lines_wanted), NodeRow.public_key.is_not(None))
    for node in session.scalars(nodes.order_by(NodeRow.name)):
        nodes_of.setdefault(node.line, []).append(node)
    open_rolls = ROLLS_AND_LOTS.where(RollRow.line_id.in_(lines_wanted), RollRow.until_epoch == FAR)
    roll_on = {roll.line_id: roll for roll in session.scalars(open_rolls)}
    lines = sorted(nodes_of, key=lambda line: line.name)
    return [_state(line, nodes_of[line], roll_on.get(line.id)) for line in lines]


def _state(line: LineRow, nodes: Sequence[NodeRow], roll: RollRow | None) -> LineState:
    silences = {node: silence for node in nodes if (silence := silence_of(node))}
    heard = [node for node in nodes if node not in silences]
    problems = list(silences.values())
    for node in heard:
        problems += [f"{node.name}: {each}" for each in (node.trouble, *(node.alarms or ())) if each]
    if line.wanted is None:
        problems.append("No recipe is set for this line.")
    speed = max((node.speed_m_per_min for node in heard), default=0.0)
    rate = max((node.pieces_per_min for node in nodes if node.pieces_per_min is not None), default=None)
    moving: Condition = "running" if speed > 0 or rate else "standing"
    condition: Condition = "silent" if silences else "trouble" if problems else moving
    stop = next((node.stop for node in heard if node.stop), None)
    simulated = any(node.simulated for node in nodes)
    return LineState(line, condition, problems, simulated, speed, rate, roll, stop)


def silence_of(node: NodeRow) -> str | None:
    if node.heard_at is None:
        return f"{node.name} has never been heard from."
    # Either way, so that setting the clock back cannot make a dead node look alive.
    quiet_s = abs(time.time() - node.heard_at)
    return f"Nothing from {node.name} for {_roughly(quiet_s)}." if quiet_s > SILENT_AFTER_S else None


def _roughly(duration_s: float) -> str:
    units = (("days", 86_400), ("hours", 3_600), ("minutes", 60), ("seconds", 1))
    return next(f"{duration_s // unit_s:.0f} {name}" for name, unit_s in units if duration_s >= 2 * unit_s)
