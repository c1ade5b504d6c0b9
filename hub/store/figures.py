"""Keeps the figures that lists show in step with the records. Ingest only marks a roll as stale."""

import logging
import time
from typing import Any

from sqlalchemy import case, update
from sqlalchemy.exc import OperationalError
from sqlalchemy.orm import Session

from hub.store.database import Database
from hub.store.rolls import STARTED_ROLLS, summary_of
from hub.store.tables.rolls import RollRow

log = logging.getLogger(__name__)

ROLLS_PER_ROUND = 20


def refresh_stale_figures(database: Database) -> None:
    """One round, of the rolls that have waited longest."""
    stale = STARTED_ROLLS.where(RollRow.stale_since.is_not(None)).order_by(RollRow.stale_since)
    changes = []
    with database.reading() as session:
        for roll in session.scalars(stale.limit(ROLLS_PER_ROUND)).all():
            # A record that comes while we work leaves the roll stale, at the back of the queue.
            stale_since = case((RollRow.revision != roll.revision, time.time()))
            figures = _figures(session, roll)
            changes.append(update(RollRow).filter_by(id=roll.id).values(stale_since=stale_since, **figures))
    if changes:
        with database.writing() as session:
            for change in changes:
                session.execute(change)


def _figures(session: Session, roll: RollRow) -> dict[str, Any]:
    try:
        summary = summary_of(session, roll)
    except OperationalError:
        raise
    except Exception:
        # One roll must neither stop the hub at every start, nor keep a grade that it had before.
        log.exception("Cannot grade roll %s", roll.number)
        return {"verdict": "incomplete", "points_per_100": None}
    grade = summary.grade
    return {
        "length_um": summary.length_um,
        "uninspected_um": summary.uninspected_um,
        "defect_count": len(summary.defects),
        "points": grade.points,
        "points_per_100": grade.per_100(summary.scale),
        "verdict": grade.verdict,
    }
