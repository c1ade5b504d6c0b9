"""The stop that a node holds, and the request to clear it."""

import sqlalchemy as sa
from alembic import op

revision = "0011"
down_revision = "0010"


def upgrade() -> None:
    op.add_column("nodes", sa.Column("stop", sa.LargeBinary()))
    op.add_column("nodes", sa.Column("clearing", sa.LargeBinary()))
