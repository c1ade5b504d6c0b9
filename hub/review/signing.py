"""Signing a grade off, which freezes it, and reopening it."""

import time

from sqlalchemy.orm import Session

from hub.changes import Who, record_change
from hub.review.view import RollView, view_of
from hub.store.figures import store_figures
from hub.store.tables.reviews import SigningRow
from hub.store.tables.rolls import RollRow
from protocol.errors import InputError

LONGEST_NOTE = 500


def sign_off(
    session: Session, who: Who, roll: RollRow, note: str = "", seen_version: str | None = None
) -> RollView:
    """Give the version that the signer was shown, so that nobody signs what they have not seen."""
    refuse_if_signed(roll)
    if roll.is_open:
        raise InputError(f"Roll {roll.number} is still on the line. Sign it off once it has ended.")
    kept = roll.kept
    view = view_of(session, roll, may_lag=True)
    if kept is None or view.lags or seen_version not in (None, view.version):
        raise InputError(f"Roll {roll.number} has changed since you saw it. Look at it again, then sign.")
    roll.signed_at, roll.signed_by = time.time(), str(who)
    grade = view.grade
    signing = SigningRow(roll_id=roll.id, at=roll.signed_at, who=roll.signed_by, note=_checked(note))
    signing.verdict, signing.points = grade.verdict, grade.points
    signing.findings_digest, signing.graded = kept.digest, view.graded
    session.add(signing)
    record_change(
        session, who, "signed off", f"roll {roll.number}", f"{grade.verdict}, {grade.points} points"
    )
    return store_figures(session, roll)


def reopen(session: Session, who: Who, roll: RollRow, reason: str) -> RollView:
    """The signed grade stays on record. The roll takes up any results and rules that came since."""
    if roll.signed_at is None:
        raise InputError(f"Roll {roll.number} is not signed off.")
    if not (reason := _checked(reason)):
        raise InputError("Say why the roll is reopened.")
    roll.signed_at = roll.signed_by = None
    session.add(SigningRow(roll_id=roll.id, at=time.time(), who=str(who), note=reason))
    record_change(session, who, "reopened", f"roll {roll.number}", reason)
    return store_figures(session, roll)


def refuse_if_signed(roll: RollRow) -> None:
    if roll.signed_at is not None:
        raise InputError(f"Roll {roll.number} was signed off by {roll.signed_by}. Reopen it to change it.")


def _checked(note: str) -> str:
    note = " ".join(note.split())
    if len(note) > LONGEST_NOTE or not note.isprintable():
        raise InputError(f"A note can have up to {LONGEST_NOTE} printable characters.")
    return note
