"""The nodes' live cameras, and the hub's copy of each one's calibration."""

from sqlalchemy import ForeignKey, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column, relationship

from hub.store.tables.base import Packed, Table
from hub.store.tables.lines import NodeRow
from protocol.calibration import Calibration, Look


class CameraRow(Table):
    """It belongs to the node's name, not its key, so a spare board that takes the name gets it."""

    __tablename__ = "cameras"
    __table_args__ = (UniqueConstraint("node_id", "name"),)

    id: Mapped[int] = mapped_column(primary_key=True)
    node_id: Mapped[int] = mapped_column(ForeignKey("nodes.id"))
    name: Mapped[str]
    calibration: Mapped[Calibration | None] = mapped_column(Packed(Calibration))
    revision: Mapped[int] = mapped_column(default=0)
    calibrated_at: Mapped[float | None]
    # What the last step on its page found.
    notes: Mapped[tuple[str, ...]] = mapped_column(Packed(tuple[str, ...]), default=())
    # Views of the target that have been gathered and not yet used, without their pictures.
    views: Mapped[tuple[Look, ...]] = mapped_column(Packed(tuple[Look, ...]), default=())

    node: Mapped[NodeRow] = relationship(lazy="joined")
