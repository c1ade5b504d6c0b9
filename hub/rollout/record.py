"""A roll-out's rows. They hold all that is needed to undo it, whatever becomes of its process."""

import time
from collections.abc import Iterable

from msgspec.structs import replace
from sqlalchemy import select, update
from sqlalchemy.orm import Session

from hub.articles.catalogue import article_named
from hub.changes import Who, record_change
from hub.recipes import lines_running, with_engine
from hub.store.tables.lines import LineRow, RecipeRow
from hub.store.tables.rollouts import RolloutNoteRow, RolloutRow, RolloutStepRow, SwitchRow
from protocol.errors import InputError


def add_note(session: Session, rollout_id: int, text: str) -> None:
    session.add(RolloutNoteRow(rollout_id=rollout_id, at=time.time(), text=text))


def cancel_rollout(session: Session, who: Who, rollout_id: int) -> None:
    """It stops, and is rolled back, within seconds."""
    rollout = session.get_one(RolloutRow, rollout_id)
    if rollout.state != "running":
        raise InputError("That roll-out has ended. To undo it, roll the earlier engine out.")
    rollout.cancelled_by = str(who)


def switch_lines(session: Session, rollout: RolloutRow, line_ids: Iterable[int] | None = None) -> set[int]:
    """Of these lines, or of all, those that still run the article. Each keeps its other settings."""
    chosen = None if line_ids is None else set(line_ids)
    switched = set()
    for line in lines_running(session, article_named(session, rollout.article)):
        if line.wanted and (chosen is None or line.id in chosen):
            switched.add(line.id)
            if line.wanted.recipe.engine_id != rollout.engine_id:
                session.add(SwitchRow(rollout_id=rollout.id, line_id=line.id, recipe_id=line.wanted.id))
                line.wanted = with_engine(session, line.wanted, rollout.engine_id)
    return switched


def complete(session: Session, rollout: RolloutRow) -> None:
    """Also for lines that have changed to the article since the roll-out began."""
    switch_lines(session, rollout)
    article = article_named(session, rollout.article)
    article.current = with_engine(session, article.current, rollout.engine_id)
    rollout.share = 1.0
    _end(session, rollout, "done", f"{rollout.article} now runs on the engine {rollout.engine_id[:12]}.")


def roll_back(session: Session, rollout: RolloutRow, state: str, cause: str) -> None:
    for switch in session.scalars(select(SwitchRow).filter_by(rollout_id=rollout.id)).all():
        line, earlier = session.get_one(LineRow, switch.line_id), session.get_one(RecipeRow, switch.recipe_id)
        now = line.wanted
        # A line that has moved on to something else stays there.
        if now and (now.article, now.recipe.engine_id) == (earlier.article, rollout.engine_id):
            undone = replace(now.recipe, version=earlier.version, engine_id=earlier.recipe.engine_id)
            is_as_switched = undone == earlier.recipe
            line.wanted = earlier if is_as_switched else with_engine(session, now, earlier.recipe.engine_id)
            add_note(session, rollout.id, f"{line.name} has its earlier engine again from its next roll.")
    switched = update(RolloutStepRow).filter_by(rollout_id=rollout.id, state="switched")
    session.execute(switched.values(state="rolled back"))
    rollout.cause = cause
    _end(session, rollout, state, f"Rolled back. {cause}")


def _end(session: Session, rollout: RolloutRow, state: str, last_words: str) -> None:
    rollout.state, rollout.ended_at = state, time.time()
    add_note(session, rollout.id, last_words)
    action = "rolled an engine out for" if state == "done" else "tried to roll an engine out for"
    record_change(session, rollout.who, action, f"article {rollout.article}", last_words)
