"""The mill's own defect codes: what a flaw can be called, and which count as holes."""

from collections.abc import Sequence
from typing import Literal

from msgspec.structs import replace
from sqlalchemy import exists, select, update
from sqlalchemy.orm import Session

from hub.changes import Who, record_change
from hub.names import checked_name
from hub.store.rolls import mark_stale
from hub.store.tables.grading import DefectCodeRow
from hub.store.tables.rolls import ClassTotalRow, RollRow
from protocol.errors import InputError
from protocol.records import UNCLASSIFIED
from protocol.roll.points import class_name
from protocol.roll.profile import Profile

MOST_CODES = 500
LONGEST_CODE = 12

Craft = Literal["weaving", "knitting"]

_STARTERS: dict[Craft, dict[str, str]] = {
    "weaving": {
        "BE": "broken end",
        "ME": "missing end",
        "DE": "double end",
        "BP": "broken pick",
        "MP": "missing pick",
        "DP": "double pick",
        "FL": "float",
        "SL": "slub",
        "KN": "knot",
        "RM": "reed mark",
        "SM": "stop mark",
        "WB": "weft bar",
        "TM": "temple mark",
        "SH": "smash",
        "TE": "tear",
        "ST": "stain",
    },
    "knitting": {
        "DS": "dropped stitch",
        "NL": "needle line",
        "SK": "sinker line",
        "LA": "ladder",
        "TS": "tuck stitch",
        "BA": "barré",
        "PO": "press off",
        "LY": "missing elastane",
        "TK": "thick yarn",
        "TN": "thin yarn",
        "OL": "oil line",
        "CR": "crease",
        "SL": "slub",
        "KN": "knot",
        "ST": "stain",
    },
}
_STARTER_HOLES = {"smash", "tear", "press off"}


def all_codes(session: Session) -> Sequence[DefectCodeRow]:
    return session.scalars(select(DefectCodeRow).order_by(DefectCodeRow.name)).all()


def classes_by_spelling(session: Session) -> dict[str, str]:
    """Each class under its code and under its name, both as `class_name` spells them."""
    codes = all_codes(session)
    return {class_name(row.code): row.name for row in codes} | {row.name: row.name for row in codes}


def known_class(session: Session, name_or_code: str) -> str:
    """So that a slip of the keyboard does not become a class, least of all in place of `hole`."""
    classes = classes_by_spelling(session) | {UNCLASSIFIED: UNCLASSIFIED}
    if found := classes.get(class_name(name_or_code)):
        return found
    raise InputError(f"{name_or_code[:100]!r} is not one of the mill's defect codes. Add it under Settings.")


def with_the_mills_holes(session: Session, profile: Profile) -> Profile:
    holes = session.scalars(select(DefectCodeRow.name).filter_by(is_hole=True))
    return replace(profile, hole_classes=tuple(sorted({*profile.hole_classes, *holes})))


def save_code(
    session: Session, who: Who, name: str, code: str, *, is_hole: bool, key: int | None = None
) -> DefectCodeRow:
    """Adds the class or changes it. A key that another class had moves to this one."""
    name = checked_name(class_name(name), "a class of defect")
    code = checked_name(code, "a defect code").upper()
    if name in (UNCLASSIFIED, "uninspected"):
        raise InputError(f"{name!r} has its own meaning in rollsight. Choose another name.")
    if len(code) > LONGEST_CODE:
        raise InputError(f"The code {code!r} is too long: use up to {LONGEST_CODE} characters.")
    codes = {row.name: row for row in all_codes(session)}
    if holder := next((row for row in codes.values() if row.code == code and row.name != name), None):
        raise InputError(f"The code {code} is already that of {holder.name}.")
    if name not in codes and len(codes) >= MOST_CODES:
        raise InputError(f"There can be at most {MOST_CODES} defect codes.")
    row = codes.get(name) or DefectCodeRow(name=name, is_hole=False)
    if row.is_hole != is_hole:
        _regrade_rolls_with(session, name)
    if key is not None:
        session.execute(update(DefectCodeRow).filter_by(key=key).values(key=None))
    row.code, row.is_hole, row.key = code, is_hole, key
    session.add(row)
    session.flush()
    record_change(session, who, "saved", f"defect code {code}", f"{name}, a hole" if is_hole else name)
    return row


def remove_code(session: Session, who: Who, row: DefectCodeRow) -> None:
    """Flaws keep the name."""
    if row.is_hole:
        raise InputError(f"Flaws called {row.name} would stop scoring as holes. Untick that first.")
    session.delete(row)
    record_change(session, who, "removed", f"defect code {row.code}", row.name)


def add_starter_codes(session: Session, who: Who, craft: Craft) -> None:
    """Leaves alone any name or code that the mill already has."""
    taken = {text for row in all_codes(session) for text in (row.name, row.code)}
    for code, name in _STARTERS[craft].items():
        if not taken & {code, name}:
            save_code(session, who, name, code, is_hole=name in _STARTER_HOLES)


def _regrade_rolls_with(session: Session, name: str) -> None:
    has_one = exists().where(ClassTotalRow.roll_id == RollRow.id, ClassTotalRow.flaw_class == name)
    mark_stale(session, RollRow.signed_at.is_(None), has_one)
