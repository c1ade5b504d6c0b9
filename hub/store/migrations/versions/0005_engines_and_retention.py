"""The engines that the hub keeps, and what retention counts."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"

INT64 = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "engines",
        sa.Column("id", INT64, primary_key=True),
        sa.Column("engine_id", sa.Text(), nullable=False, unique=True),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("size_bytes", INT64, nullable=False),
        sa.Column("added_at", sa.Double(), nullable=False),
    )
    op.create_table(
        "kept_photos",
        sa.Column("sha256", sa.Text(), primary_key=True),
        sa.Column("shelf", sa.Text(), nullable=False, index=True),
        sa.Column("size_bytes", INT64, nullable=False),
        sa.Column("found_at_running_s", sa.Double(), nullable=False),
        sa.Column("is_labelled", sa.Boolean(), nullable=False),
        sa.Index(None, "is_labelled", "found_at_running_s"),
    )
    op.create_table(
        "retention",
        sa.Column("id", INT64, primary_key=True),
        sa.Column("running_s", sa.Double(), nullable=False),
        sa.Column("photo_count", INT64, nullable=False),
        sa.Column("photo_bytes", INT64, nullable=False),
        sa.Column("warning", sa.Text()),
    )
