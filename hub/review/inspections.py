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
from hub.store.rolls import IS_CLOTH
from hub.store.tables.grading import ProfileRow
from hub.store.tables.rolls import RollKey, RollRow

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


def grading_inspections(session: Session, rolls: Collection[RollRow]) -> dict[int, int]:
    """By the id of each of these inspections, that of the one which grades its roll."""
    grading = grading_rows(session, {roll.number for roll in rolls if roll.number})
    return {roll.id: grading[roll.key].id if roll.key in grading else roll.id for roll in rolls}


def grading_rows(
    session: Session, numbers: Collection[str] | Select[Any], *more: QueryableAttribute[Any]
) -> dict[RollKey, Any]:
    """For each roll with such a number, its latest signed inspection, or its latest while none is signed."""
    query = select(RollRow.number, RollRow.article, RollRow.id, RollRow.signed_at, *more).where(IS_CLOTH)
    best_last = query.order_by(RollRow.signed_at.is_not(None), RollRow.started_at, RollRow.id)
    rows = session.execute(best_last.where(RollRow.number.in_(numbers))).all()
    return {RollKey.of(row.number, row.article): row for row in rows}
