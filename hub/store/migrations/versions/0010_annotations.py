"""Which rolls and roll-outs Grafana has been told of."""

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"

INT64 = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "annotated",
        sa.Column("kind", sa.Text(), primary_key=True),
        sa.Column("subject_id", INT64, primary_key=True),
    )
