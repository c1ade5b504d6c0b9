"""Threads that are stopped and joined on the way out, and whose failure is never silent."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from threading import Event
from typing import Protocol


class Service(Protocol):
    def run(self) -> None: ...

    def stop(self) -> None:
        """Called from another thread, to make `run` return."""


@contextmanager
def in_background(service: Service, failed: Event) -> Iterator[None]:
    """Runs it on a thread of its own. If it raises, `failed` is set, and leaving the block raises too."""

    def run() -> None:
        try:
            service.run()
        except BaseException:
            failed.set()
            raise

    with ThreadPoolExecutor(1, type(service).__name__) as thread:
        running = thread.submit(run)
        try:
            yield
        finally:
            service.stop()
        running.result()
