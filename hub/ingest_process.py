"""Ingest in a process of its own, so that no page, however slow, delays an answer to a node."""

import logging
import multiprocessing
import signal
from contextlib import closing
from ctypes import c_uint64
from multiprocessing.connection import Connection

from hub.ingest import Ingest
from hub.office import Office
from hub.settings import HubSettings
from protocol.errors import InputError

CHECK_PARENT_EVERY_S = 0.2
LONGEST_STOP_S = 3.0


class HubFailedError(Exception):
    """A part of the hub died. The rest was stopped, so that nothing looks well that is not."""


class IngestProcess:
    def __init__(self, settings: HubSettings) -> None:
        """Returns once it listens."""
        context = multiprocessing.get_context("spawn")
        self._lifeline, childs_end = context.Pipe()
        self._steps = context.RawValue(c_uint64)
        self._process = context.Process(target=_run, args=(settings, childs_end, self._steps), name="ingest")
        self._process.start()
        childs_end.close()
        try:
            started: str | Exception = self._lifeline.recv()
        except EOFError:
            started = HubFailedError("The hub stopped because ingest died as it started.")
        if isinstance(started, Exception):
            self.close()
            raise started
        self.address = started

    @property
    def exit_code(self) -> int | None:
        """None while it runs."""
        return self._process.exitcode

    @property
    def steps(self) -> int:
        """Goes up several times a second, also when idle, unless it is stuck."""
        return self._steps.value

    def close(self) -> None:
        self._lifeline.close()
        self._process.join(LONGEST_STOP_S)
        # Safe at any moment: nothing was acknowledged that is not on the disk.
        self._process.kill()
        self._process.join()


def _run(settings: HubSettings, lifeline: Connection, steps: c_uint64) -> None:
    """Runs until the lifeline closes, which it does however the parent ends."""
    # A terminal or systemd signals the whole group, but stopping is the parent's to arrange.
    for stop_signal in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop_signal, signal.SIG_IGN)
    logging.basicConfig(format="%(asctime)s %(levelname)s ingest: %(message)s")
    try:
        with Office.open(settings) as office, closing(Ingest(office, settings.nodes_address)) as ingest:
            lifeline.send(ingest.address)
            while not lifeline.poll():
                ingest.step(CHECK_PARENT_EVERY_S)
                steps.value += 1
    except InputError as error:
        lifeline.send(error)
