"""Daily totals, repeats and shifts; webhooks and their queue."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"

INT64 = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    _add_trends()
    _add_webhooks()


def _add_trends() -> None:
    op.create_table(
        "daily_totals",
        sa.Column("facet", sa.Text(), primary_key=True),
        sa.Column("flaw_class", sa.Text(), primary_key=True),
        sa.Column("day", INT64, primary_key=True),
        sa.Column("name", sa.Text(), primary_key=True),
        *(sa.Column(name, INT64, nullable=False) for name in ("rolls", "area_mm2", "flaws", "points")),
        sa.Index("ix_daily_totals_facet_name_day", "facet", "name", "day"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "counted_rolls",
        sa.Column("roll_id", INT64, sa.ForeignKey("rolls.id"), primary_key=True),
        *(sa.Column(name, sa.LargeBinary(), nullable=False) for name in ("count", "key")),
        sa.Column("is_in_totals", sa.Boolean(), nullable=False),
    )
    op.create_table(
        "repeats",
        sa.Column("id", INT64, primary_key=True),
        sa.Column("roll_id", INT64, sa.ForeignKey("rolls.id"), nullable=False, index=True),
        sa.Column("flaw_class", sa.Text(), nullable=False),
        *(sa.Column(name, INT64, nullable=False) for name in ("day", "flaws", "across_um")),
        sa.Column("pitch_um", INT64),
        sa.Index("ix_repeats_day_id", "day", "id"),
    )
    op.create_table(
        "shifts",
        sa.Column("starts", sa.Text(), primary_key=True),
        sa.Column("name", sa.Text(), nullable=False),
    )


def _add_webhooks() -> None:
    op.create_table(
        "webhooks",
        sa.Column("id", INT64, primary_key=True),
        sa.Column("name", sa.Text(), nullable=False, unique=True),
        *(sa.Column(name, sa.Text(), nullable=False) for name in ("url", "secret")),
    )
    op.create_table(
        "announced",
        sa.Column("roll_id", INT64, sa.ForeignKey("rolls.id"), primary_key=True),
        sa.Column("sequence", INT64, nullable=False),
        sa.Column("verdict", sa.Text(), nullable=False),
        sa.Column("is_signed", sa.Boolean(), nullable=False),
    )
    op.create_table(
        "deliveries",
        sa.Column("id", INT64, primary_key=True),
        sa.Column("webhook_id", INT64, sa.ForeignKey("webhooks.id"), nullable=False),
        sa.Column("roll_id", INT64, sa.ForeignKey("rolls.id")),
        sa.Column("roll_number", sa.Text()),
        *(sa.Column(name, sa.Text(), nullable=False) for name in ("event", "event_id", "outcome")),
        sa.Column("body", sa.LargeBinary(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False, index=True),
        sa.Column("attempts", INT64, nullable=False),
        *(sa.Column(name, sa.Double()) for name in ("due_at", "delivered_at")),
        sa.Index("ix_deliveries_webhook_id_due_at", "webhook_id", "due_at"),
        sa.Index("ix_deliveries_roll_id_webhook_id", "roll_id", "webhook_id"),
    )
