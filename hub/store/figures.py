"""Keeps the figures that lists show in step with the records. Ingest only marks a roll as stale."""

import time
from typing import Any

from sqlalchemy import case, update

from hub.store.database import Database
from hub.store.rolls import STARTED_ROLLS, summary_of
from hub.store.tables import RollRow
from protocol.roll.summary import RollSummary

ROLLS_PER_ROUND = 20


def refresh_stale_figures(database: Database) -> None:
    """One round, of the rolls that have waited longest."""
    stale = STARTED_ROLLS.where(RollRow.stale_since.is_not(None)).order_by(RollRow.stale_since)
    changes = []
    with database.reading() as session:
        for roll in session.scalars(stale.limit(ROLLS_PER_ROUND)).all():
            # A record that comes while we work leaves the roll stale, at the back of the queue.
            stale_since = case((RollRow.revision != roll.revision, time.time()))
            figures = _figures(summary_of(session, roll))
            changes.append(update(RollRow).filter_by(id=roll.id).values(stale_since=stale_since, **figures))
    if changes:
        with database.writing() as session:
            for change in changes:
                session.execute(change)


def _figures(summary: RollSummary) -> dict[str, Any]:
    grade = summary.grade
    return {
        "length_um": summary.length_um,
        "uninspected_um": summary.uninspected_um,
        "defect_count": len(summary.defects),
        "points": grade.points,
        "points_per_100": grade.per_100(summary.scale),
        "verdict": grade.verdict,
    }
