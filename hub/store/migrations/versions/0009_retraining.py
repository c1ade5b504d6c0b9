"""Data sets, jobs, the registry and drift."""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"

INT64 = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "pictures",
        sa.Column("id", INT64, primary_key=True),
        sa.Column("article", sa.Text(), nullable=False, index=True),
        sa.Column("sha256", sa.Text(), nullable=False),
        sa.Column("roll", sa.Text(), nullable=False),
        sa.Column("picture", sa.LargeBinary(), nullable=False),
        sa.Column("is_kept", sa.Boolean(), nullable=False),
        sa.UniqueConstraint("sha256", "article"),
    )
    op.create_table(
        "sampled_rolls",
        sa.Column("roll_id", INT64, sa.ForeignKey("rolls.id"), primary_key=True),
        sa.Column("sample_id", INT64, index=True),
    )
    op.create_table(
        "roll_parts",
        sa.Column("article", sa.Text(), primary_key=True),
        sa.Column("roll", sa.Text(), primary_key=True),
        sa.Column("is_held_out", sa.Boolean(), nullable=False),
    )
    op.create_table(
        "data_sets",
        sa.Column("id", INT64, primary_key=True),
        sa.Column("article", sa.Text(), nullable=False),
        sa.Column("version", INT64, nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("pictures", sa.LargeBinary(), nullable=False),
        sa.Column("counts", sa.LargeBinary(), nullable=False),
        sa.UniqueConstraint("article", "version"),
    )
    op.create_table(
        "retraining_policies",
        sa.Column("article", sa.Text(), primary_key=True),
        sa.Column("after_reviews", INT64),
        sa.Column("is_automatic", sa.Boolean(), nullable=False),
        sa.Column("naming_minutes", sa.Double(), nullable=False),
        sa.Column("last_review_id", INT64, nullable=False),
    )
    op.create_table(
        "jobs",
        sa.Column("id", INT64, primary_key=True),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("article", sa.Text(), nullable=False, index=True),
        sa.Column("who", sa.Text(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("order", sa.LargeBinary(), nullable=False),
        sa.Column("data_set_id", INT64, sa.ForeignKey("data_sets.id"), nullable=False),
        sa.Column("after_id", INT64, index=True),
        sa.Column("state", sa.Text(), nullable=False, index=True),
        sa.Column("step", sa.Text(), nullable=False),
        sa.Column("share", sa.Double(), nullable=False),
        sa.Column("curve", sa.LargeBinary(), nullable=False),
        sa.Column("cause", sa.Text()),
        sa.Column("ended_at", sa.Double()),
        sa.Column("engine_id", sa.Text()),
        sa.Column("ticket", sa.Text()),
        sa.Column("events_read", INT64, nullable=False),
        sa.Column("interruptions", INT64, nullable=False),
        sa.Column("runner", sa.Text()),
        sa.Column("approved_by", sa.Text()),
        sa.Column("rollout_id", INT64),
    )
    op.create_table(
        "job_lines",
        sa.Column("id", INT64, primary_key=True),
        sa.Column("job_id", INT64, sa.ForeignKey("jobs.id"), nullable=False, index=True),
        sa.Column("at", sa.Double(), nullable=False),
        sa.Column("line", sa.Text(), nullable=False),
    )
    op.create_table(
        "registry",
        sa.Column("id", INT64, primary_key=True),
        sa.Column("article", sa.Text(), nullable=False),
        sa.Column("engine_id", sa.Text(), nullable=False),
        sa.Column("parent_engine_id", sa.Text()),
        sa.Column("job_id", INT64, sa.ForeignKey("jobs.id"), nullable=False),
        sa.Column("comparison", sa.LargeBinary()),
        sa.UniqueConstraint("article", "engine_id"),
    )
    op.create_table(
        "roll_signs",
        sa.Column("id", INT64, primary_key=True),
        sa.Column("roll_id", INT64, sa.ForeignKey("rolls.id"), nullable=False, index=True),
        sa.Column("line_id", INT64, sa.ForeignKey("lines.id"), nullable=False, index=True),
        sa.Column("camera", sa.Text(), nullable=False),
        sa.Column("engine_id", sa.Text(), nullable=False),
        sa.Column("revision", INT64, nullable=False),
        sa.Column("score", sa.Double(), nullable=False),
        sa.Column("forwarded_percent", sa.Double(), nullable=False),
        sa.Column("brightness", sa.Double(), nullable=False),
        sa.Column("focus", sa.Double(), nullable=False),
        sa.Column("starts_afresh", sa.Boolean(), nullable=False),
    )
