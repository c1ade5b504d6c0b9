"""Auditing a roll against an inspector's own list."""

import time
from dataclasses import replace

from sqlalchemy.orm import Session

from hub.changes import Who
from hub.names import LONGEST_NAME
from hub.reports.defect_list import parse_defect_list
from hub.review.codes import classes_by_spelling
from hub.review.view import view_of
from hub.store.tables.reviews import AuditRow
from hub.store.tables.rolls import RollRow
from protocol.errors import InputError
from protocol.roll.audit import audit
from protocol.roll.points import class_name

MOST_LISTED = 10_000


def audit_roll(
    session: Session, who: Who, roll: RollRow, file_name: str, content: bytes, tolerance_um: int
) -> AuditRow:
    """Only reads: the caller adds the row. The list may give a class by its code."""
    if roll.is_open:
        raise InputError(f"Roll {roll.number} is still on the line. Audit it once it has ended.")
    summary = view_of(session, roll).summary
    file_name = file_name[:LONGEST_NAME]
    # The inspector's counter may run a little ahead of the line's.
    reach_um = summary.length_um + tolerance_um
    listed, _ = parse_defect_list(content, file_name, reach_um, summary.grade.width_um or 0)
    if len(listed) > MOST_LISTED:
        raise InputError(f"{file_name} has {len(listed)} defects. An audit takes up to {MOST_LISTED}.")
    classes = classes_by_spelling(session)
    listed = [replace(d, flaw_class=classes.get(class_name(d.flaw_class), d.flaw_class)) for d in listed]
    result = audit(summary, listed, tolerance_um)
    return AuditRow(roll_id=roll.id, at=time.time(), who=str(who), file_name=file_name, audit=result)
