"""Starting a roll-out, and making sure that it ends in one of two ways: on every line, or on none."""

import hashlib
import logging
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack, suppress
from threading import Thread

from sqlalchemy import select

from hub import locks
from hub.articles.catalogue import article_named
from hub.changes import Who
from hub.engine_store import engine_path
from hub.office import Office
from hub.recipes import check_suits, find_engine
from hub.rollout.plan import plan_for
from hub.rollout.record import complete, roll_back
from hub.rollout.stages import Pace, RolloutCancelledError, RolloutFailedError, Stages
from hub.store.tables.rollouts import RolloutRow, RolloutStepRow
from protocol.errors import InputError

log = logging.getLogger(__name__)

USUAL_PACE = Pace()


def roll_out(
    office: Office,
    who: Who,
    article: str,
    engine_id: str,
    on_progress: Callable[[float, str], None] = lambda share, line: None,
    is_cancelled: Callable[[], bool] = lambda: False,
    pace: Pace = USUAL_PACE,
) -> RolloutRow:
    """Returns once it is done or rolled back, which may take a whole roll. It needs the hub's SSH key."""
    return _begin(office, who, article, engine_id, on_progress, is_cancelled, pace)[1]()


def start_rollout(office: Office, who: Who, article: str, engine_id: str, pace: Pace = USUAL_PACE) -> int:
    """The same in a thread. Gives its id at once."""
    rollout_id, finish = _begin(office, who, article, engine_id, lambda *_: None, lambda: False, pace)
    Thread(target=finish, name=f"roll-out {rollout_id}", daemon=True).start()
    return rollout_id


def undo_abandoned(office: Office) -> None:
    """Rolls back those whose process has died, which the system shows by freeing their lock."""
    with office.database.reading() as session:
        articles = set(session.scalars(select(RolloutRow.article).filter_by(state="running")))
    for article in articles:
        with suppress(InputError), _lock_of(office, article, 0):
            _undo_running(office, article)


def _begin(
    office: Office,
    who: Who,
    name: str,
    engine_id: str,
    on_progress: Callable[[float, str], None],
    is_cancelled: Callable[[], bool],
    pace: Pace,
) -> tuple[int, Callable[[], RolloutRow]]:
    with office.database.reading() as session:
        recipe, engine = article_named(session, name).current.recipe, find_engine(session, engine_id)
    if engine is None or not (engine_file := engine_path(office, engine)).exists():
        raise InputError(f"The hub has no engine {engine_id[:12]}.")
    check_suits(engine, recipe)
    name = recipe.article
    with ExitStack() as opening:
        opening.enter_context(_lock_of(office, name, locks.BRIEF_WAIT_S))
        _undo_running(office, name)
        with office.database.writing() as session:
            plan = plan_for(session, article_named(session, name), pace.lines_per_batch)
            rollout = RolloutRow(
                article=name, engine_id=engine_id, who=str(who), started_at=time.time(), state="running"
            )
            session.add(rollout)
            session.flush()
            session.add_all(
                RolloutStepRow(rollout_id=rollout.id, machine=machine.name, turn=turn, state="waiting")
                for turn, machines in plan.turns().items()
                for machine in machines
            )
        lock = opening.pop_all()

    def finish() -> RolloutRow:
        with lock:
            return _run(Stages(office, rollout, engine_file, plan, pace, on_progress, is_cancelled))

    return rollout.id, finish


def _run(stages: Stages) -> RolloutRow:
    state, cause = "done", ""
    try:
        stages.run()
    except RolloutCancelledError:
        state = "cancelled"
    except RolloutFailedError as error:
        state, cause = "failed", str(error)
    # Whatever went wrong, no line may be left with an engine that was not seen through.
    except Exception as error:
        log.exception("A roll-out failed")
        state, cause = "failed", f"The hub failed: {error!r}"
    with stages.office.database.writing() as session:
        rollout = session.get_one(RolloutRow, stages.rollout.id)
        if state == "done":
            complete(session, rollout)
        else:
            roll_back(
                session, rollout, state, cause or f"Cancelled by {rollout.cancelled_by or rollout.who}."
            )
    return rollout


def _undo_running(office: Office, article: str) -> None:
    with office.database.writing() as session:
        for rollout in session.scalars(select(RolloutRow).filter_by(state="running", article=article)).all():
            roll_back(session, rollout, "failed", "The process that ran this roll-out stopped.")


def _lock_of(office: Office, article: str, longest_wait_s: float) -> AbstractContextManager[None]:
    (folder := office.settings.folder / "rollouts").mkdir(exist_ok=True)
    path = folder / f"{hashlib.sha256(article.encode()).hexdigest()[:16]}.lock"
    return locks.held(path, longest_wait_s, f"An engine is already being rolled out for {article}.")
