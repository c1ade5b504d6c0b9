"""Sends jobs to runners and records what comes back. The database is the truth, and Redis only the post."""

import io
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from msgspec.structs import replace
from redis import RedisError
from sqlalchemy import or_, select
from sqlalchemy.orm import Session

from hub.engine_store import add_engine, engine_path
from hub.jobs import registry
from hub.jobs.pictures import picture_path
from hub.jobs.postbox import News, Postbox
from hub.jobs.private import PrivateQueue, WithoutRedis
from hub.jobs.record import abandon, say
from hub.jobs.redis_link import connect, why_no_queue
from hub.jobs.rolling_out import tend_roll_out
from hub.jobs.words import Advanced, Began, Event, Failed, Finished, Interrupted, Order, Said
from hub.office import Office
from hub.recipes import find_engine
from hub.store.tables.jobs import UNFINISHED, JobRow
from protocol.errors import InputError

# A runner shows several times a second that it lives, but for when it moves a large file.
RUNNER_IS_LOST_AFTER_S = 45.0
MOST_ATTEMPTS = 3
MOST_CURVE_POINTS = 1000


class Dispatcher:
    def __init__(self, office: Office) -> None:
        self._office = office
        self._redis = connect(office.settings) if office.settings.redis_url else None
        self._shared = self._redis and Postbox(self._redis)
        self._private: PrivateQueue | None = None
        self._without_redis = WithoutRedis()
        # By ticket: the runner's last pulse, and when that was new.
        self._heard: dict[str, tuple[int, float]] = {}

    def run_round(self) -> None:
        with self._office.database.reading() as session:
            in_hand = or_(JobRow.state.in_(UNFINISHED), JobRow.ticket.is_not(None))
            jobs = session.scalars(select(JobRow).where(in_hand).order_by(JobRow.id)).all()
        for job in jobs:
            try:
                if job.kind == "roll-out":
                    tend_roll_out(self._office, job)
                else:
                    self._tend(job)
            except RedisError as error:
                self._heard.clear()
                self._note_step(job, f"Waiting for Redis: {error}")
            except InputError as error:
                with self._changing(job) as (session, row):
                    abandon(session, row, "failed", str(error))
        # It runs only while it has work, so an idle hub pays nothing for it.
        if self._private and not any(job.kind in ("train", "evaluate") for job in jobs):
            self._close_private()

    def close(self) -> None:
        self._without_redis.close()
        self._close_private()
        if self._redis:
            self._redis.close()

    def _close_private(self) -> None:
        if self._private:
            self._private.close()
            self._private = None

    def _post_for(self, job: JobRow) -> Postbox | WithoutRedis:
        if self._shared:
            return self._shared
        if job.kind == "learn":
            return self._without_redis
        if self._private and not self._private.is_running:
            self._close_private()
        if self._private is None:
            if trouble := why_no_queue(self._office.settings):
                raise RedisError(trouble)
            self._private = PrivateQueue()
        return self._private.postbox

    @contextmanager
    def _changing(self, job: JobRow) -> Iterator[tuple[Session, JobRow]]:
        """The job's row. If a person has cancelled it meanwhile, nothing that is done to it is kept."""
        with self._office.database.writing() as session:
            row = session.get_one(JobRow, job.id)
            has_ended = not row.is_unfinished
            with session.begin_nested() as changes:
                yield session, row
                if has_ended:
                    changes.rollback()

    def _note_step(self, job: JobRow, step: str) -> None:
        if job.is_unfinished and job.step != step:
            with self._changing(job) as (_, row):
                row.step = step

    def _tend(self, job: JobRow) -> None:
        if job.ticket and job.state not in ("queued", "running"):
            self._post_for(job).withdraw(job.ticket)
            self._heard.pop(job.ticket, None)
            with self._office.database.writing() as session:
                session.get_one(JobRow, job.id).ticket = None
        elif job.ticket:
            self._follow(job, job.ticket)
        elif job.after_id is None or job.engine_id:
            self._send(job)

    def _send(self, job: JobRow) -> None:
        post, ticket = self._post_for(job), secrets.token_hex(16)
        with self._office.database.reading() as session:
            everything = session.get_one(JobRow, job.id).data_set.pictures
            # A runner that trains is never even sent the rolls that will judge its work.
            pictures = tuple(each for each in everything if each.is_held_out == (job.kind == "evaluate"))
            order = replace(job.order, pictures=pictures, candidate_engine_id=job.engine_id)
            files = self._files_of(session, order)
        try:
            post.send(ticket, order, files)
        except (RedisError, OSError) as error:
            with suppress(RedisError):
                post.withdraw(ticket)
            if isinstance(error, RedisError):
                raise
            raise InputError(f"The hub cannot read {error.filename}: {error.strerror}.") from error
        with self._office.database.writing() as session:
            row = session.get_one(JobRow, job.id)
            row.ticket, row.events_read = ticket, 0
            if row.is_unfinished:
                row.state, row.step, row.share, row.curve = "queued", "Waiting for a runner", 0.0, ()

    def _files_of(self, session: Session, order: Order) -> list[tuple[str, Path]]:
        files = [(each.sha256, picture_path(self._office, each.sha256)) for each in order.pictures]
        for engine_id in order.engine_ids:
            if (engine := find_engine(session, engine_id)) is None:
                raise InputError(f"The hub does not have the engine {engine_id[:12]}. Add its file first.")
            files.append((engine_id, engine_path(self._office, engine)))
        return files

    def _follow(self, job: JobRow, ticket: str) -> None:
        post = self._post_for(job)
        news = post.news(ticket, job.events_read)
        events = self._events_in(news, ticket)
        if not events:
            if job.state == "queued":
                self._note_step(job, "Waiting for a runner")
            return
        engine_id = None
        if job.kind != "evaluate" and Finished() in events:
            name = f"{job.article}, data set {job.data_set.version}.engine"
            engine_id = add_engine(self._office, job.who, io.BytesIO(post.result(ticket)), name).engine_id
        with self._changing(job) as (session, row):
            row.events_read += len(events)
            for event in events:
                if row.state in ("queued", "running"):
                    # Waiting in a Redis that then restarts is no attempt.
                    _apply(session, row, event, engine_id, counts=news is not None or row.state == "running")

    def _events_in(self, news: News | None, ticket: str) -> list[Event]:
        if news is None:
            return [Interrupted("The queue was restarted.")]
        pulse, heard_at_s = self._heard.get(ticket, (None, 0.0))
        if news.events or news.is_in_queue or news.pulse != pulse:
            self._heard[ticket] = (news.pulse, time.monotonic())
        elif time.monotonic() - heard_at_s > RUNNER_IS_LOST_AFTER_S:
            return [Interrupted("Its runner died, or lost its link.")]
        return news.events


