"""Works through the queue. A delivery is marked only after its answer, so it arrives at least once."""

import asyncio
import logging
import ssl
import time
from collections.abc import Sequence
from functools import cache

import httpx
from sqlalchemy import delete, select
from sqlalchemy.orm import Session, aliased, undefer

from hub.store.database import Database
from hub.store.tables.webhooks import DeliveryRow, WebhookRow
from hub.webhooks.signing import signed_headers

log = logging.getLogger(__name__)

LONGEST_ANSWER_S = 10.0
LONGEST_ROUND_S = 3
FIRST_WAIT_S = 10
LONGEST_WAIT_S = 3_600
# With those waits it is three days, which outlasts a weekend.
MOST_ATTEMPTS = 80
KEPT_DAYS = 90


def send_due(database: Database) -> None:
    """One round. Each receiver gets one delivery at a time, and sits out the round after a failure."""
    with database.reading() as session:
        webhook_ids = session.scalars(select(WebhookRow.id)).all()
    ends_s = time.monotonic() + LONGEST_ROUND_S
    while time.monotonic() < ends_s:
        with database.reading() as session:
            due = [delivery for each in webhook_ids if (delivery := _next_due(session, each))]
        if not due:
            return
        answers = list(zip(due, asyncio.run(_post_all(due)), strict=True))
        with database.writing() as session:
            for delivery, (arrived, outcome) in answers:
                _note(session, delivery, arrived, outcome)
            old = DeliveryRow.created_at < time.time() - KEPT_DAYS * 86_400
            session.execute(delete(DeliveryRow).where(old, DeliveryRow.due_at.is_(None)))
        webhook_ids = [delivery.webhook_id for delivery, (arrived, _) in answers if arrived]


def _next_due(session: Session, webhook_id: int) -> DeliveryRow | None:
    """A roll's events go in order, or a late provisional grade could overwrite the signed one."""
    earlier = aliased(DeliveryRow)
    held_up = select(earlier.id).where(
        earlier.roll_id == DeliveryRow.roll_id,
        earlier.webhook_id == DeliveryRow.webhook_id,
        earlier.id < DeliveryRow.id,
        earlier.due_at.is_not(None),
    )
    due = select(DeliveryRow).filter_by(webhook_id=webhook_id).where(DeliveryRow.due_at <= time.time())
    due = due.where(~held_up.exists()).order_by(DeliveryRow.due_at).options(undefer(DeliveryRow.body))
    return session.scalar(due.limit(1))


def _note(session: Session, sent: DeliveryRow, arrived: bool, outcome: str) -> None:
    delivery = session.get(DeliveryRow, sent.id)
    # Its webhook may have been removed meanwhile.
    if delivery is None or delivery.event_id != sent.event_id:
        return
    delivery.attempts += 1
    delivery.outcome, delivery.due_at = outcome, None
    if arrived:
        delivery.delivered_at = time.time()
        return
    # A test is for the admin who is watching, so it gets one attempt.
    if delivery.roll_id is not None and delivery.attempts < MOST_ATTEMPTS:
        delivery.due_at = time.time() + min(FIRST_WAIT_S * 2 ** (delivery.attempts - 1), LONGEST_WAIT_S)
    after = "It will be tried again." if delivery.due_at else "It was given up."
    log.warning(
        "Webhook %s did not take delivery %d: %s. %s", delivery.webhook.name, delivery.id, outcome, after
    )


async def _post_all(deliveries: Sequence[DeliveryRow]) -> list[tuple[bool, str]]:
    # The bare transport follows no redirect, takes no proxy from the environment, and logs no address.
    async with httpx.AsyncHTTPTransport(verify=_trust()) as transport:
        return await asyncio.gather(*(_post(transport, delivery) for delivery in deliveries))


async def _post(transport: httpx.AsyncHTTPTransport, delivery: DeliveryRow) -> tuple[bool, str]:
    """Whether it arrived, and what happened, in words of our own that can hold no secret."""
    webhook = delivery.webhook
    headers = signed_headers(webhook.secret, delivery.event_id, time.time(), delivery.body)
    headers |= {"Content-Type": "application/json", "User-Agent": "rollsight"}
    request = httpx.Request("POST", webhook.url, headers=headers, content=delivery.body)
    try:
        response = await asyncio.wait_for(transport.handle_async_request(request), LONGEST_ANSWER_S)
        await response.aclose()
    except asyncio.TimeoutError:
        return False, f"no answer in {LONGEST_ANSWER_S:g} s"
    except (httpx.ConnectError, UnicodeError) as error:
        is_untrusted = "CERTIFICATE_VERIFY_FAILED" in str(error)
        return False, "its certificate is not trusted" if is_untrusted else "could not connect"
    except (httpx.TransportError, OSError):
        return False, "the connection broke"
    remark = ", a redirect, which is not followed" if response.is_redirect else ""
    return response.is_success, f"answered {response.status_code}{remark}"


@cache
def _trust() -> ssl.SSLContext:
    """The system's authorities, where a mill's own can be added."""
    return ssl.create_default_context()
