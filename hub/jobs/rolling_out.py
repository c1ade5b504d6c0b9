"""The roll-out job. It needs the hub's database and keys, so the hub runs it, and no runner."""

from hub.jobs.orders import check_still_current
from hub.jobs.record import abandon, finish
from hub.office import Office
from hub.rollout import start_rollout
from hub.store.tables.jobs import JobRow
from hub.store.tables.rollouts import RolloutRow


def tend_roll_out(office: Office, job: JobRow) -> None:
    if job.rollout_id is not None:
        _follow(office, job)
    elif job.approved_by and job.engine_id:
        with office.database.reading() as session:
            check_still_current(session, job)
        rollout_id = start_rollout(office, job.approved_by, job.article, job.engine_id)
        with office.database.writing() as session:
            row = session.get_one(JobRow, job.id)
            row.rollout_id = rollout_id
            if row.is_unfinished:
                row.state, row.step = "running", "Going out to the lines"
            else:
                session.get_one(RolloutRow, rollout_id).cancelled_by = row.who


def _follow(office: Office, job: JobRow) -> None:
    with office.database.reading() as session:
        rollout = session.get_one(RolloutRow, job.rollout_id)
    if (rollout.state, rollout.share) == ("running", job.share):
        return
    with office.database.writing() as session:
        row = session.get_one(JobRow, job.id)
        row.share = rollout.share
        if rollout.state == "done":
            finish(session, row)
        elif rollout.state != "running":
            abandon(session, row, rollout.state, rollout.cause or "It was rolled back.")
