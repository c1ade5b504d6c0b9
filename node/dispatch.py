"""Sends flagged regions to a worker. Every request gets an answer, if only that the worker gave none."""

import itertools
import time
from collections import deque
from concurrent.futures import Future
from dataclasses import dataclass
from threading import Lock

from engines.arrays import Image
from engines.vision.cascade import Crop
from protocol.examining import Examine, Examined
from protocol.sockets import Link

# Unanswered requests at a time: enough to keep a worker's cores busy, few enough not to crowd out others.
WINDOW = 16
TICK_S = 0.25


@dataclass
class _Request:
    message: Examine
    crop: Image
    answer: Future[Examined]
    since_s: float
    # Which of the link's connections it was last sent on.
    sent_on: int | None = None


class Dispatcher:
    def __init__(self, link: Link[Examined], timeout_s: float) -> None:
        self._link = link
        self._timeout_s = timeout_s
        self._ids = itertools.count()
        self._waiting: deque[_Request] = deque()
        self._window: dict[int, _Request] = {}
        self._last_answer_s = 0.0
        self._stopped = False
        self._stop_lock = Lock()

    @property
    def trouble(self) -> str | None:
        return self._link.trouble and f"no worker: {self._link.trouble}"

    def ask(self, engine_id: str, crop: Crop) -> Future[Examined]:
        """Any thread may ask."""
        message = Examine(next(self._ids), engine_id, crop.pixels.shape, crop.focus, crop.least_oddness)
        request = _Request(message, crop.pixels, Future(), time.monotonic())
        with self._stop_lock:
            if self._stopped:
                _give_up(request, "the node stopped")
            else:
                self._waiting.append(request)
        self._link.wake()
        return request.answer

    def hurry(self, timeout_s: float) -> None:
        """Waits no longer than this from now on, for a node that is stopping."""
        self._timeout_s = min(self._timeout_s, timeout_s)

    def run(self) -> None:
        try:
            while not self._stopped:
                self._expire()
                self._send()
                answer = self._link.receive(TICK_S)
                if answer is not None and (request := self._window.pop(answer.request_id, None)):
                    self._last_answer_s = time.monotonic()
                    request.answer.set_result(answer)
        finally:
            self.stop()
            for request in (*self._window.values(), *self._waiting):
                _give_up(request, "the node stopped")

    def stop(self) -> None:
        with self._stop_lock:
            self._stopped = True
        self._link.wake()

    def _send(self) -> None:
        while self._waiting and len(self._window) < WINDOW:
            request = self._waiting.popleft()
            # Queueing for a worker that is answering does not count towards the timeout.
            request.since_s = max(request.since_s, self._last_answer_s)
            self._window[request.message.request_id] = request
        connection = self._link.connections
        for request in self._window.values():
            if request.sent_on != connection and self._link.send(request.message, request.crop.data):
                request.sent_on = connection

    def _expire(self) -> None:
        overdue_before_s = time.monotonic() - self._timeout_s
        overdue = [request for request in self._window.values() if request.since_s < overdue_before_s]
        for request in overdue:
            del self._window[request.message.request_id]
        while self._waiting and max(self._waiting[0].since_s, self._last_answer_s) < overdue_before_s:
            overdue.append(self._waiting.popleft())
        for request in overdue:
            _give_up(request, self._link.trouble or f"none came in {self._timeout_s:g} s")


def _give_up(request: _Request, cause: str) -> None:
    request.answer.set_result(Examined(request.message.request_id, None, cause))
