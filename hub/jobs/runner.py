"""`rollsight jobs`: an RQ worker that runs this product's jobs and nothing else. It needs only Redis."""

import logging
import os
import socket
import sys
import time
from collections.abc import Callable
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from threading import Event as Flag
from threading import Thread
from typing import Any

import msgspec
from redis import RedisError
from rq import SimpleWorker
from rq.exceptions import StopRequested
from rq.job import Job
from rq.serializers import JSONSerializer

from hub.jobs.execution import RESULT_NAME, execute
from hub.jobs.postbox import JOB_FUNCTION, RUNNER_IS_GONE_AFTER_S, Postbox
from hub.jobs.redis_link import connect
from hub.jobs.redis_settings import RedisSettings
from hub.jobs.tether import scratch_folder
from hub.jobs.words import Began, Ending, Event, Failed, Finished, Interrupted, Order
from protocol.watchdog import Watchdog

log = logging.getLogger(__name__)

RETRY_EVERY_S = 1.0
# A job goes on through an outage of Redis that is shorter than this.
LONGEST_OUTAGE_S = 60.0
# RQ waits this long, less 15 s, on an empty queue before it shows that it lives.
WORKER_TTL_S = 30
NAME = f"{socket.gethostname()}-{os.getpid()}"

_stopping = Flag()


class _OurJob(Job):
    """RQ imports and calls whatever a job names. This one ignores callbacks, and has only one function."""

    success_callback = failure_callback = stopped_callback = None

    @property
    def func(self) -> Callable[..., None]:
        if self.func_name != JOB_FUNCTION:
            raise PermissionError("A rollsight runner runs only rollsight's own jobs.")
        return partial(perform, Postbox(self.connection))

    def send_webhooks(self, *_: Any, **__: Any) -> None:
        """Nor does it call any address."""


class _Worker(SimpleWorker):
    """The job itself runs in a child. SpawnWorker would put Redis's password on that child's command line."""

    max_connection_wait_time = 2 * RETRY_EVERY_S

    def handle_warm_shutdown_request(self) -> None:
        _stopping.set()


class _Reporter:
    """Holds a job's events back while Redis is away."""

    def __init__(self, postbox: Postbox, ticket: str) -> None:
        self._report = partial(postbox.report, ticket)
        self._unsent: list[Event] = []
        self._reached_at_s = time.monotonic()

    def __call__(self, events: list[Event], result: bytes | None = None) -> Ending | None:
        """An ending, if the job is to stop."""
        self._unsent += events
        try:
            if not self._report(self._unsent, result):
                return Interrupted("The hub no longer wants this job.")
            self._unsent, self._reached_at_s = [], time.monotonic()
        except RedisError as error:
            if time.monotonic() - self._reached_at_s > LONGEST_OUTAGE_S:
                return Interrupted(f"Its runner lost Redis: {error}")
        return Interrupted("Its runner was stopped.") if _stopping.is_set() else None

    def end(self, ending: Ending, result: bytes | None) -> None:
        self._unsent.append(ending)
        while self([], result) is None and self._unsent:
            time.sleep(RETRY_EVERY_S)


def perform(postbox: Postbox, ticket: str) -> None:
    if (encoded := postbox.claim(ticket)) is None:
        return
    report, result = _Reporter(postbox, ticket), None
    report([Began(NAME)])
    try:
        order = msgspec.json.decode(encoded, type=Order)
        with scratch_folder() as folder:
            ending = _fetch(postbox, ticket, order, folder, report) or execute(order, folder, report)
            if ending == Finished():
                result = (folder / RESULT_NAME).read_bytes()
    except msgspec.DecodeError:
        ending = Failed("The runner cannot read this job. Give it the hub's version of rollsight.")
    except OSError as error:
        ending = Failed(f"The runner {NAME} cannot use its scratch folder: {error.strerror}.")
    log.info("The job ended: %s", "done" if isinstance(ending, Finished) else ending.cause)
    report.end(ending, result)


def _fetch(postbox: Postbox, ticket: str, order: Order, folder: Path, report: _Reporter) -> Ending | None:
    for name in order.file_names:
        (folder / name).write_bytes(postbox.file(ticket, name) or b"")
        if ending := report([]):
            return ending
    return None


def run_runner(settings: RedisSettings) -> None:
    """Until SIGTERM or Ctrl-C, which hand a running job back to the hub. Call it on the main thread."""
    with closing(connect(settings)) as redis, Watchdog(_stopping) as watchdog, suppress(StopRequested):
        postbox = Postbox(redis)
        Thread(target=_keep_announcing, args=(postbox,), daemon=True).start()
        watchdog.ready()
        trouble = None
        # RQ's worker gives up on most errors, a restart of Redis among them.
        while not _stopping.is_set():
            try:
                redis.ping()
                trouble = None
                log.info("Runner %s is waiting for jobs", NAME)
                _Worker(
                    [postbox.queue.name],
                    connection=redis,
                    serializer=JSONSerializer,
                    job_class=_OurJob,
                    worker_ttl=WORKER_TTL_S,
                    log_job_description=False,
                ).work(logging_level="WARNING")
            except RedisError as error:
                if trouble != (trouble := str(error)):
                    log.error("Cannot use Redis, and will keep trying: %s", trouble)
            _stopping.wait(RETRY_EVERY_S)


def _keep_announcing(postbox: Postbox) -> None:
    while not _stopping.is_set():
        with suppress(RedisError):
            postbox.announce(NAME)
        _stopping.wait(RUNNER_IS_GONE_AFTER_S / 5)


if __name__ == "__main__":
    logging.basicConfig(format="%(asctime)s %(levelname)s runner: %(message)s")
    run_runner(RedisSettings(redis_url=sys.argv[1]))
