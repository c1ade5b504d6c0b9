"""Keeps one runner alive, and has its successor redo whatever it died with."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

from engines.runtimes.device import DeviceError
from engines.runtimes.tensorrt.process import Runner, RunnerError

log = logging.getLogger(__name__)

# One copies in, one computes and one copies out.
LANES = 3
# Starting CUDA and loading a plan are slow on a board that reads from an SD card.
START_PATIENCE_S = 120.0

_Result = TypeVar("_Result")


class Supervisor:
    def __init__(self, python: Path) -> None:
        self._python = python
        self._starting = threading.Lock()
        # Threads wait here, not at a runner, whose death would cost them a try.
        self._turns = threading.Semaphore(LANES)
        self._closed = False
        self._slow_jobs: list[str] = []
        self.platform = self._start()

    @property
    def busy_with(self) -> str | None:
        return next(iter(self._slow_jobs.copy()), None)

    @contextmanager
    def taking_long(self, job: str) -> Iterator[None]:
        self._slow_jobs.append(job)
        try:
            yield
        finally:
            self._slow_jobs.remove(job)

    def attempt(self, work: Callable[[Runner], _Result]) -> _Result:
        with self._turns:
            try:
                return work(self._living())
            except RunnerError as error:
                log.warning("Trying again with a new runner, as %s", error)
                return work(self._living())

    def close(self) -> None:
        self._closed = True
        self._runner.kill()

    def _living(self) -> Runner:
        with self._starting:
            if self._closed:
                raise DeviceError("the device is closed")
            if not self._runner.is_alive:
                with self.taking_long("restarting the TensorRT runner"):
                    self._start()
            return self._runner

    def _start(self) -> dict[str, Any]:
        self._runner = Runner(self._python, LANES)
        return self._runner.ask({"action": "describe"}, START_PATIENCE_S)
