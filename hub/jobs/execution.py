"""Runs one order in a process of its own, which can be stopped at any moment and never sees Redis."""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from threading import Thread
from typing import IO

import msgspec

from hub.jobs.tether import tethered
from hub.jobs.words import Ending, Event, Failed, Interrupted, Order, Said

ORDER_NAME, RESULT_NAME = "order.json", "result.engine"
LOOK_EVERY_S = 0.25
WORK = (sys.executable, "-m", "hub.jobs.work")


def execute(order: Order, folder: Path, report: Callable[[list[Event]], Ending | None]) -> Ending:
    """The order's files must be in `folder`, where its engine is left.

    `report` is called several times a second with what is new, and stops the job by returning an ending.
    """
    (folder / ORDER_NAME).write_bytes(msgspec.json.encode(order))
    give_up_at_s = time.monotonic() + order.timeout_s
    # Idle BLAS threads would spin against ours, and systemd listens only to the service's own process.
    environment = {"OPENBLAS_NUM_THREADS": "1", **os.environ, "NOTIFY_SOCKET": ""}
    with tethered([*WORK, folder], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, env=environment) as work:
        events: SimpleQueue[Event | None] = SimpleQueue()
        Thread(target=_read, args=(work.stdout, events), daemon=True).start()
        while time.monotonic() < give_up_at_s:
            try:
                event = events.get(timeout=LOOK_EVERY_S)
            except Empty:
                news: list[Event] = []
            else:
                if event is None:
                    return _death(work.wait())
                if isinstance(event, Ending):
                    return event
                news = [event]
            if ending := report(news):
                return ending
    return Failed(f"It was stopped at its time limit of {order.timeout_s} s.")


def _read(output: IO[bytes], events: "SimpleQueue[Event | None]") -> None:
    decoder = msgspec.json.Decoder(Event)
    # The pipe is closed under this thread when the job is stopped.
    with suppress(ValueError):
        for line in output:
            try:
                events.put(decoder.decode(line))
            except msgspec.DecodeError:
                events.put(Said(line.decode(errors="replace").rstrip()))
    events.put(None)


def _death(exit_code: int) -> Ending:
    if exit_code < 0:
        return Interrupted(f"Its process was killed by signal {-exit_code}, perhaps for want of memory.")
    return Failed(f"Its process ended with exit code {exit_code}. The log says more.")
