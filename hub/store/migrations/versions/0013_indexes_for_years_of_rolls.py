"""Indexes that keep the pages of retraining, drift and articles quick after years of rolls."""

from alembic import op

revision = "0013"
down_revision = "0012"


def upgrade() -> None:
    for table, *columns in (
        ("rolls", "article", "started_at"),
        ("reviews", "undoes_id"),
        ("roll_signs", "line_id", "camera", "engine_id"),
        ("roll_signs", "line_id", "camera", "engine_id", "starts_afresh"),
    ):
        op.create_index("_".join(("ix", table, *columns)), table, columns)
