"""Jobs: their progress, logs and curves, approving and cancelling."""

from datetime import datetime
from typing import Annotated, Literal

from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel, ConfigDict, Field
from sqlalchemy import select

from hub.jobs import orders
from hub.jobs.record import log_of
from hub.jobs.registry import registered
from hub.jobs.words import Kind
from hub.roles import Role
from hub.store.paging import page_of
from hub.store.tables.jobs import JobRow
from hub.web.access import QualityManager, needs
from hub.web.pages import Paged, Paging, Reading, RowId, TheOffice, found, page, see
from hub.web.shapes import moment

router = APIRouter(tags=["Retraining"], dependencies=[needs(Role.VIEWER)])


class Job(BaseModel):
    id: int
    kind: Kind
    article: str
    who: str
    created_at: datetime
    state: Literal["waiting", "queued", "running", "done", "failed", "cancelled"]
    step: str
    share: float = Field(description="How much is done, from 0 to 1.")
    cause: str | None = Field(description="Why it failed or was cancelled.")
    after_id: int | None = Field(description="The job that must be done first.")
    data_set_id: int
    engine_id: str | None = Field(description="The engine that it made, judges or rolls out.")
    awaits_approval: bool
    curve: list[float] = Field(description="The training loss, at even steps.")

    @classmethod
    def of(cls, row: JobRow) -> "Job":
        # A Unix time is read as a moment in UTC.
        return cls.model_validate(row, from_attributes=True)


class LogLine(BaseModel):
    at: datetime
    line: str


class Figure(BaseModel):
    model_config = ConfigDict(from_attributes=True)

    name: str
    current: float
    candidate: float
    out_of: int | None = Field(description="How many cases were tried. Null for what is not a count.")
    is_worse: bool
    decides: bool = Field(description="False for a figure that is only shown.")


class Comparison(BaseModel):
    model_config = ConfigDict(from_attributes=True)

    current_engine_id: str
    figures: list[Figure]
    objection: str | None = Field(description="Why the candidate must not be used. Null if it may.")


@router.get("/api/jobs")
def list_jobs(
    session: Reading, paging: Paging, article: Annotated[str | None, Query(max_length=200)] = None
) -> Paged[Job]:
    """Newest first."""
    jobs = select(JobRow) if article is None else select(JobRow).filter_by(article=article)
    rows = page_of(session, jobs, [JobRow.id], paging.after, paging.limit, descending=True)
    return Paged(items=[Job.of(row) for row in rows.items], next=rows.next)


@router.get("/api/jobs/{job_id}")
def get_job(session: Reading, job_id: RowId) -> Job:
    """One job."""
    return Job.of(found(session, JobRow, job_id, "job"))


@router.get("/api/jobs/{job_id}/log")
def get_job_log(session: Reading, job_id: RowId) -> list[LogLine]:
    """Its last 500 lines, oldest first."""
    found(session, JobRow, job_id, "job")
    return [LogLine(at=moment(row.at), line=row.line) for row in log_of(session, job_id)]


@router.post("/api/jobs/{job_id}/approve")
def approve_job(user: QualityManager, office: TheOffice, job_id: RowId) -> Job:
    """Starts the roll-out of a candidate that has passed the gate."""
    with office.database.writing() as session:
        orders.approve(session, user, job := found(session, JobRow, job_id, "job"))
        return Job.of(job)


@router.post("/api/jobs/{job_id}/cancel")
def cancel_job(user: QualityManager, office: TheOffice, job_id: RowId) -> Job:
    """Stops it, and those that wait for it. A roll-out that has begun is rolled back."""
    with office.database.writing() as session:
        orders.cancel(session, user, job := found(session, JobRow, job_id, "job"))
        return Job.of(job)


@router.get("/jobs/{job_id}")
def job_page(request: Request, session: Reading, job_id: RowId) -> Response:
    job = found(session, JobRow, job_id, "job")
    candidate = registered(session, job)
    return page(
        request,
        "retraining/job.html",
        job=job,
        chain=[] if job.kind == "learn" else orders.retraining_of(session, job),
        lines=log_of(session, job_id),
        comparison=candidate and candidate.comparison,
    )


@router.post("/jobs/{job_id}/approve")
def approve_job_by_form(user: QualityManager, office: TheOffice, job_id: RowId) -> Response:
    return see(f"/jobs/{approve_job(user, office, job_id).id}")


@router.post("/jobs/{job_id}/cancel")
def cancel_job_by_form(user: QualityManager, office: TheOffice, job_id: RowId) -> Response:
    return see(f"/jobs/{cancel_job(user, office, job_id).id}")
