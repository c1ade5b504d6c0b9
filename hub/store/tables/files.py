"""What the hub knows of the files in its folder: engines, and the photos that retention counts."""

from sqlalchemy import Index
from sqlalchemy.orm import Mapped, mapped_column

from hub.store.tables.base import AnyText, Packed, Table
from protocol.recipe import Material


class EngineRow(Table):
    __tablename__ = "engines"

    id: Mapped[int] = mapped_column(primary_key=True)
    engine_id: Mapped[str] = mapped_column(unique=True)
    # Of the file that it first came in.
    name: Mapped[str]
    size_bytes: Mapped[int]
    added_at: Mapped[float]
    # From its manifest. The classes are a segmenter's or a classifier's.
    material: Mapped[Material] = mapped_column(AnyText, default="cloth")
    classes: Mapped[tuple[str, ...]] = mapped_column(Packed(tuple[str, ...]), default=())
    good_class: Mapped[str | None]


class KeptPhotoRow(Table):
    __tablename__ = "kept_photos"
    __table_args__ = (Index(None, "is_labelled", "found_at_running_s"),)

    sha256: Mapped[str] = mapped_column(primary_key=True)
    # The folder that it lies in.
    shelf: Mapped[str] = mapped_column(index=True)
    size_bytes: Mapped[int]
    found_at_running_s: Mapped[float]
    # Noted when its turn comes, so that it is passed over only once.
    is_labelled: Mapped[bool] = mapped_column(default=False)


class RetentionRow(Table):
    """There is only one."""

    __tablename__ = "retention"

    id: Mapped[int] = mapped_column(primary_key=True)
    # How long the hub has run, in all. Photos age by this, because no clock that is set can move it.
    running_s: Mapped[float]
    photo_count: Mapped[int]
    photo_bytes: Mapped[int]
    warning: Mapped[str | None]
