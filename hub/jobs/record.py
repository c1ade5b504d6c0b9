"""A job's log and its end."""

import time

from sqlalchemy import select
from sqlalchemy.orm import Session

from hub.store.tables.jobs import UNFINISHED, JobLineRow, JobRow

LONGEST_LINE = 1000
MOST_LINES_SHOWN = 500


def say(session: Session, job: JobRow, line: str) -> None:
    session.add(JobLineRow(job_id=job.id, at=time.time(), line=line[:LONGEST_LINE]))


def log_of(session: Session, job_id: int) -> list[JobLineRow]:
    """Its last lines, oldest first."""
    lines = select(JobLineRow).filter_by(job_id=job_id).order_by(JobLineRow.id.desc())
    return list(session.scalars(lines.limit(MOST_LINES_SHOWN)))[::-1]


def followers(session: Session, job: JobRow) -> list[JobRow]:
    return list(
        session.scalars(select(JobRow).filter_by(after_id=job.id).where(JobRow.state.in_(UNFINISHED)))
    )


def finish(session: Session, job: JobRow) -> None:
    job.state, job.share, job.step, job.ended_at = "done", 1.0, "", time.time()
    say(session, job, "Done.")


def abandon(session: Session, job: JobRow, state: str, cause: str) -> None:
    """Ends it as failed or cancelled, and with it all that wait for it."""
    job.state, job.step, job.cause, job.ended_at = state, "", cause[:LONGEST_LINE], time.time()
    say(session, job, cause)
    for follower in followers(session, job):
        abandon(session, follower, state, cause)
