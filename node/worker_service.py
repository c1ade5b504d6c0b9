"""A worker, put together from its settings."""

from collections.abc import Callable
from contextlib import ExitStack, closing
from functools import partial
from threading import Event

from node.enrolment import Enrolment
from node.metrics import worker_readings
from node.premises import Premises, log_failed_examination
from node.settings import WorkerSettings
from node.threads import in_background
from node.worker import Worker
from protocol.examining import MOST_CROP_BYTES, Examine
from protocol.messages import Enrolled
from protocol.metrics import serving_metrics
from protocol.sockets import Link, Listener


def run_worker(settings: WorkerSettings, stopping: Event, listening: Callable[[str], None]) -> None:
    """`listening` is told the address, once nodes can connect."""
    with Premises.open(settings, stopping) as premises, ExitStack() as running:
        keys, hub, watches = premises.keys, settings.hub, premises.watches
        to_hub = Link[Enrolled].connect(hub.address, Enrolled, keys, hub.public_key)
        running.enter_context(closing(to_hub))
        enrolment = Enrolment(to_hub, settings.state / "enrolled.json", watches.uplink)
        listener = Listener[Examine].bind(settings.listen, Examine, keys, enrolment.name_of, MOST_CROP_BYTES)
        running.enter_context(closing(listener))
        stage_for, threads = premises.shelf.second_stage, premises.examining_threads
        worker = Worker(listener, stage_for, log_failed_examination, watches.examining, threads)
        running.enter_context(in_background(enrolment, stopping))
        running.enter_context(in_background(worker, stopping))
        read = partial(worker_readings, worker, premises.heat)
        running.enter_context(serving_metrics("worker", settings, settings.state, read))
        listening(listener.address)
        premises.watchdog.ready()
        stopping.wait()
