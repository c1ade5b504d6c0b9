"""Records that were set aside, each odometer's block of epochs, and a node's alarms and device."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"

INT64 = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    with op.batch_alter_table("records") as records:
        records.drop_column("refusal")
    op.add_column("nodes", sa.Column("alarms", sa.LargeBinary()))
    op.add_column("nodes", sa.Column("device", sa.Text()))
    op.create_index("ix_runs_stream", "runs", ["stream"])
    op.create_table(
        "set_aside",
        sa.Column("node_id", INT64, sa.ForeignKey("nodes.id"), primary_key=True),
        sa.Column("stream", sa.Text(), primary_key=True),
        sa.Column("sequence", INT64, primary_key=True),
        sa.Column("written_at", sa.Double(), nullable=False),
        sa.Column("line_id", INT64, sa.ForeignKey("lines.id"), nullable=False),
        sa.Column("first_epoch", INT64, nullable=False),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.Column("content", sa.LargeBinary(), nullable=False),
    )
    op.create_table(
        "odometers",
        sa.Column("odometer", sa.Text(), primary_key=True),
        sa.Column("node_id", INT64, sa.ForeignKey("nodes.id"), primary_key=True),
        sa.Column("line_id", INT64, sa.ForeignKey("lines.id"), primary_key=True),
        sa.Column("first_epoch", INT64, nullable=False),
    )
