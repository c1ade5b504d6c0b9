"""Queues an event in the same transaction as the change that it tells of, so that none is lost."""

import time
import uuid
from collections.abc import Iterable
from datetime import datetime
from typing import Literal

from pydantic import BaseModel
from sqlalchemy import select
from sqlalchemy.orm import Session

from hub.documents.as_json import RollHeading, roll_heading
from hub.documents.particulars import local_time, particulars_of
from hub.lots.as_json import LotJson
from hub.lots.lot import Lot
from hub.review.view import RollView, digest_of
from hub.store.tables.rolls import RollRow
from hub.store.tables.webhooks import AnnouncedRow, DeliveryRow, WebhookRow

EventType = Literal["roll.graded", "roll.signed", "roll.reopened", "lot.ended", "lot.changed", "test"]


class Event(BaseModel):
    type: EventType
    timestamp: datetime
    # Counts a roll's or a lot's events from 1. A receiver keeps the highest.
    sequence: int
    data: RollHeading | LotJson | None


def announce_roll(session: Session, roll: RollRow, view: RollView) -> None:
    if roll.is_open:
        return
    last = session.get(AnnouncedRow, roll.id)
    is_signed, verdict = view.sign_off is not None, view.grade.verdict
    event_type: EventType
    if is_signed != (last is not None and last.is_signed):
        event_type = "roll.signed" if is_signed else "roll.reopened"
    elif last is None or last.outcome != verdict:
        event_type = "roll.graded"
    else:
        return
    _announce(session, event_type, roll_heading(particulars_of(session, view)), verdict, is_signed=is_signed)


def announce_lot(session: Session, lot: Lot) -> None:
    if lot.row.is_open:
        return
    last, tally = session.get(AnnouncedRow, lot.row.id), lot.tally
    outcome = digest_of((lot.state, lot.count, tally.good, tally.bad, tally.grades))
    if last is None or last.outcome != outcome:
        _announce(session, "lot.changed" if last else "lot.ended", LotJson.of(lot), outcome, is_signed=False)


def _announce(
    session: Session, event_type: EventType, data: RollHeading | LotJson, outcome: str, *, is_signed: bool
) -> None:
    last = session.get(AnnouncedRow, data.id)
    sequence = last.sequence + 1 if last else 1
    session.merge(AnnouncedRow(roll_id=data.id, sequence=sequence, outcome=outcome, is_signed=is_signed))
    _queue(session, session.scalars(select(WebhookRow)).all(), event_type, sequence, data)


def queue_test(session: Session, webhook: WebhookRow) -> DeliveryRow:
    [delivery] = _queue(session, [webhook], "test", 0, None)
    return delivery


def _queue(
    session: Session,
    webhooks: Iterable[WebhookRow],
    event_type: EventType,
    sequence: int,
    roll: RollHeading | LotJson | None,
) -> list[DeliveryRow]:
    now = time.time()
    event = Event(type=event_type, timestamp=local_time(now), sequence=sequence, data=roll)
    deliveries = [
        DeliveryRow(
            webhook=webhook,
            roll_id=roll.id if roll else None,
            roll_number=roll.number if roll else None,
            event=event_type,
            event_id=f"msg_{uuid.uuid4().hex}",
            body=event.model_dump_json().encode(),
            created_at=now,
            due_at=now,
        )
        for webhook in webhooks
    ]
    session.add_all(deliveries)
    session.flush()
    return deliveries
