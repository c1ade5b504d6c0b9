"""Who is told of grades, and the queue of what they are told."""

from sqlalchemy import ForeignKey, Index
from sqlalchemy.orm import Mapped, mapped_column, relationship

from hub.store.tables.base import Table


class WebhookRow(Table):
    __tablename__ = "webhooks"

    id: Mapped[int] = mapped_column(primary_key=True)
    name: Mapped[str] = mapped_column(unique=True)
    # It may hold a key of the receiver's, so it is never logged either.
    url: Mapped[str]
    secret: Mapped[str]


class AnnouncedRow(Table):
    """The last that was said of a roll or a lot."""

    __tablename__ = "announced"

    roll_id: Mapped[int] = mapped_column(ForeignKey("rolls.id"), primary_key=True)
    sequence: Mapped[int]
    # A roll's verdict, or a digest of a lot's counts.
    outcome: Mapped[str]
    is_signed: Mapped[bool]


class DeliveryRow(Table):
    __tablename__ = "deliveries"
    __table_args__ = (Index(None, "webhook_id", "due_at"), Index(None, "roll_id", "webhook_id"))

    id: Mapped[int] = mapped_column(primary_key=True)
    webhook_id: Mapped[int] = mapped_column(ForeignKey("webhooks.id"))
    # None for a test.
    roll_id: Mapped[int | None] = mapped_column(ForeignKey("rolls.id"))
    roll_number: Mapped[str | None]
    event: Mapped[str]
    event_id: Mapped[str]
    body: Mapped[bytes] = mapped_column(deferred=True)
    created_at: Mapped[float] = mapped_column(index=True)
    attempts: Mapped[int] = mapped_column(default=0)
    # None once it is delivered or given up.
    due_at: Mapped[float | None]
    delivered_at: Mapped[float | None]
    # Of the last attempt.
    outcome: Mapped[str] = mapped_column(default="")

    webhook: Mapped[WebhookRow] = relationship(lazy="joined", innerjoin=True)
