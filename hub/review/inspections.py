"""A roll's details, and which of its inspections grades it."""

from collections.abc import Collection, Mapping
from typing import Any

from sqlalchemy import Select, select
from sqlalchemy.orm import QueryableAttribute, Session

from hub.changes import Who, record_change
from hub.names import checked_name
from hub.review.signing import refuse_if_signed
from hub.review.view import RollView, details_of
from hub.store.figures import store_figures
from hub.store.tables.grading import ProfileRow
from hub.store.tables.rolls import RollRow

STAGES = ("greige", "finished", "after mending")


def edit_details(session: Session, who: Who, roll: RollRow, details: Mapping[str, str]) -> RollView:
    """Give any of the fields of `Details`. All but the number and the article may be emptied."""
    refuse_if_signed(roll)
    before = details_of(roll)
    changes = []
    for name, typed in details.items():
        is_wanted = typed.strip() or (name in ("number", "article") and getattr(before, name))
        value = checked_name(typed, f"a roll's {name}") if is_wanted else ""
        if value != getattr(before, name):
            setattr(roll, "order_number" if name == "order" else name, value)
            changes.append(f"{name} {getattr(before, name)!r} to {value!r}")
    if changes:
        record_change(session, who, "changed", f"roll {before.number}", ", ".join(changes))
    return store_figures(session, roll)


def choose_profile(session: Session, who: Who, roll: RollRow, profile: ProfileRow | None) -> RollView:
    """None is the recipe's own."""
    refuse_if_signed(roll)
    roll.profile_id = profile.id if profile else None
    detail = profile.name if profile else "the recipe's own"
    record_change(session, who, "chose the profile of", f"roll {roll.number}", detail)
    return store_figures(session, roll)


def grading_inspections(session: Session, numbers: Collection[str | None]) -> dict[str, int]:
    """The id of the inspection that grades each of these rolls."""
    return {number: row.id for number, row in grading_rows(session, numbers).items()}


def grading_rows(
    session: Session, numbers: Collection[str | None] | Select[Any], *more: QueryableAttribute[Any]
) -> dict[str, Any]:
    """For each number, its latest signed inspection, or its latest while none is signed."""
    query = select(RollRow.number, RollRow.id, RollRow.signed_at, *more).where(RollRow.number.in_(numbers))
    best_last = query.order_by(RollRow.signed_at.is_not(None), RollRow.started_at, RollRow.id)
    return {row[0]: row for row in session.execute(best_last).all() if row[0]}
