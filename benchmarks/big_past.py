"""What else piles up beside years of rolls: reviews, articles, jobs, roll-outs, alarms and deliveries."""

import time
from collections.abc import Iterable, Sequence
from typing import Any
from uuid import uuid4

from sqlalchemy import insert, select
from sqlalchemy.orm import Session

from hub.articles.importing import Listed, import_articles
from hub.changes import TERMINAL
from hub.jobs.words import Order
from hub.store.tables.accounts import ChangeRow
from hub.store.tables.base import Table
from hub.store.tables.files import EngineRow
from hub.store.tables.jobs import DataSetRow, JobLineRow, JobRow, RegisteredRow, RollSignsRow
from hub.store.tables.lines import AlarmRow, CommandRow
from hub.store.tables.reviews import ReviewRow
from hub.store.tables.rollouts import RolloutNoteRow, RolloutRow, RolloutStepRow
from hub.store.tables.rolls import RollRow
from hub.store.tables.webhooks import DeliveryRow, WebhookRow
from protocol.roll.review import Review

REVIEWS_A_ROLL = 10
COLOURWAYS = 30
ROLLS_A_RETRAINING = 100
LOG_LINES = 500
# The hub keeps deliveries for 90 days.
DELIVERIES = 18_000


def add_past(session: Session, cameras: Sequence[str]) -> None:
    columns = (RollRow.id, RollRow.line_id, RollRow.number, RollRow.article, RollRow.signed_at)
    signed = session.execute(select(*columns).where(RollRow.signed_at.is_not(None))).all()
    articles = list(dict.fromkeys(session.scalars(select(RollRow.article).order_by(RollRow.id))))
    colourways = [f"Shade {number}" for number in range(COLOURWAYS)]
    import_articles(session, TERMINAL, [Listed(name, name, colourways) for name in articles])
    _for_each_roll(session, signed, cameras)
    _retrainings(session, articles, len(signed) // ROLLS_A_RETRAINING)


def _add(session: Session, table: type[Table], rows: Iterable[dict[str, Any]], **shared: Any) -> None:
    if listed := list(rows):
        session.connection().execute(insert(table).values(**shared), listed)


def _for_each_roll(session: Session, rolls: Sequence[Any], cameras: Sequence[str]) -> None:
    now = time.time()
    done = {"who": TERMINAL, "at": now}
    reviews = ({"roll_id": roll.id} for roll in rolls for _ in range(REVIEWS_A_ROLL))
    _add(session, ReviewRow, reviews, **done, review=Review("confirm", ("0" * 12,)), flaw_count=1)
    changes = ({"subject": f"roll {roll.number}"} for roll in rolls)
    _add(session, ChangeRow, changes, **done, action="signed off", detail="pass, 90 points")
    commands = ({"uuid": str(uuid4()), "line_id": roll.line_id} for roll in rolls)
    _add(session, CommandRow, commands, **done, node_id=1, ends="a roll", outcome="applied")
    alarms = ({"line_id": roll.line_id} for roll in rolls)
    _add(session, AlarmRow, alarms, text="dark picture", raised_at=now, cleared_at=now, is_shown=False)
    signs = ({"roll_id": r.id, "line_id": r.line_id, "camera": camera} for r in rolls for camera in cameras)
    usual = {"score": 0, "forwarded_percent": 0.03, "brightness": 128, "focus": 1}
    _add(session, RollSignsRow, signs, **usual, engine_id="engine", revision=0)

    # Every delivery is over, so nothing is ever sent.
    session.add(webhook := WebhookRow(name="ERP", url="http://erp.invalid/", secret="whsec_"))
    session.flush()
    told = ({"roll_id": roll.id, "roll_number": roll.number} for roll in rolls[-DELIVERIES:])
    event = {"event": "roll.signed", "event_id": "msg", "body": bytes(600)}
    _add(session, DeliveryRow, told, **event, webhook_id=webhook.id, created_at=now, delivered_at=now)


def _retrainings(session: Session, articles: Sequence[str], count: int) -> None:
    now, numbers = time.time(), range(1, count + 1)
    made = [
        {"id": n, "article": articles[(n - 1) % len(articles)], "engine_id": f"{n:064x}"} for n in numbers
    ]
    engines = ({"engine_id": each["engine_id"], "name": each["article"]} for each in made)
    _add(session, EngineRow, engines, size_bytes=700_000, added_at=now)
    counts = dict.fromkeys(("confirmed", "dismissed", "clean", "rolls"), (40, 10))
    data_sets = ({"id": each["id"], "article": each["article"], "version": each["id"]} for each in made)
    _add(session, DataSetRow, data_sets, created_at=now, pictures=(), counts=counts)
    ended = {"who": TERMINAL, "state": "done", "share": 1, "ended_at": now}
    jobs = (each | {"data_set_id": each["id"]} for each in made)
    _add(session, JobRow, jobs, **ended, kind="learn", created_at=now, order=Order("learn", 60))
    _add(session, RegisteredRow, (each | {"job_id": each["id"]} for each in made))
    _add(session, RolloutRow, made, **ended, started_at=now)
    log = range(LOG_LINES)
    _add(session, JobLineRow, ({"line": f"Step {n}"} for n in log), job_id=1, at=now)
    _add(session, RolloutNoteRow, ({"text": f"Step {n}"} for n in log), rollout_id=1, at=now)
    steps = ({"machine": f"node-{n}"} for n in log)
    _add(session, RolloutStepRow, steps, rollout_id=1, turn="batch 1", state="switched")
