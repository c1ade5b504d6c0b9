"""Learning an article, in the REST API."""

from datetime import datetime
from typing import Annotated, Literal

from fastapi import APIRouter, Form, UploadFile
from pydantic import BaseModel, Field
from sqlalchemy import select
from sqlalchemy.orm import Session

from hub.articles import lessons
from hub.jobs.record import log_of
from hub.roles import Role
from hub.store.paging import page_of
from hub.store.tables.articles import ArticleRow, LessonRow
from hub.store.tables.lines import LineRow
from hub.web.access import QualityManager, body_up_to, needs
from hub.web.pages import Paged, Paging, Reading, RowId, TheOffice, found
from hub.web.shapes import Body, Id, moment

router = APIRouter(tags=["Articles"], dependencies=[needs(Role.VIEWER)])

IMAGES_FIT = [body_up_to(200_000_000)]

MmPerPx = Annotated[float, Form(ge=0.001, le=100)]


class LineLesson(Body):
    line_id: Id
    megapixels: float = Field(lessons.SAMPLE_PIXELS / 1e6, ge=1, le=64, description="How much to learn from.")


class Lesson(BaseModel):
    id: int
    who: str
    asked_at: datetime
    line: str | None = Field(description="Null for uploaded images.")
    state: Literal["collecting", "learning", "learned", "failed", "cancelled"]
    step: str = Field(description="What it is doing, or why it ended without an engine.")
    share: float = Field(description="How much of its present state is done, from 0 to 1.")
    notes: list[str]
    engine_id: str | None

    @classmethod
    def of(cls, session: Session, row: LessonRow) -> "Lesson":
        job, step, share = lessons.job_of(session, row), row.cause, 0.0
        if row.state == "collecting" and (sample := row.sample):
            step = (
                f"{sample.frames_had} of {sample.frames} frames"
                if sample.frames
                else "Waiting for cloth to run"
            )
            share = sample.frames_had / (sample.frames or 1)
        elif row.state == "learning" and job:
            step, share = job.step or "Waiting its turn", job.share
        return cls(
            id=row.id,
            who=row.who,
            asked_at=moment(row.asked_at),
            line=row.line.name if row.line else None,
            state=row.state,  # type: ignore[arg-type]
            step=step,
            share=share,
            notes=[each.line for each in log_of(session, job.id)] if job else [],
            engine_id=job.engine_id if job and row.state == "learned" else None,
        )


@router.post("/api/articles/{article_id}/lessons/from-line", status_code=202)
def learn_from_line(user: QualityManager, office: TheOffice, article_id: RowId, lesson: LineLesson) -> Lesson:
    """Learns the article from the next cloth that runs on a line, and puts the engine in its recipe."""
    with office.database.writing() as session:
        article, line = (
            found(session, ArticleRow, article_id, "article"),
            found(session, LineRow, lesson.line_id, "line"),
        )
        return Lesson.of(
            session, lessons.learn_from_line(session, user, article, line, round(lesson.megapixels * 1e6))
        )


@router.post("/api/articles/{article_id}/lessons/from-images", status_code=202, dependencies=IMAGES_FIT)
def learn_from_images(
    user: QualityManager, office: TheOffice, article_id: RowId, files: list[UploadFile], mm_per_px: MmPerPx
) -> Lesson:
    """The same from up to 200 MB of images of flawless cloth."""
    with office.database.reading() as session:
        article = found(session, ArticleRow, article_id, "article")
    lesson_id = lessons.learn_from_images(
        office, user, article, [(file.filename or "An image", file.file.read()) for file in files], mm_per_px
    )
    with office.database.reading() as session:
        return get_lesson(session, lesson_id)


@router.get("/api/articles/{article_id}/lessons")
def list_lessons(session: Reading, article_id: RowId, paging: Paging) -> Paged[Lesson]:
    """Each time that the article was learned, newest first."""
    own = select(LessonRow).filter_by(article_id=found(session, ArticleRow, article_id, "article").id)
    rows = page_of(session, own, [LessonRow.id], paging.after, paging.limit, descending=True)
    return Paged(items=[Lesson.of(session, row) for row in rows.items], next=rows.next)


@router.get("/api/lessons/{lesson_id}")
def get_lesson(session: Reading, lesson_id: RowId) -> Lesson:
    """How far a learning has got, and its notes."""
    return Lesson.of(session, found(session, LessonRow, lesson_id, "lesson"))


@router.post("/api/lessons/{lesson_id}/cancel", status_code=204)
def cancel_lesson(user: QualityManager, office: TheOffice, session: Reading, lesson_id: RowId) -> None:
    """The article keeps the recipe that it had."""
    lessons.cancel(office, user, found(session, LessonRow, lesson_id, "lesson").id)
