"""The field faults of job queues, on a real redis-server with TLS and real `rollsight jobs` runners."""

import pickle
import socket
import subprocess
import sys
import zlib
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import psutil
import pytest
from msgspec.structs import replace
from redis import RedisError
from rq import Callback, Queue
from rq.serializers import JSONSerializer
from sqlalchemy import func, select

from hub.jobs import orders
from hub.jobs.execution import execute
from hub.jobs.postbox import JOB_FUNCTION, Postbox
from hub.jobs.record import log_of
from hub.jobs.redis_link import connect
from hub.jobs.redis_settings import RedisSettings
from hub.jobs.runners import runners_of
from hub.jobs.tether import tethered
from hub.jobs.words import Failed, Order
from hub.settings import HubSettings
from hub.store.tables.jobs import JobRow, RegisteredRow
from hub.web.tls import tls_files
from protocol.errors import InputError
from tests.hub.jobs.mill import ARTICLE, clean_frames
from tests.waiting import eventually

PASSWORD = "p@ss:/#%word"
on_sqlite = pytest.mark.parametrize("backend", ["sqlite"])


class Server:
    def __init__(self, folder, stack):
        with socket.create_server(("127.0.0.1", 0)) as free:
            self._port = free.getsockname()[1]
        self._folder, self._stack = folder, stack
        self._pem, _ = tls_files(HubSettings(folder, console_names=("127.0.0.1",)), is_loopback=False)
        url = f"rediss://127.0.0.1:{self._port}"
        self.settings = {"redis_url": url, "redis_password": PASSWORD, "redis_ca_file": self._pem}
        self.redis = stack.enter_context(closing(connect(RedisSettings(**self.settings))))
        self.queue, self.log = Postbox(self.redis).queue, folder / "runner.log"
        self.start()

    def start(self):
        (config := self._folder / "redis.conf").write_text(
            f'bind 127.0.0.1\nport 0\ntls-port {self._port}\ntls-auth-clients no\nsave ""\n'
            f"dir {self._folder}\n"
            f'tls-cert-file {self._pem}\ntls-key-file {self._pem}\nrequirepass "{PASSWORD}"\n'
        )
        self.process = self._stack.enter_context(
            tethered(["redis-server", config], stdout=subprocess.DEVNULL)
        )
        eventually(self._answers)

    def _answers(self):
        with suppress(RedisError):
            return self.redis.ping()

    def runner(self, **changes):
        settings = "".join(f"{key} = '{value}'\n" for key, value in (self.settings | changes).items())
        (config := self._folder / "jobs.toml").write_text(settings)
        command = [sys.executable, "-m", "rollsight", "jobs", "--config", config]
        with self.log.open("a") as log:
            return self._stack.enter_context(tethered(command, stdout=log, stderr=log))


@pytest.fixture
def server(redis_server, tmp_path):
    with ExitStack() as stack:
        yield Server(tmp_path, stack)


@pytest.fixture
def settings(settings, server):
    return replace(settings, **server.settings)


@pytest.fixture
def until(office, dispatcher):
    """Runs the dispatcher until a job is as wanted, and gives its row."""

    def until(job, is_so):
        def look():
            dispatcher.run_round()
            with office.database.reading() as session:
                row = session.get_one(JobRow, job.id)
                return is_so(row) and row

        return eventually(look)

    return until


@pytest.fixture
def retraining(office, mill):
    mill.run("R1", marked=1, flawed=1)
    mill.run("R2", marked=1, flawed=1)
    return orders.order_retraining(office, "ada", ARTICLE)


def has_ended(job):
    return not job.is_unfinished


def logged(office, job):
    with office.database.reading() as session:
        return [row.line for row in log_of(session, job.id)]


def all_gone(processes):
    def lives(process):
        with suppress(psutil.NoSuchProcess):
            return process.status() != psutil.STATUS_ZOMBIE

    return eventually(lambda: not any(map(lives, processes)))


@on_sqlite
def test_a_job_whose_runners_are_killed_is_retried_and_then_fails_with_the_cause(
    office, server, retraining, until, quick_engine, monkeypatch
):
    monkeypatch.setattr("hub.jobs.dispatcher.MOST_ATTEMPTS", 2)
    first = until(retraining.train, lambda job: job.state == "queued")
    with monkeypatch.context() as impatient:
        impatient.setattr("hub.jobs.dispatcher.RUNNER_IS_LOST_AFTER_S", 0)
        # All that is left of a runner that dies at pickup.
        assert Queue.dequeue_any([server.queue], None, server.redis, serializer=JSONSerializer)
        until(first, lambda job: job.state == "queued" and job.ticket != first.ticket)

    runner = server.runner()
    until(first, lambda job: job.curve)
    children = psutil.Process(runner.pid).children(recursive=True)
    assert not any(PASSWORD in word for child in children for word in child.cmdline())
    scratch = next(Path(child.cmdline()[-1]) for child in children if "hub.jobs.work" in child.cmdline())
    runner.kill()
    assert all_gone(children)
    assert not scratch.exists()

    monkeypatch.setattr("hub.jobs.dispatcher.RUNNER_IS_LOST_AFTER_S", 0)
    ended = [until(job, has_ended) for job in retraining]
    assert {(job.state, job.cause) for job in ended} == {
        ("failed", "The train job was cut short 2 times. Its runner died, or lost its link.")
    }
    with office.database.reading() as session:
        assert orders.current_recipe(session, ARTICLE).engine_id == quick_engine.id


