"""Webhooks and their deliveries."""

from datetime import datetime
from typing import Annotated, Literal

from fastapi import APIRouter, Form, Request, Response
from pydantic import BaseModel, Field
from sqlalchemy import select

from hub.documents.particulars import local_time
from hub.roles import Role
from hub.store.paging import page_of
from hub.store.tables.webhooks import DeliveryRow, WebhookRow
from hub.web.access import Admin, needs
from hub.web.pages import Paged, Paging, Reading, RowId, TheOffice, found, page, see
from hub.web.shapes import Body
from hub.webhooks import receivers
from hub.webhooks.events import queue_test

router = APIRouter(dependencies=[needs(Role.ADMIN)], tags=["Webhooks"])

PAGE = "/settings/webhooks"


class NewWebhook(Body):
    name: str
    url: str


class WebhookChange(Body):
    url: str
    renew_secret: bool = False


class Webhook(NewWebhook, from_attributes=True):
    id: int
    secret: str = Field(description="The key that its deliveries are signed with.")


class Delivery(BaseModel):
    id: int
    webhook: str
    event: str
    event_id: str
    roll_id: int | None
    roll_number: str | None
    state: Literal["waiting", "delivered", "failed"]
    attempts: int
    outcome: str = Field(description="Of the last attempt.")
    created_at: datetime
    due_at: datetime | None


def _delivery(row: DeliveryRow) -> Delivery:
    return Delivery(
        id=row.id,
        webhook=row.webhook.name,
        event=row.event,
        event_id=row.event_id,
        roll_id=row.roll_id,
        roll_number=row.roll_number,
        state="waiting" if row.due_at else "delivered" if row.delivered_at else "failed",
        attempts=row.attempts,
        outcome=row.outcome,
        created_at=local_time(row.created_at),
        due_at=local_time(row.due_at) if row.due_at else None,
    )


@router.get("/api/webhooks")
def list_webhooks(session: Reading) -> list[Webhook]:
    """All webhooks. There are ten at most."""
    return [
        Webhook.model_validate(row) for row in session.scalars(select(WebhookRow).order_by(WebhookRow.id))
    ]


@router.post("/api/webhooks", status_code=201)
def add_webhook(office: TheOffice, user: Admin, new: NewWebhook) -> Webhook:
    """Adds a webhook, which is told of each roll and lot from now on."""
    with office.database.writing() as session:
        return Webhook.model_validate(receivers.add_webhook(session, user, new.name, new.url))


@router.put("/api/webhooks/{webhook_id}")
def change_webhook(office: TheOffice, user: Admin, webhook_id: RowId, change: WebhookChange) -> Webhook:
    """Changes its address or its secret, also for the deliveries that are waiting."""
    with office.database.writing() as session:
        webhook = found(session, WebhookRow, webhook_id, "webhook")
        receivers.change_webhook(session, user, webhook, change.url, renew_secret=change.renew_secret)
        return Webhook.model_validate(webhook)


@router.delete("/api/webhooks/{webhook_id}", status_code=204)
def remove_webhook(office: TheOffice, user: Admin, webhook_id: RowId) -> None:
    """Removes it, with all its deliveries."""
    with office.database.writing() as session:
        receivers.remove_webhook(session, user, found(session, WebhookRow, webhook_id, "webhook"))


@router.post("/api/webhooks/{webhook_id}/test", status_code=202)
def send_test_event(office: TheOffice, webhook_id: RowId) -> Delivery:
    """Queues a `test` event, which is tried once."""
    with office.database.writing() as session:
        return _delivery(queue_test(session, found(session, WebhookRow, webhook_id, "webhook")))


@router.get("/api/deliveries")
def list_deliveries(session: Reading, paging: Paging, undelivered: bool = False) -> Paged[Delivery]:
    """Deliveries to all webhooks, newest first."""
    query = (
        select(DeliveryRow).where(DeliveryRow.delivered_at.is_(None)) if undelivered else select(DeliveryRow)
    )
    rows = page_of(session, query, [DeliveryRow.id], paging.after, paging.limit, descending=True)
    return Paged(items=[_delivery(row) for row in rows.items], next=rows.next)


@router.post("/api/deliveries/{delivery_id}/resend", status_code=202)
def resend_delivery(office: TheOffice, user: Admin, delivery_id: RowId) -> Delivery:
    """Queues it again at once, with the same event id and body."""
    with office.database.writing() as session:
        delivery = found(session, DeliveryRow, delivery_id, "delivery")
        receivers.send_again(session, user, delivery)
        return _delivery(delivery)


@router.get(PAGE)
def webhooks_page(request: Request, session: Reading, paging: Paging, undelivered: bool = False) -> Response:
    deliveries = list_deliveries(session, paging, undelivered)
    return page(request, "webhooks.html", webhooks=list_webhooks(session), deliveries=deliveries)


@router.post(PAGE)
def add_by_form(office: TheOffice, user: Admin, new: Annotated[NewWebhook, Form()]) -> Response:
    add_webhook(office, user, new)
    return see(PAGE)


@router.post(PAGE + "/{webhook_id}")
def change_by_form(
    office: TheOffice, user: Admin, webhook_id: RowId, change: Annotated[WebhookChange, Form()]
) -> Response:
    change_webhook(office, user, webhook_id, change)
    return see(PAGE)


@router.post(PAGE + "/{webhook_id}/remove")
def remove_by_form(office: TheOffice, user: Admin, webhook_id: RowId) -> Response:
    remove_webhook(office, user, webhook_id)
    return see(PAGE)


@router.post(PAGE + "/{webhook_id}/test")
def send_test_by_form(office: TheOffice, webhook_id: RowId) -> Response:
    send_test_event(office, webhook_id)
    return see(PAGE)


@router.post(PAGE + "/deliveries/{delivery_id}/resend")
def send_again_by_form(office: TheOffice, user: Admin, delivery_id: RowId) -> Response:
    resend_delivery(office, user, delivery_id)
    return see(PAGE)
