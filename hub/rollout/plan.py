"""Which machines get an engine, in what order."""

from dataclasses import dataclass

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from hub.recipes import lines_running
from hub.rollout.fleet import Machine, machines_of
from hub.store.rolls import ROLLS_AND_LOTS
from hub.store.tables.articles import ArticleRow
from hub.store.tables.lines import NodeRow
from hub.store.tables.rolls import RollRow
from protocol.recipe import Recipe


@dataclass(frozen=True)
class Plan:
    # The nodes of one line. Empty if no node that is on has run the article.
    canary: list[Machine]
    workers: list[Machine]
    # The nodes of the other lines that run the article. A line's nodes stay together.
    batches: list[list[Machine]]
    # The remaining nodes, which get it ready for a change of article.
    ahead: list[Machine]
    # By line, for the canary's and those that run the article.
    recipes: dict[int | None, Recipe]

    def turns(self) -> dict[str, list[Machine]]:
        batches = {f"batch {number}": batch for number, batch in enumerate(self.batches, 1)}
        return {"canary": self.canary, "workers": self.workers, **batches, "ahead of need": self.ahead}


def plan_for(session: Session, article: ArticleRow, lines_per_batch: int) -> Plan:
    on_line: dict[int | None, list[Machine]] = {}
    for machine in machines_of(session):
        on_line.setdefault(machine.line_id, []).append(machine)
    workers = on_line.pop(None, [])
    recipes: dict[int | None, Recipe] = {
        line.id: line.wanted.recipe for line in lines_running(session, article) if line.wanted
    }
    last_runs = select(RollRow.line_id, func.max(RollRow.started_at)).filter_by(article=article.name)
    last_run_at = {line_id: at or 0.0 for line_id, at in session.execute(last_runs.group_by(RollRow.line_id))}
    candidates = [
        line_id
        for line_id, nodes in on_line.items()
        if line_id
        and (line_id in recipes or line_id in last_run_at)
        and not any(node.is_off for node in nodes)
    ]

    def merit(line_id: int) -> tuple[bool, bool, bool, float]:
        can_shadow = all(node.access for node in on_line[line_id])
        is_live = is_running(session, line_id, article.name)
        return can_shadow, is_live, line_id in recipes, last_run_at.get(line_id, 0.0)

    canary = []
    if candidates:
        canary = on_line.pop(chosen := max(candidates, key=merit))
        recipes.setdefault(chosen, article.current.recipe)
    lines = [on_line.pop(line_id) for line_id in recipes if line_id in on_line]
    batches = [
        [node for nodes in lines[first : first + lines_per_batch] for node in nodes]
        for first in range(0, len(lines), lines_per_batch)
    ]
    return Plan(canary, workers, batches, [node for nodes in on_line.values() for node in nodes], recipes)


def newest_rolls(session: Session, line_id: int, most: int) -> list[RollRow]:
    """Or lots."""
    newest_first = RollRow.start_epoch.desc(), RollRow.start_um.desc()
    rolls = ROLLS_AND_LOTS.where(RollRow.line_id == line_id).order_by(*newest_first)
    return list(session.scalars(rolls.limit(most)))


def is_running(session: Session, line_id: int, article: str) -> bool:
    """The article's cloth or pieces are passing its camera."""
    speeds = select(func.max(NodeRow.speed_m_per_min), func.max(NodeRow.pieces_per_min))
    return any(session.execute(speeds.filter_by(line_id=line_id)).one()) and any(
        roll.started and roll.started.recipe.article == article for roll in newest_rolls(session, line_id, 1)
    )
