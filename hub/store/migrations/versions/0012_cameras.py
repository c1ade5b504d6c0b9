"""Cameras and their calibrations."""

import sqlalchemy as sa
from alembic import op

revision = "0012"
down_revision = "0011"

INT64 = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "cameras",
        sa.Column("id", INT64, primary_key=True),
        sa.Column("node_id", INT64, sa.ForeignKey("nodes.id"), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("calibration", sa.LargeBinary()),
        sa.Column("revision", INT64, nullable=False),
        sa.Column("calibrated_at", sa.Double()),
        sa.Column("notes", sa.LargeBinary(), nullable=False),
        sa.Column("views", sa.LargeBinary(), nullable=False),
        sa.UniqueConstraint("node_id", "name"),
    )
