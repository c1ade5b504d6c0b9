"""The threads that carry requests and answers between the dispatcher and each of its workers."""

import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from threading import Event

from engines.vision.cascade import SecondStage
from node.dispatch import Dispatcher, Lane
from node.threads import in_background
from node.watches import Watches
from node.worker import Worker
from protocol.examining import Examine, Examined
from protocol.sockets import Link, in_process
from protocol.watchdog import Watch

TICK_S = 0.1
NOT_ENROLLED = "the hub has not enrolled it"


class Courier:
    """Serves one lane. It is connected only while its worker is enrolled."""

    def __init__(
        self,
        dispatcher: Dispatcher,
        name: str,
        connect: Callable[[], AbstractContextManager[Link[Examined]]],
        watch: Watch,
        is_enrolled: Callable[[], bool] = lambda: True,
        *,
        reserve: bool = False,
    ) -> None:
        self._dispatcher = dispatcher
        self._connect = connect
        self._watch = watch
        self._is_enrolled = is_enrolled
        self._link: Link[Examined] | None = None
        self._stopped = False
        self._lane = Lane(name, reserve, self._wake)
        dispatcher.add(self._lane)

    @property
    def trouble(self) -> str | None:
        link = self._link
        fault = (link.trouble or self._dispatcher.fault_of(self._lane)) if link else NOT_ENROLLED
        return fault and f"{self._lane.name}: {fault}"

    def run(self) -> None:
        with self._watch:
            while not self._stopped:
                if self._is_enrolled():
                    with self._connect() as self._link:
                        self._carry(self._link)
                    self._link = None
                    self._dispatcher.exchange(self._lane, None)
                else:
                    self._watch.beat()
                    time.sleep(TICK_S)

    def stop(self) -> None:
        self._stopped = True
        self._wake()

    def _wake(self) -> None:
        if link := self._link:
            link.wake()

    def _carry(self, link: Link[Examined]) -> None:
        answer = None
        while not self._stopped and self._is_enrolled():
            self._watch.beat()
            connection = None if link.trouble else link.connections
            # A request that cannot be sent is handed out again, like any other that is not answered.
            for request in self._dispatcher.exchange(self._lane, connection, answer):
                link.send(request.message, request.pixels.data)
            answer = link.receive(TICK_S)


@contextmanager
def own_worker(
    dispatcher: Dispatcher,
    stage_for: Callable[[str], SecondStage],
    on_failure: Callable[[Exception], None],
    failed: Event,
    watches: Watches,
    threads: int,
) -> Iterator[None]:
    """Gives the dispatcher its reserve: a worker in this process."""
    listener, link = in_process(Examine, Examined)
    # There is no other node to wait for.
    worker = Worker(listener, stage_for, on_failure, watches.examining, threads, gather_s=0)
    courier = Courier(
        dispatcher, "the node's own worker", lambda: nullcontext(link), watches.dispatch, reserve=True
    )
    with closing(listener), closing(link), in_background(worker, failed), in_background(courier, failed):
        yield
