"""Buyers' profiles, as the console keeps them."""

from collections.abc import Mapping, Sequence

from msgspec.structs import asdict, replace
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from hub.changes import Who, record_change
from hub.names import checked_name
from hub.store.rolls import mark_stale
from hub.store.tables.grading import ProfileRow
from hub.store.tables.rolls import RollRow
from protocol.errors import InputError
from protocol.roll.points import class_name
from protocol.roll.profile import Profile, parse_profile


def all_profiles(session: Session) -> Sequence[ProfileRow]:
    return session.scalars(select(ProfileRow).order_by(ProfileRow.name)).all()


def save_profile(
    session: Session, who: Who, name: str, rules: Mapping[str, object], row: ProfileRow | None = None
) -> ProfileRow:
    """Makes one, or replaces `row`. Its rolls are graded again, but for those that are signed."""
    name = checked_name(name, "a profile")
    # The mill's defect codes say what a hole is. A buyer can only add to those.
    profile = parse_profile({"hole_classes": (), **rules})
    holes, ignored = (
        tuple(map(class_name, names)) for names in (profile.hole_classes, profile.ignored_classes)
    )
    profile = replace(profile, hole_classes=holes, ignored_classes=ignored)
    if session.scalar(select(ProfileRow).filter_by(name=name)) not in (None, row):
        raise InputError(f"There is already a profile called {name!r}.")
    before = asdict(row.rules if row else Profile())
    if row and row.rules != profile:
        mark_stale(session, RollRow.profile_id == row.id, RollRow.signed_at.is_(None))
    row = row or ProfileRow()
    row.name, row.rules = name, profile
    session.add(row)
    session.flush()
    changes = (f"{rule} = {value}" for rule, value in asdict(profile).items() if value != before[rule])
    record_change(session, who, "saved", f"profile {name}", ", ".join(changes))
    return row


def remove_profile(session: Session, who: Who, row: ProfileRow) -> None:
    if count := session.scalar(select(func.count()).select_from(RollRow).filter_by(profile_id=row.id)):
        raise InputError(f"The profile {row.name!r} stays, since it grades {count} of the rolls.")
    session.delete(row)
    record_change(session, who, "removed", f"profile {row.name}")
