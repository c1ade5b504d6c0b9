"""What becomes of a job's result: an engine joins the registry, and the gate decides its roll-out."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from engines.gate.figures import Comparison
from hub.jobs.orders import AUTOMATIC, approve, policy_of
from hub.jobs.record import abandon, finish, followers
from hub.store.tables.jobs import JobRow, RegisteredRow
from protocol.errors import InputError


def registered(session: Session, job: JobRow) -> RegisteredRow | None:
    return session.scalar(select(RegisteredRow).filter_by(article=job.article, engine_id=job.engine_id))


def register(session: Session, job: JobRow, engine_id: str) -> None:
    job.engine_id = engine_id
    if registered(session, job) is None:
        parent = job.order.current_engine_id
        session.add(RegisteredRow(article=job.article, engine_id=engine_id, parent_engine_id=parent, job=job))
    finish(session, job)
    for evaluate in followers(session, job):
        evaluate.engine_id = engine_id


def judge(session: Session, job: JobRow, comparison: Comparison) -> None:
    candidate = registered(session, job)
    assert candidate is not None
    candidate.comparison = comparison
    finish(session, job)
    for roll_out in followers(session, job):
        roll_out.engine_id, roll_out.step = job.engine_id, "Waiting for approval"
        try:
            if comparison.objection:
                raise InputError(comparison.objection)
            if policy_of(session, job.article).is_automatic:
                approve(session, AUTOMATIC, roll_out)
        except InputError as error:
            abandon(session, roll_out, "failed", str(error))
