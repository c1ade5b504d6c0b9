"""Roles, API tokens, the record of changes, workers and revoked nodes."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

INT64 = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.add_column("users", sa.Column("role", sa.Text(), nullable=False, server_default="viewer"))
    op.add_column("users", sa.Column("disabled_at", sa.Double()))
    with op.batch_alter_table("nodes") as nodes:
        nodes.alter_column("public_key", nullable=True)
    op.create_table(
        "tokens",
        sa.Column("id", INT64, primary_key=True),
        sa.Column("token_sha256", sa.Text(), nullable=False, unique=True),
        sa.Column("user_id", INT64, sa.ForeignKey("users.id"), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("role", sa.Text(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
    )
    op.create_table(
        "changes",
        sa.Column("id", INT64, primary_key=True),
        sa.Column("at", sa.Double(), nullable=False),
        sa.Column("who", sa.Text(), nullable=False),
        sa.Column("action", sa.Text(), nullable=False),
        sa.Column("subject", sa.Text(), nullable=False),
        sa.Column("detail", sa.Text(), nullable=False),
    )
    op.create_table(
        "workers",
        sa.Column("id", INT64, primary_key=True),
        sa.Column("name", sa.Text(), nullable=False, unique=True),
        sa.Column("public_key", sa.Text(), nullable=False, unique=True),
    )
