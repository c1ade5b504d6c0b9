"""Which rolls and roll-outs Grafana has been told of."""

from sqlalchemy.orm import Mapped, mapped_column

from hub.store.tables.base import Table


class AnnotatedRow(Table):
    __tablename__ = "annotated"

    # "roll" or "roll-out".
    kind: Mapped[str] = mapped_column(primary_key=True)
    subject_id: Mapped[int] = mapped_column(primary_key=True)
