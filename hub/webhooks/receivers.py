"""What an admin does with webhooks. The record of changes names them, and never their addresses."""

import time

import httpx
from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from hub.changes import Who, record_change
from hub.names import checked_name
from hub.store.tables.webhooks import DeliveryRow, WebhookRow
from hub.webhooks.signing import new_secret
from protocol.errors import InputError

MOST_WEBHOOKS = 10
LONGEST_URL = 2_000


def add_webhook(session: Session, who: Who, name: str, url: str) -> WebhookRow:
    name = checked_name(name, "a webhook")
    names = session.scalars(select(WebhookRow.name)).all()
    if name in names:
        raise InputError(f"There is a webhook named {name} already.")
    if len(names) >= MOST_WEBHOOKS:
        raise InputError(f"A hub can have up to {MOST_WEBHOOKS} webhooks.")
    webhook = WebhookRow(name=name, url=_checked_url(url), secret=new_secret())
    session.add(webhook)
    session.flush()
    record_change(session, who, "added", f"webhook {name}")
    return webhook


def change_webhook(session: Session, who: Who, webhook: WebhookRow, url: str, *, renew_secret: bool) -> None:
    """What is still queued goes to the new address."""
    webhook.url = _checked_url(url)
    if renew_secret:
        webhook.secret = new_secret()
    record_change(session, who, "changed", f"webhook {webhook.name}", "new secret" if renew_secret else "")


def remove_webhook(session: Session, who: Who, webhook: WebhookRow) -> None:
    session.execute(delete(DeliveryRow).filter_by(webhook_id=webhook.id))
    session.delete(webhook)
    record_change(session, who, "removed", f"webhook {webhook.name}")


def send_again(session: Session, who: Who, delivery: DeliveryRow) -> None:
    delivery.due_at, delivery.delivered_at, delivery.attempts = time.time(), None, 0
    record_change(session, who, "sent again", f"delivery {delivery.id} to webhook {delivery.webhook.name}")


def _checked_url(text: str) -> str:
    text = text.strip()
    wrong = InputError("A webhook's address looks like https://erp.example/rolls, or starts with http://.")
    if len(text) > LONGEST_URL:
        raise InputError(f"A webhook's address can have up to {LONGEST_URL:,} characters.")
    try:
        url = httpx.URL(text)
        if (
            url.scheme not in ("http", "https")
            or not url.host
            or " " in text
            or not 0 < (url.port or 1) < 2**16
        ):
            raise wrong
    except (httpx.InvalidURL, ValueError):
        raise wrong from None
    if url.userinfo:
        raise InputError("Leave the name and password out of the address. The signature proves the sender.")
    return text