def _apply(session: Session, job: JobRow, event: Event, engine_id: str | None, *, counts: bool) -> None:
    match event:
        case Began(runner):
            job.state, job.step, job.runner = "running", "Starting", runner[:100]
            say(session, job, f"Started on {job.runner}.")
        case Said(line):
            say(session, job, line)
        case Advanced(share, step, loss):
            if step != job.step:
                say(session, job, step)
            job.share, job.step = share, step[:200]
            if loss is not None:
                job.curve = (*job.curve, loss)[-MOST_CURVE_POINTS:]
        case Finished(None) if engine_id:
            registry.register(session, job, engine_id)
        case Finished(comparison) if comparison and job.kind == "evaluate":
            registry.judge(session, job, comparison)
        case Finished():
            abandon(session, job, "failed", "The runner's result is not that of this kind of job.")
        case Failed(cause):
            abandon(session, job, "failed", f"The {job.kind} job failed. {cause}")
        case Interrupted(cause):
            job.interruptions += counts
            if job.interruptions >= MOST_ATTEMPTS:
                abandon(
                    session, job, "failed", f"The {job.kind} job was cut short {MOST_ATTEMPTS} times. {cause}"
                )
            else:
                job.state, job.step = "waiting", "Starting again"
                say(session, job, f"{cause} It will start again.")