@on_sqlite
def test_jobs_resume_after_redis_restarts_and_one_asked_twice_runs_once(office, server, until):
    runner = server.runner()
    eventually(lambda: runners_of(office.settings)[0])
    server.process.kill()
    server.process.wait()
    job, again = (
        orders.order_learning(office, "ada", ARTICLE, clean_frames(0, 3), 0.25, quick=True) for _ in "12"
    )
    assert job.id == again.id
    until(job, lambda job: job.step.startswith("Waiting for Redis"))
    assert "cannot use Redis" in runners_of(office.settings)[1]

    server.start()
    ticket = until(job, lambda job: job.state == "running").ticket
    server.queue.enqueue_call(JOB_FUNCTION, (ticket,))
    assert until(job, has_ended).state == "done"
    eventually(lambda: not server.queue.count)
    until(job, lambda job: job.ticket is None)
    assert not server.redis.keys(f"rollsight:{ticket}*")

    # The outcome is the hub's, whatever Redis remembers.
    server.redis.flushall()
    assert until(job, has_ended).state == "done"
    assert sum(line.startswith("Started") for line in logged(office, job)) == 1
    with office.database.reading() as session:
        assert session.scalar(select(func.count()).select_from(RegisteredRow)) == 1
    runner.terminate()
    assert runner.wait() == 0
    assert PASSWORD not in server.log.read_text() + "".join(logged(office, job))


@on_sqlite
def test_a_running_job_outlasts_a_restart_of_redis_and_can_be_cancelled(office, server, retraining, until):
    assert orders.order_retraining(office, "bo", ARTICLE).train.id == retraining.train.id
    first = until(retraining.train, lambda job: job.state == "queued")
    # RQ's own limit would be three minutes.
    assert server.queue.fetch_job(first.ticket).timeout > orders.TIMEOUT_S
    runner = psutil.Process(server.runner().pid)
    until(first, lambda job: job.state == "running")
    server.process.kill()
    server.process.wait()
    server.start()
    until(first, lambda job: job.state == "running" and job.ticket != first.ticket)

    children = eventually(runner.children)
    with office.database.writing() as session:
        orders.cancel(session, "ada", session.get_one(JobRow, first.id))
    until(first, lambda job: job.ticket is None)
    assert all_gone(children)
    assert {until(job, has_ended).cause for job in retraining} == {"Cancelled by ada."}


@on_sqlite
def test_when_training_fails_the_jobs_that_wait_for_it_end_with_the_reason(
    office, server, mill, until, monkeypatch
):
    monkeypatch.setattr("hub.jobs.orders.TIMEOUT_S", 0)
    monkeypatch.setattr("hub.jobs.orders.USUAL_NAMING_MINUTES", 1 / 60)
    mill.run("R1", marked=1, flawed=1)
    mill.run("R2", marked=1, flawed=1)
    runner = psutil.Process(server.runner().pid)
    ended = [until(job, has_ended) for job in orders.order_retraining(office, "ada", ARTICLE)]
    assert {(job.state, job.cause) for job in ended} == {
        ("failed", "The train job failed. It was stopped at its time limit of 1 s.")
    }
    assert not runner.children()


def test_a_job_that_times_out_leaves_not_even_a_grandchild(tmp_path, monkeypatch):
    monkeypatch.setattr("hub.jobs.execution.WORK", ("sh", "-c", "trap '' TERM; sleep 600 & echo $!; wait"))
    said = []
    ending = execute(Order("train", 2), tmp_path, said.extend)
    assert ending == Failed("It was stopped at its time limit of 2 s.")
    with suppress(psutil.NoSuchProcess):
        assert all_gone([psutil.Process(int(said[0].line))])


class MakesAFolder:
    def __init__(self, path):
        self._path = path

    def __reduce__(self):
        return Path.mkdir, (self._path,)


def test_a_runner_runs_nothing_but_our_jobs(server, tmp_path):
    made = tmp_path / "made"
    foreign = server.queue.enqueue_call("os.mkdir", (str(made),))
    pickled = server.queue.enqueue_call(JOB_FUNCTION, ("ticket",))
    server.redis.hset(pickled.key, "data", zlib.compress(pickle.dumps(MakesAFolder(made))))
    # If it were called, this callback would fail the job.
    ours = server.queue.enqueue_call(JOB_FUNCTION, ("ticket",), on_success=Callback("os.getpid"))
    server.runner()
    eventually(lambda: ours.get_status() == "finished")
    assert foreign.get_status() == pickled.get_status() == "failed"
    assert not made.exists()
    assert foreign.latest_result().exc_string.endswith("only rollsight's own jobs.\n")


def test_a_wrong_password_or_an_unknown_certificate_is_told_without_the_password(server):
    for wrong, cause in (
        ({"redis_password": PASSWORD + "!"}, "password"),
        ({"redis_ca_file": None}, "certificate"),
    ):
        names, trouble = runners_of(RedisSettings(**server.settings | wrong))
        assert not names
        assert cause in trouble
        assert PASSWORD not in trouble


@pytest.mark.parametrize(
    ("url", "password", "cause"),
    [
        pytest.param("redis://hub.example", PASSWORD, "needs TLS", id="plain-on-a-network"),
        pytest.param("rediss://hub.example", None, "Set redis_password", id="no-password"),
        pytest.param("rediss://:secret@hub.example", None, "only the address", id="password-in-the-url"),
        pytest.param("rediss://hub.example?ssl_cert_reqs=none", PASSWORD, "only the address", id="options"),
        pytest.param("rediss://hub.example:secret", PASSWORD, "such as", id="bad-port"),
        pytest.param("hub.example:6379", PASSWORD, "such as", id="no-scheme"),
        pytest.param(None, None, "such as", id="none"),
    ],
)
def test_unsafe_settings_are_refused_before_any_connection(url, password, cause):
    with pytest.raises(InputError, match=cause) as refusal:
        connect(RedisSettings(redis_url=url, redis_password=password))
    assert "secret" not in str(refusal.value)
