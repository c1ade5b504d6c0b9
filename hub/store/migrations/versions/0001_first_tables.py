"""The first tables."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

INT64 = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "recipes",
        sa.Column("id", INT64, nullable=False),
        sa.Column("article", sa.Text(), nullable=False),
        sa.Column("version", INT64, nullable=False),
        sa.Column("recipe", sa.LargeBinary(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("article", "version"),
    )
    op.create_table(
        "users",
        sa.Column("id", INT64, nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("password_hash", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("name"),
    )
    op.create_table(
        "lines",
        sa.Column("id", INT64, nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("recipe_id", INT64, nullable=True),
        sa.ForeignKeyConstraint(["recipe_id"], ["recipes.id"]),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("name"),
    )
    op.create_table(
        "logins",
        sa.Column("token_sha256", sa.Text(), nullable=False),
        sa.Column("user_id", INT64, nullable=False),
        sa.Column("expires_at", sa.Double(), nullable=False),
        sa.ForeignKeyConstraint(["user_id"], ["users.id"]),
        sa.PrimaryKeyConstraint("token_sha256"),
    )
    op.create_table(
        "nodes",
        sa.Column("id", INT64, nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("public_key", sa.Text(), nullable=False),
        sa.Column("line_id", INT64, nullable=False),
        sa.Column("heard_at", sa.Double(), nullable=True),
        sa.Column("simulated", sa.Boolean(), nullable=False),
        sa.Column("speed_m_per_min", sa.Double(), nullable=False),
        sa.Column("trouble", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(["line_id"], ["lines.id"]),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("name"),
        sa.UniqueConstraint("public_key"),
    )
    op.create_table(
        "rolls",
        sa.Column("id", INT64, nullable=False),
        sa.Column("line_id", INT64, nullable=False),
        sa.Column("uuid", sa.Text(), nullable=False),
        sa.Column("started", sa.LargeBinary(), nullable=True),
        sa.Column("ended", sa.LargeBinary(), nullable=True),
        sa.Column("number", sa.Text(), nullable=True),
        sa.Column("started_at", sa.Double(), nullable=True),
        sa.Column("start_epoch", INT64, nullable=True),
        sa.Column("start_um", INT64, nullable=True),
        sa.Column("until_epoch", INT64, nullable=False),
        sa.Column("until_um", INT64, nullable=False),
        sa.Column("revision", INT64, nullable=False),
        sa.Column("stale_since", sa.Double(), nullable=True),
        sa.Column("length_um", INT64, nullable=False),
        sa.Column("uninspected_um", INT64, nullable=False),
        sa.Column("defect_count", INT64, nullable=False),
        sa.Column("points", INT64, nullable=False),
        sa.Column("points_per_100", sa.Double(), nullable=True),
        sa.Column("verdict", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["line_id"], ["lines.id"]),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("line_id", "uuid"),
    )
    op.create_index(
        op.f("ix_rolls_line_id_start_epoch_start_um"), "rolls", ["line_id", "start_epoch", "start_um"]
    )
    op.create_index(
        op.f("ix_rolls_line_id_until_epoch_until_um"), "rolls", ["line_id", "until_epoch", "until_um"]
    )
    op.create_index(op.f("ix_rolls_stale_since"), "rolls", ["stale_since"])
    op.create_index(op.f("ix_rolls_started_at_id"), "rolls", ["started_at", "id"])
    op.create_table(
        "records",
        sa.Column("id", INT64, nullable=False),
        sa.Column("node_id", INT64, nullable=False),
        sa.Column("stream", sa.Text(), nullable=False),
        sa.Column("sequence", INT64, nullable=False),
        sa.Column("line_id", INT64, nullable=False),
        sa.Column("written_at", sa.Double(), nullable=False),
        sa.Column("record", sa.LargeBinary(), nullable=False),
        sa.Column("refusal", sa.Text(), nullable=True),
        sa.Column("epoch", INT64, nullable=True),
        sa.Column("from_um", INT64, nullable=True),
        sa.Column("to_um", INT64, nullable=True),
        sa.ForeignKeyConstraint(["line_id"], ["lines.id"]),
        sa.ForeignKeyConstraint(["node_id"], ["nodes.id"]),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("node_id", "stream", "sequence"),
    )
    op.create_index(
        op.f("ix_records_line_id_epoch_from_um_to_um"), "records", ["line_id", "epoch", "from_um", "to_um"]
    )
    op.create_table(
        "runs",
        sa.Column("node_id", INT64, nullable=False),
        sa.Column("stream", sa.Text(), nullable=False),
        sa.Column("first", INT64, nullable=False),
        sa.Column("last", INT64, nullable=False),
        sa.ForeignKeyConstraint(["node_id"], ["nodes.id"]),
        sa.PrimaryKeyConstraint("node_id", "stream", "first"),
    )
