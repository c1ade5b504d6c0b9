"""Learning an article from the console: gather frames, learn them, and put the engine in its recipe."""

import time
from collections.abc import Sequence

from sqlalchemy import select
from sqlalchemy.orm import Session

from hub.changes import Who
from hub.floor import samples
from hub.jobs import orders
from hub.office import Office
from hub.recipes import change_recipe
from hub.store.tables.articles import ArticleRow, LessonRow
from hub.store.tables.jobs import JobRow
from hub.store.tables.lines import LineRow
from protocol.errors import InputError

UNDER_WAY = ("collecting", "learning")
# About 3 m of a 2 m web at 0.5 mm a pixel.
SAMPLE_PIXELS = 24_000_000
LONGEST_COLLECTION_S = 3_600

# Names and contents.
Files = Sequence[tuple[str, bytes]]


def learn_from_line(
    session: Session, who: Who, article: ArticleRow, line: LineRow, pixels: int = SAMPLE_PIXELS
) -> LessonRow:
    check_can_be_learned(session, article)
    # The line's own engine is another article's, so its idea of clean would mean nothing.
    sample = samples.ask_for_frames(session, line, pixels, clean_only=False)
    return _add(session, who, article.id, "collecting", line_id=line.id, sample_id=sample.id)


def learn_from_images(
    office: Office, who: Who, article: ArticleRow, files: Files, mm_per_px: float | None
) -> int:
    """Gives the lesson's id."""
    with office.database.reading() as session:
        check_can_be_learned(session, article)
    job_id = _start_job(office, who, article, files, mm_per_px)
    with office.database.writing() as session:
        return _add(session, who, article.id, "learning", job_id=job_id).id


def check_can_be_learned(session: Session, article: ArticleRow) -> None:
    if (material := article.current.recipe.material) != "cloth":
        raise InputError(f"{article.name} is {material}, which needs labelled pictures. Upload its engine.")
    if session.scalar(
        select(LessonRow.id).filter_by(article_id=article.id).where(LessonRow.state.in_(UNDER_WAY))
    ):
        raise InputError(f"{article.name} is being learned already. Wait for that, or cancel it.")


def job_of(session: Session, lesson: LessonRow) -> JobRow | None:
    return None if lesson.job_id is None else session.get(JobRow, lesson.job_id)


def cancel(office: Office, who: Who, lesson_id: int) -> None:
    with office.database.writing() as session:
        lesson = session.get_one(LessonRow, lesson_id)
        if lesson.state not in UNDER_WAY:
            raise InputError("That learning has already ended.")
        lesson.state, lesson.cause = "cancelled", f"Cancelled by {who}."
        if (job := job_of(session, lesson)) and job.is_unfinished:
            orders.cancel(session, who, job)
        sample_id = lesson.sample_id
    if sample_id is not None:
        samples.discard(office, sample_id)


def advance_lessons(office: Office) -> None:
    """One round. All that it needs is in the database, so a restart of the hub loses no lesson."""
    with office.database.reading() as session:
        under_way = session.scalars(select(LessonRow).where(LessonRow.state.in_(UNDER_WAY))).all()
        ended = [each.id for each in under_way if (job := job_of(session, each)) and not job.is_unfinished]
    for lesson in under_way:
        if lesson.state == "collecting":
            _learn_once_collected(office, lesson)
    for lesson_id in ended:
        with office.database.writing() as session:
            _conclude(session, session.get_one(LessonRow, lesson_id))


def _start_job(office: Office, who: Who, article: ArticleRow, files: Files, mm_per_px: float | None) -> int:
    return orders.order_learning(office, who, article.name, files, mm_per_px).id


def _add(session: Session, who: Who, article_id: int, state: str, **more: int) -> LessonRow:
    lesson = LessonRow(article_id=article_id, who=str(who), asked_at=time.time(), state=state, **more)
    session.add(lesson)
    session.flush()
    return lesson


def _learn_once_collected(office: Office, lesson: LessonRow) -> None:
    sample = lesson.sample
    assert sample is not None
    job_id, cause = None, "Too little cloth ran in an hour. Start again while the line is running."
    if samples.is_whole(sample):
        folder = samples.folder_of(office, sample.id)
        try:
            files = [
                (f"frame {at}", (folder / f"{at}.png").read_bytes()) for at in range(1, sample.frames_had + 1)
            ]
            job_id, cause = _start_job(office, lesson.who, lesson.article, files, sample.mm_per_px), ""
        except (InputError, OSError) as error:
            cause = str(error)
    elif time.time() - lesson.asked_at < LONGEST_COLLECTION_S:
        return
    with office.database.writing() as session:
        if (now := session.get_one(LessonRow, lesson.id)).state == "collecting":
            now.state, now.job_id, now.cause = "failed" if cause else "learning", job_id, cause
    samples.discard(office, sample.id)


def _conclude(session: Session, lesson: LessonRow) -> None:
    job, article = job_of(session, lesson), lesson.article
    if job is None or lesson.state != "learning":
        return
    if job.state != "done" or job.engine_id is None:
        lesson.state, lesson.cause = "cancelled" if job.state == "cancelled" else "failed", job.cause or ""
        return
    try:
        change_recipe(session, lesson.who, article, engine_id=job.engine_id)
    except InputError as error:
        # Its material was changed meanwhile.
        lesson.state, lesson.cause = "failed", str(error)
        return
    if lesson.line and lesson.line.wanted is None:
        lesson.line.wanted = article.current
    lesson.state = "learned"
