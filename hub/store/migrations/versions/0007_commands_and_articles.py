"""Operators' commands and alarms; articles, colourways and their learning."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"

INT64 = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.add_column("nodes", sa.Column("ready_engine_id", sa.Text()))
    op.create_table(
        "commands",
        sa.Column("id", INT64, primary_key=True),
        sa.Column("uuid", sa.Text(), nullable=False, unique=True),
        sa.Column("line_id", INT64, sa.ForeignKey("lines.id"), nullable=False, index=True),
        sa.Column("node_id", INT64, sa.ForeignKey("nodes.id"), nullable=False),
        sa.Column("who", sa.Text(), nullable=False),
        sa.Column("at", sa.Double(), nullable=False),
        sa.Column("ends", sa.Text()),
        sa.Column("starts", sa.LargeBinary()),
        sa.Column("outcome", sa.Text(), index=True),
        sa.Column("refusal", sa.Text()),
    )
    op.create_table(
        "alarms",
        sa.Column("id", INT64, primary_key=True),
        sa.Column("line_id", INT64, sa.ForeignKey("lines.id"), nullable=False, index=True),
        sa.Column("text", sa.Text(), nullable=False),
        sa.Column("raised_at", sa.Double(), nullable=False),
        sa.Column("cleared_at", sa.Double()),
        sa.Column("acknowledged_at", sa.Double()),
        sa.Column("acknowledged_by", sa.Text()),
        sa.Column("is_shown", sa.Boolean(), nullable=False, index=True),
    )
    op.create_table(
        "articles",
        sa.Column("id", INT64, primary_key=True),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("key", sa.Text(), nullable=False, unique=True),
        sa.Column("description", sa.Text(), nullable=False),
        sa.Column("search_text", sa.Text(), nullable=False),
        sa.Column("recipe_id", INT64, sa.ForeignKey("recipes.id"), nullable=False),
    )
    op.create_table(
        "colourways",
        sa.Column("id", INT64, primary_key=True),
        sa.Column("article_id", INT64, sa.ForeignKey("articles.id"), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.UniqueConstraint("article_id", "key"),
    )
    op.create_table(
        "dyes",
        sa.Column("colourway_id", INT64, sa.ForeignKey("colourways.id"), primary_key=True),
        sa.Column("line_id", INT64, sa.ForeignKey("lines.id"), primary_key=True),
        sa.Column("dye", sa.LargeBinary()),
        sa.Column("roll_id", INT64, sa.ForeignKey("rolls.id"), nullable=False),
        sa.Column("at", sa.Double(), nullable=False),
    )
    op.create_table(
        "samples",
        sa.Column("id", INT64, primary_key=True),
        sa.Column("node_id", INT64, sa.ForeignKey("nodes.id"), nullable=False),
        sa.Column("pixels", INT64, nullable=False),
        sa.Column("clean_only", sa.Boolean(), nullable=False),
        sa.Column("asked_at", sa.Double(), nullable=False),
        sa.Column("is_wanted", sa.Boolean(), nullable=False, index=True),
        sa.Column("frames_had", INT64, nullable=False),
        sa.Column("frames", INT64),
        sa.Column("mm_per_px", sa.Double()),
    )
    op.create_table(
        "lessons",
        sa.Column("id", INT64, primary_key=True),
        sa.Column("article_id", INT64, sa.ForeignKey("articles.id"), nullable=False, index=True),
        sa.Column("sample_id", INT64, sa.ForeignKey("samples.id")),
        sa.Column("line_id", INT64, sa.ForeignKey("lines.id")),
        sa.Column("who", sa.Text(), nullable=False),
        sa.Column("asked_at", sa.Double(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False, index=True),
        sa.Column("cause", sa.Text(), nullable=False),
        sa.Column("job_id", INT64),
    )
