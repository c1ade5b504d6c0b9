"""Marks each roll and each roll-out on Grafana's graphs, once."""

import html
import logging
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from http import HTTPStatus
from threading import Event, Thread
from typing import NamedTuple
from urllib.parse import urlencode

from sqlalchemy import ColumnElement, exists, select
from sqlalchemy.orm import InstrumentedAttribute, Session

from hub.grafana.client import Grafana, GrafanaError
from hub.grafana.panels import TAG
from hub.office import Office
from hub.store.database import Database
from hub.store.tables.annotations import AnnotatedRow
from hub.store.tables.rollouts import RolloutRow
from hub.store.tables.rolls import RollRow

log = logging.getLogger(__name__)

LOOK_EVERY_S = 10.0
# How far back it catches up, after an outage or when Grafana is first set up.
CATCH_UP_S = 7 * 24 * 3_600
MOST_AT_ONCE = 200
SHORT_ENGINE_ID = 12
LONGEST_STOP_S = 0.5


class Annotation(NamedTuple):
    kind: str
    subject_id: int
    from_s: float
    to_s: float
    words: str
    more_tags: tuple[str, ...] = ()

    @property
    def ending(self) -> str:
        """By which it is known again in Grafana."""
        return f" ({self.kind} {self.subject_id})"


@contextmanager
def annotating(office: Office) -> Iterator[None]:
    """Not a chore: the hub waits for those and restarts if one hangs, and Grafana must cause neither."""
    if (settings := office.settings.grafana) is None:
        yield
        return
    ended = Event()
    arguments = (office.database, Grafana(settings), ended)
    thread = Thread(target=_keep_annotating, args=arguments, name="annotations", daemon=True)
    thread.start()
    try:
        yield
    finally:
        ended.set()
        thread.join(LONGEST_STOP_S)


def _keep_annotating(database: Database, grafana: Grafana, ended: Event) -> None:
    last_trouble = None
    with closing(grafana):
        while not ended.is_set():
            trouble = None
            try:
                annotate_due(database, grafana, ended)
            except Exception as error:
                trouble = str(error)
            if trouble and trouble != last_trouble:
                log.warning("Annotations wait, and will be sent later. %s", trouble)
            last_trouble = trouble
            ended.wait(LOOK_EVERY_S)


def annotate_due(database: Database, grafana: Grafana, ended: Event) -> None:
    with database.reading() as session:
        since = time.time() - CATCH_UP_S
        due = [*_roll_outs(session, since), *_rolls(session, since)]
    for annotation in due:
        try:
            _send(grafana, annotation)
        except GrafanaError as error:
            if error.status != HTTPStatus.BAD_REQUEST:
                raise
            # Sending it again would not help, and would keep back all that follow.
            log.warning("The %s %d gets no annotation. %s", annotation.kind, annotation.subject_id, error)
        # By now the database may be in the middle of a restore.
        if ended.is_set():
            return
        with database.writing() as session:
            session.merge(AnnotatedRow(kind=annotation.kind, subject_id=annotation.subject_id))


def _send(grafana: Grafana, annotation: Annotation) -> None:
    """It looks first, since an answer may have been lost, or the hub restored from an older backup."""
    from_ms, to_ms = round(annotation.from_s * 1_000), round(annotation.to_s * 1_000)
    tags = [TAG, annotation.kind, *annotation.more_tags]
    query = urlencode({"from": from_ms, "to": to_ms, "tags": tags, "limit": 1_000}, doseq=True)
    held = grafana.ask("GET", f"/annotations?{query}")
    if not any(each.get("text", "").endswith(annotation.ending) for each in held):
        # Grafana shows an annotation's text as HTML.
        text = html.escape(annotation.words) + annotation.ending
        grafana.ask("POST", "/annotations", {"time": from_ms, "timeEnd": to_ms, "tags": tags, "text": text})


def _lacks_one(kind: str, subject_id: InstrumentedAttribute[int]) -> ColumnElement[bool]:
    return ~exists().where(AnnotatedRow.kind == kind, AnnotatedRow.subject_id == subject_id)


def _rolls(session: Session, since: float) -> Iterator[Annotation]:
    """At its start, and with no grade, which late results and reviews can change."""
    due = select(RollRow).where(RollRow.started_at >= since, _lacks_one("roll", RollRow.id))
    for roll in session.scalars(due.order_by(RollRow.started_at.desc()).limit(MOST_AT_ONCE)):
        assert roll.started is not None
        assert roll.started_at is not None
        recipe = roll.started.recipe
        words = f"{roll.kind.capitalize()} {roll.number} started on {roll.line.name}"
        if recipe.engine_id:
            words += f": {recipe.article}, engine {recipe.engine_id[:SHORT_ENGINE_ID]}"
        yield Annotation("roll", roll.id, roll.started_at, roll.started_at, words, (f"line-{roll.line_id}",))


def _roll_outs(session: Session, since: float) -> Iterator[Annotation]:
    due = select(RolloutRow).where(RolloutRow.ended_at >= since, _lacks_one("roll-out", RolloutRow.id))
    for row in session.scalars(due.limit(MOST_AT_ONCE)):
        assert row.ended_at is not None
        words = f"Roll-out of engine {row.engine_id[:SHORT_ENGINE_ID]} for {row.article}: {row.state}"
        words += f". {row.cause}" if row.cause else ""
        # The clock may have been set back meanwhile.
        yield Annotation("roll-out", row.id, row.started_at, max(row.started_at, row.ended_at), words)
