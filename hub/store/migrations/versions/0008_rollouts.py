"""Roll-outs of engines, and what each machine has been given."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"

INT64 = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "rollouts",
        sa.Column("id", INT64, primary_key=True),
        sa.Column("article", sa.Text(), nullable=False),
        sa.Column("engine_id", sa.Text(), nullable=False),
        sa.Column("who", sa.Text(), nullable=False),
        sa.Column("started_at", sa.Double(), nullable=False),
        sa.Column("ended_at", sa.Double()),
        sa.Column("state", sa.Text(), nullable=False, index=True),
        sa.Column("share", sa.Double(), nullable=False),
        sa.Column("cause", sa.Text()),
        sa.Column("cancelled_by", sa.Text()),
    )
    op.create_table(
        "rollout_notes",
        sa.Column("id", INT64, primary_key=True),
        sa.Column("rollout_id", INT64, sa.ForeignKey("rollouts.id"), nullable=False, index=True),
        sa.Column("at", sa.Double(), nullable=False),
        sa.Column("text", sa.Text(), nullable=False),
    )
    op.create_table(
        "rollout_steps",
        sa.Column("id", INT64, primary_key=True),
        sa.Column("rollout_id", INT64, sa.ForeignKey("rollouts.id"), nullable=False, index=True),
        sa.Column("machine", sa.Text(), nullable=False),
        sa.Column("turn", sa.Text(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("detail", sa.Text(), nullable=False),
    )
    op.create_table(
        "rollout_switches",
        sa.Column("id", INT64, primary_key=True),
        sa.Column("rollout_id", INT64, sa.ForeignKey("rollouts.id"), nullable=False, index=True),
        sa.Column("line_id", INT64, sa.ForeignKey("lines.id"), nullable=False),
        sa.Column("recipe_id", INT64, sa.ForeignKey("recipes.id"), nullable=False),
    )
    op.create_table(
        "accesses",
        sa.Column("public_key", sa.Text(), primary_key=True),
        sa.Column("access", sa.LargeBinary(), nullable=False),
    )
    op.create_table(
        "proofs",
        sa.Column("public_key", sa.Text(), primary_key=True),
        sa.Column("engine_id", sa.Text(), primary_key=True),
    )
