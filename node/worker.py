"""Stage 2 as a service. It keeps nothing about rolls, so any worker can answer any request."""

import math
import time
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np

from engines.vision.cascade import Crop, SecondStage
from node.turns import Turns
from protocol.examining import MOST_ROOM, Examine, Examined, Finding
from protocol.sockets import Listener, Received
from protocol.watchdog import Watch

MOST_BATCH = 16
# How long a request may wait for others to share its batch.
GATHER_S = 0.005
# Nodes are given room for this much work in all, which is well under what they take for late.
WORK_IN_HAND_S = 0.25
LEAST_ROOM = 2
MOST_READ_AT_ONCE = 256
TICK_S = 0.5

Batch = Sequence[Received[Examine]]
# A finding, or why there is none.
Result = Finding | str


class Worker:
    def __init__(
        self,
        listener: Listener[Examine],
        stage_for: Callable[[str], SecondStage],
        on_failure: Callable[[Exception], None],
        watch: Watch,
        threads: int,
        gather_s: float = GATHER_S,
    ) -> None:
        """`stage_for` takes an engine's id. It and `on_failure` are called from several threads."""
        self._listener = listener
        self._stage_for = stage_for
        self._on_failure = on_failure
        self._watch = watch
        self._threads = threads
        self._gather_s = gather_s
        self._stopped = False
        self._waiting = Turns()
        self._running: dict[Future[list[Result]], Batch] = {}
        # Waiting or running, by node.
        self._in_hand = Counter[str]()
        # A running mean of what one thread does.
        self._crops_per_s = 1 / WORK_IN_HAND_S
        self.examined = self.failed = 0

    def run(self) -> None:
        """Once stopped, it answers what is running. Nodes send the rest elsewhere as the link ends."""
        with ThreadPoolExecutor(self._threads, "examine") as pool, self._watch:
            while not self._stopped or self._running:
                self._watch.beat()
                self._receive(self._start_batches(pool))
                self._answer_finished()

    def stop(self) -> None:
        self._stopped = True
        self._listener.wake()

    def _receive(self, wait_s: float) -> None:
        for count in range(MOST_READ_AT_ONCE):
            if (request := self._listener.receive(0 if count else wait_s)) is None:
                return
            if self._waiting.add(request):
                self._in_hand[request.sender] += 1
            else:
                self._reply(request, "too many of this node's requests are waiting")

    def _start_batches(self, pool: ThreadPoolExecutor) -> float:
        """Gives the time until the next is due."""
        while self._waiting and not self._stopped and (idle := self._threads - len(self._running)):
            due_in_s = self._gather_s - self._waiting.longest_wait_s()
            if due_in_s > 0 and len(self._waiting) < MOST_BATCH:
                return due_in_s
            batch = self._waiting.take(min(MOST_BATCH, math.ceil(len(self._waiting) / idle)))
            results = pool.submit(self._examine_watched, batch)
            results.add_done_callback(lambda _: self._listener.wake())
            self._running[results] = batch
        return TICK_S

    def _answer_finished(self) -> None:
        for results in [results for results in self._running if results.done()]:
            for request, result in zip(self._running.pop(results), results.result(), strict=True):
                self._in_hand[request.sender] -= 1
                self._reply(request, result)

    def _reply(self, request: Received[Examine], result: Result) -> None:
        capacity = self._threads * max(LEAST_ROOM, round(self._crops_per_s * WORK_IN_HAND_S))
        taken_by_others = self._in_hand.total() - self._in_hand[request.sender]
        room = min(max(capacity - taken_by_others, LEAST_ROOM), MOST_ROOM)
        finding, error = (None, result) if isinstance(result, str) else (result, None)
        self.examined += error is None
        self.failed += error is not None
        self._listener.reply(request, Examined(request.message.request_id, finding, error, room))

    def _examine_watched(self, batch: Batch) -> list[Result]:
        began_s = time.perf_counter()
        with self._watch:
            results = self._examine(batch)
        seconds_each = (time.perf_counter() - began_s) / len(batch)
        self._crops_per_s = 1 / (0.8 / self._crops_per_s + 0.2 * seconds_each)
        return results

    def _examine(self, batch: Batch) -> list[Result]:
        try:
            crops = [_crop_in(request) for request in batch]
            return [*self._stage_for(batch[0].message.engine_id).examine(crops)]
        # Whatever went wrong with one crop, its node must hear of it and the rest must be served.
        except Exception as error:
            if len(batch) > 1:
                return [result for request in batch for result in self._examine([request])]
            self._on_failure(error)
            return [str(error) or type(error).__name__]


def _crop_in(request: Received[Examine]) -> Crop:
    shape, focus = request.message.shape, request.message.focus
    if len(shape) < 2 or shape[2:] not in ((), (3,)) or math.prod(shape) != len(request.payload):
        raise ValueError(f"{len(request.payload)} bytes are not a grey or colour crop of shape {shape[:4]}")
    if not (0 <= focus.x0 < focus.x1 <= shape[1] and 0 <= focus.y0 < focus.y1 <= shape[0]):
        raise ValueError(f"the focus {tuple(focus)} is not within a crop of shape {shape}")
    pixels = np.frombuffer(request.payload, np.uint8).reshape(shape)
    return Crop(pixels, focus, request.message.least_oddness, request.message.task)
