"""What a hub with no Redis address runs for itself."""

import subprocess
import sys
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from pathlib import Path

from hub.jobs.execution import RESULT_NAME, execute
from hub.jobs.postbox import News, Postbox
from hub.jobs.redis_link import SERVER, connect
from hub.jobs.redis_settings import RedisSettings
from hub.jobs.tether import scratch_folder, tethered
from hub.jobs.words import Began, Ending, Event, Failed, Finished, Interrupted, Order


class PrivateQueue:
    """A redis-server with no port, on a socket that only this user can reach, and one runner."""

    def __init__(self) -> None:
        with ExitStack() as stack:
            folder = stack.enter_context(scratch_folder())
            socket = folder / "redis.sock"
            server = [SERVER, "--port", "0", "--unixsocket", str(socket), "--save", "", "--dir", str(folder)]
            self._processes = [
                stack.enter_context(tethered(command, stdout=subprocess.DEVNULL))
                for command in (server, [sys.executable, "-m", "hub.jobs.runner", f"unix://{socket}"])
            ]
            redis = connect(RedisSettings(redis_url=f"unix://{socket}"))
            self.postbox = Postbox(stack.enter_context(closing(redis)))
            self.close = stack.pop_all().close

    @property
    def is_running(self) -> bool:
        return all(process.poll() is None for process in self._processes)


@dataclass
class _Errand:
    events: list[Event] = field(default_factory=list)
    result: bytes = b""


class WithoutRedis:
    """Takes a Postbox's place for learning, which must work where Redis is not installed."""

    def __init__(self) -> None:
        self._errands: dict[str, _Errand] = {}
        self._one_at_a_time = ThreadPoolExecutor(1, "learning")

    def send(self, ticket: str, order: Order, files: Iterable[tuple[str, Path]]) -> None:
        self._errands[ticket] = errand = _Errand()
        self._one_at_a_time.submit(self._run, ticket, errand, order, list(files))

    def _run(self, ticket: str, errand: _Errand, order: Order, files: list[tuple[str, Path]]) -> None:
        def report(events: list[Event]) -> Ending | None:
            errand.events += events
            return None if ticket in self._errands else Interrupted("It was withdrawn.")

        if report([Began("the hub")]):
            return
        try:
            with scratch_folder() as folder:
                for name, path in files:
                    (folder / name).symlink_to(path.absolute())
                if (ending := execute(order, folder, report)) == Finished():
                    errand.result = (folder / RESULT_NAME).read_bytes()
        except OSError as error:
            ending = Failed(f"The hub cannot use its scratch folder: {error.strerror}.")
        report([ending])

    def news(self, ticket: str, events_read: int) -> News | None:
        errand = self._errands.get(ticket)
        # Here no runner can vanish, so a job is never given up for lost.
        return News(errand.events[events_read:], 0, is_in_queue=True) if errand else None

    def result(self, ticket: str) -> bytes:
        return self._errands[ticket].result

    def withdraw(self, ticket: str) -> None:
        self._errands.pop(ticket, None)

    def close(self) -> None:
        self._errands.clear()
        self._one_at_a_time.shutdown()
