"""What nodes sent, and which of it the hub holds."""

from sqlalchemy import ForeignKey, Index, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column

from hub.store.tables.base import Packed, Table
from protocol.records import Record


class RunRow(Table):
    """Sequence numbers of one stream that are all committed, from `first` to `last`."""

    __tablename__ = "runs"

    node_id: Mapped[int] = mapped_column(ForeignKey("nodes.id"), primary_key=True)
    stream: Mapped[str] = mapped_column(primary_key=True, index=True)
    first: Mapped[int] = mapped_column(primary_key=True)
    last: Mapped[int]


class RecordRow(Table):
    """What a node sent, kept for good, but for pieces, which have their own table."""

    __tablename__ = "records"
    __table_args__ = (
        UniqueConstraint("node_id", "stream", "sequence"),
        Index(None, "line_id", "epoch", "from_um", "to_um"),
    )

    id: Mapped[int] = mapped_column(primary_key=True)
    node_id: Mapped[int] = mapped_column(ForeignKey("nodes.id"))
    stream: Mapped[str]
    sequence: Mapped[int]
    line_id: Mapped[int] = mapped_column(ForeignKey("lines.id"))
    written_at: Mapped[float]
    record: Mapped[Record] = mapped_column(Packed(Record))
    # Set only for a segment. It names no roll: rolls find it by its place.
    epoch: Mapped[int | None]
    from_um: Mapped[int | None]
    to_um: Mapped[int | None]


class SetAsideRow(Table):
    """A record that the hub could not use, as it came."""

    __tablename__ = "set_aside"

    node_id: Mapped[int] = mapped_column(ForeignKey("nodes.id"), primary_key=True)
    stream: Mapped[str] = mapped_column(primary_key=True)
    sequence: Mapped[int] = mapped_column(primary_key=True)
    written_at: Mapped[float]
    # Where it would have gone. By the time that it can be read, its node may serve another line.
    line_id: Mapped[int] = mapped_column(ForeignKey("lines.id"))
    first_epoch: Mapped[int]
    reason: Mapped[str]
    content: Mapped[bytes]


class OdometerRow(Table):
    """One count of a line's cloth. A node that has lost its state starts another."""

    __tablename__ = "odometers"

    odometer: Mapped[str] = mapped_column(primary_key=True)
    # A node made from another's disk has that one's odometer id, but not its count.
    node_id: Mapped[int] = mapped_column(ForeignKey("nodes.id"), primary_key=True)
    line_id: Mapped[int] = mapped_column(ForeignKey("lines.id"), primary_key=True)
    # Added to each of its epochs.
    first_epoch: Mapped[int]
