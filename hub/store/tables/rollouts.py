"""Roll-outs of engines, and what each machine has been given."""

from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column

from hub.store.tables.base import Packed, Table
from protocol.trials import Access


class RolloutRow(Table):
    __tablename__ = "rollouts"

    id: Mapped[int] = mapped_column(primary_key=True)
    article: Mapped[str]
    engine_id: Mapped[str]
    who: Mapped[str]
    started_at: Mapped[float]
    ended_at: Mapped[float | None]
    # "running", and then "done", or "failed" or "cancelled", both of which are rolled back.
    state: Mapped[str] = mapped_column(index=True)
    share: Mapped[float] = mapped_column(default=0.0)
    cause: Mapped[str | None]
    cancelled_by: Mapped[str | None]


class RolloutNoteRow(Table):
    __tablename__ = "rollout_notes"

    id: Mapped[int] = mapped_column(primary_key=True)
    rollout_id: Mapped[int] = mapped_column(ForeignKey("rollouts.id"), index=True)
    at: Mapped[float]
    text: Mapped[str]


class RolloutStepRow(Table):
    """One machine's part in a roll-out."""

    __tablename__ = "rollout_steps"

    id: Mapped[int] = mapped_column(primary_key=True)
    rollout_id: Mapped[int] = mapped_column(ForeignKey("rollouts.id"), index=True)
    machine: Mapped[str]
    # Such as "canary" or "batch 2".
    turn: Mapped[str]
    # "waiting", "proven", "switched", "off", "refused" or "rolled back".
    state: Mapped[str]
    detail: Mapped[str] = mapped_column(default="")


class SwitchRow(Table):
    """A line that a roll-out has switched, and the recipe that it goes back to."""

    __tablename__ = "rollout_switches"

    id: Mapped[int] = mapped_column(primary_key=True)
    rollout_id: Mapped[int] = mapped_column(ForeignKey("rollouts.id"), index=True)
    line_id: Mapped[int] = mapped_column(ForeignKey("lines.id"))
    recipe_id: Mapped[int] = mapped_column(ForeignKey("recipes.id"))


class AccessRow(Table):
    """By key, like proofs, so that a board which takes another's name inherits neither."""

    __tablename__ = "accesses"

    public_key: Mapped[str] = mapped_column(primary_key=True)
    access: Mapped[Access] = mapped_column(Packed(Access))


class ProofRow(Table):
    """The machine has proven the engine and built its plans."""

    __tablename__ = "proofs"

    public_key: Mapped[str] = mapped_column(primary_key=True)
    engine_id: Mapped[str] = mapped_column(primary_key=True)
