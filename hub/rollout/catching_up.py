"""Gives each machine the engines that it may need, ahead of a change of article.

That covers a node that was off during a roll-out, a spare board, and an article that has just been learned.
"""

import logging
import math
import time
from pathlib import Path
from threading import Thread

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from hub.engine_store import engine_path
from hub.office import Office
from hub.rollout.delivery import deliver
from hub.rollout.fleet import Machine, machines_of
from hub.store.tables.articles import ArticleRow
from hub.store.tables.files import EngineRow
from hub.store.tables.rollouts import ProofRow, RolloutRow
from hub.store.tables.rolls import RollRow
from protocol.trials import Order

log = logging.getLogger(__name__)

# A device keeps 64 plans, and an engine takes about four.
MOST_ARTICLES = 15
RECENT_ROLLS = 2_000
TRY_AGAIN_AFTER_S = 900.0


class CatchingUp:
    def __init__(self, office: Office) -> None:
        self._office = office
        self._delivering: Thread | None = None
        self._tried_at_s: dict[tuple[str, str], float] = {}

    def run_round(self) -> None:
        """In a thread of its own, since building plans takes longer than a chore may."""
        if not (self._delivering and self._delivering.is_alive()) and (due := self._next_due()):
            self._delivering = Thread(target=self._deliver, args=due, name="catching up", daemon=True)
            self._delivering.start()

    def _next_due(self) -> tuple[Path, list[Machine]] | None:
        with self._office.database.reading() as session:
            machines = [machine for machine in machines_of(session) if machine.access and not machine.is_off]
            if not machines or session.scalar(select(RolloutRow.id).filter_by(state="running")):
                return None
            since_s = time.monotonic() - TRY_AGAIN_AFTER_S
            for engine in _engines_in_use(session):
                given = set(
                    session.scalars(select(ProofRow.public_key).filter_by(engine_id=engine.engine_id))
                )
                if lacking := [
                    machine
                    for machine in machines
                    if machine.public_key not in given
                    and self._tried_at_s.get((machine.public_key, engine.engine_id), -math.inf) < since_s
                ]:
                    self._tried_at_s |= {
                        (each.public_key, engine.engine_id): time.monotonic() for each in lacking
                    }
                    return engine_path(self._office, engine), lacking
        return None

    def _deliver(self, engine_file: Path, machines: list[Machine]) -> None:
        answers = deliver(self._office, engine_file, dict.fromkeys(machines, Order()), lambda: False)
        for machine, answer in answers.items():
            level = logging.INFO if answer.state == "proven" else logging.WARNING
            log.log(level, "The engine %s on %s: %s", engine_file.stem[:12], machine.name, answer.detail)


def _engines_in_use(session: Session) -> list[EngineRow]:
    """Of the articles that were most lately run or changed."""
    recent = (
        select(RollRow.article, RollRow.started_at).order_by(RollRow.id.desc()).limit(RECENT_ROLLS).subquery()
    )
    last_runs = select(recent.c.article, func.max(recent.c.started_at)).group_by(recent.c.article)
    run_at = {article: at or 0.0 for article, at in session.execute(last_runs)}
    articles = sorted(
        session.scalars(select(ArticleRow)),
        key=lambda each: -max(run_at.get(each.name, 0.0), each.current.created_at),
    )
    ids = [article.current.recipe.engine_id for article in articles[:MOST_ARTICLES]]
    engines = session.scalars(select(EngineRow).where(EngineRow.engine_id.in_(ids)))
    return sorted(engines, key=lambda engine: ids.index(engine.engine_id))
