"""Retraining: its data, its jobs, the engines that came of them, and the signs of drift."""

from sqlalchemy import ForeignKey, Index, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column, relationship

from engines.gate.figures import Comparison
from hub.jobs.words import Order, Picture
from hub.store.tables.base import Packed, Table

UNFINISHED = ("waiting", "queued", "running")


class PictureRow(Table):
    """A picture that no review gave: a line's clean frame, or one that was uploaded."""

    __tablename__ = "pictures"
    __table_args__ = (UniqueConstraint("sha256", "article"),)

    id: Mapped[int] = mapped_column(primary_key=True)
    article: Mapped[str] = mapped_column(index=True)
    sha256: Mapped[str]
    roll: Mapped[str]
    picture: Mapped[Picture] = mapped_column(Packed(Picture))
    # A line's frames make way for newer ones, until a data set names them.
    is_kept: Mapped[bool]


class SampledRollRow(Table):
    """A roll whose line was asked for frames."""

    __tablename__ = "sampled_rolls"

    roll_id: Mapped[int] = mapped_column(ForeignKey("rolls.id"), primary_key=True)
    # The request, until it is dealt with.
    sample_id: Mapped[int | None] = mapped_column(index=True)


class RollPartRow(Table):
    """Never changed, so that no engine of the article has trained on a roll that is held out."""

    __tablename__ = "roll_parts"

    article: Mapped[str] = mapped_column(primary_key=True)
    roll: Mapped[str] = mapped_column(primary_key=True)
    is_held_out: Mapped[bool]


class DataSetRow(Table):
    """Never changed: other pictures are a new version."""

    __tablename__ = "data_sets"
    __table_args__ = (UniqueConstraint("article", "version"),)

    id: Mapped[int] = mapped_column(primary_key=True)
    article: Mapped[str]
    version: Mapped[int]
    created_at: Mapped[float]
    pictures: Mapped[tuple[Picture, ...]] = mapped_column(Packed(tuple[Picture, ...]), deferred=True)
    # Of `confirmed`, `dismissed`, `clean` and `rolls`: how many are trained on, and how many held out.
    counts: Mapped[dict[str, tuple[int, int]]] = mapped_column(Packed(dict[str, tuple[int, int]]))


class PolicyRow(Table):
    __tablename__ = "retraining_policies"

    article: Mapped[str] = mapped_column(primary_key=True)
    # None if only a person starts a retraining.
    after_reviews: Mapped[int | None]
    is_automatic: Mapped[bool]
    naming_minutes: Mapped[float]
    # Reviews after this one are new.
    last_review_id: Mapped[int]


class JobRow(Table):
    """The record of a job. Redis only carries it, and may forget it at any time."""

    __tablename__ = "jobs"

    id: Mapped[int] = mapped_column(primary_key=True)
    kind: Mapped[str]
    article: Mapped[str] = mapped_column(index=True)
    who: Mapped[str]
    created_at: Mapped[float]
    # Without its pictures, which are its data set's.
    order: Mapped[Order] = mapped_column(Packed(Order))
    data_set_id: Mapped[int] = mapped_column(ForeignKey("data_sets.id"))
    # The job that must be done first. No foreign key, since a backup restores whole tables in turn.
    after_id: Mapped[int | None] = mapped_column(index=True)
    # One of UNFINISHED, or done, failed or cancelled.
    state: Mapped[str] = mapped_column(default="waiting", index=True)
    step: Mapped[str] = mapped_column(default="")
    share: Mapped[float] = mapped_column(default=0.0)
    curve: Mapped[tuple[float, ...]] = mapped_column(Packed(tuple[float, ...]), default=())
    cause: Mapped[str | None]
    ended_at: Mapped[float | None]
    # The engine that it made, judges or rolls out.
    engine_id: Mapped[str | None]

    # Names this attempt in Redis, so that nothing of an earlier one can be taken for it.
    ticket: Mapped[str | None]
    events_read: Mapped[int] = mapped_column(default=0)
    interruptions: Mapped[int] = mapped_column(default=0)
    runner: Mapped[str | None]

    approved_by: Mapped[str | None]
    rollout_id: Mapped[int | None]

    data_set: Mapped[DataSetRow] = relationship(lazy="joined", innerjoin=True)

    @property
    def is_unfinished(self) -> bool:
        return self.state in UNFINISHED

    @property
    def awaits_approval(self) -> bool:
        return (self.kind, self.state, self.approved_by) == ("roll-out", "waiting", None) and bool(
            self.engine_id
        )


class JobLineRow(Table):
    __tablename__ = "job_lines"

    id: Mapped[int] = mapped_column(primary_key=True)
    job_id: Mapped[int] = mapped_column(ForeignKey("jobs.id"), index=True)
    at: Mapped[float]
    line: Mapped[str]


class RegisteredRow(Table):
    """An engine that a job made."""

    __tablename__ = "registry"
    __table_args__ = (UniqueConstraint("article", "engine_id"),)

    id: Mapped[int] = mapped_column(primary_key=True)
    article: Mapped[str]
    engine_id: Mapped[str]
    parent_engine_id: Mapped[str | None]
    job_id: Mapped[int] = mapped_column(ForeignKey("jobs.id"))
    comparison: Mapped[Comparison | None] = mapped_column(Packed(Comparison))

    job: Mapped[JobRow] = relationship(lazy="joined", innerjoin=True)


class RollSignsRow(Table):
    """How a roll's cloth looked to one camera, as medians by length."""

    __tablename__ = "roll_signs"
    __table_args__ = (
        Index(None, "line_id", "camera", "engine_id"),
        Index(None, "line_id", "camera", "engine_id", "starts_afresh"),
    )

    id: Mapped[int] = mapped_column(primary_key=True)
    roll_id: Mapped[int] = mapped_column(ForeignKey("rolls.id"), index=True)
    line_id: Mapped[int] = mapped_column(ForeignKey("lines.id"), index=True)
    camera: Mapped[str]
    engine_id: Mapped[str]
    # The roll's, when these were measured.
    revision: Mapped[int]
    score: Mapped[float]
    forwarded_percent: Mapped[float]
    brightness: Mapped[float]
    focus: Mapped[float]
    # A person said that this is how the cloth looks now, so earlier rolls are not compared with.
    starts_afresh: Mapped[bool] = mapped_column(default=False)
