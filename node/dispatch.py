"""Which worker gets each flagged region. Every request gets an answer, if only that no worker gave one.

The node's own worker is the reserve: it gets what the others cannot take, refuse, or are late with.
"""

import itertools
import math
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field
from threading import Lock

import numpy as np

from engines.arrays import Image
from engines.vision.cascade import Crop
from protocol.examining import FIRST_ROOM, MOST_ROOM, Examine, Examined

# After this, a request goes to another worker too. Every later frame waits behind it, unrecorded.
LATE_AFTER_S = 0.75


@dataclass(eq=False)
class Lane:
    """What the node knows of one worker."""

    name: str
    reserve: bool
    # Rouses the thread that talks to it.
    wake: Callable[[], None]
    # Which connection to it is up, if any is.
    connection: int | None = None
    room: int = FIRST_ROOM
    # When each unanswered request was sent, oldest first.
    sent_s: dict[int, float] = field(default_factory=dict)
    unsent: list["Request"] = field(default_factory=list)
    last_sent_s: float = 0.0
    last_error: str | None = None

    @property
    def free(self) -> int:
        return self.room - len(self.sent_s)

    def is_late(self, now_s: float) -> bool:
        return now_s - next(iter(self.sent_s.values()), now_s) > LATE_AFTER_S


@dataclass
class Request:
    message: Examine
    pixels: Image
    answer: Future[Examined]
    since_s: float
    refused_by: set[Lane] = field(default_factory=set)


class Dispatcher:
    """Any thread may call any method. It opens no socket: `node.lanes` carries what it decides."""

    def __init__(self, timeout_s: float) -> None:
        self._timeout_s = timeout_s
        self._lock = Lock()
        self._ids = itertools.count()
        self._lanes: list[Lane] = []
        self._waiting: deque[Request] = deque()
        # Those that some worker has been given, by id.
        self._begun: dict[int, Request] = {}
        self._last_answer_s = 0.0
        self.asked = 0

    @property
    def unanswered(self) -> int:
        return len(self._waiting) + len(self._begun)

    def add(self, lane: Lane) -> None:
        with self._lock:
            self._lanes.append(lane)

    def ask(self, engine_id: str, crop: Crop) -> Future[Examined]:
        shape = crop.pixels.shape
        message = Examine(next(self._ids), engine_id, shape, crop.focus, crop.least_oddness, crop.task)
        request = Request(message, np.ascontiguousarray(crop.pixels), Future(), time.monotonic())
        with self._lock:
            self.asked += 1
            self._waiting.append(request)
            self._hand_out_waiting(request.since_s)
        return request.answer

    def exchange(self, lane: Lane, connection: int | None, answer: Examined | None = None) -> list[Request]:
        """Takes a lane's news, and gives what it must send. Each lane calls this several times a second."""
        with self._lock:
            now_s = time.monotonic()
            if answer is not None:
                self._settle(lane, answer, now_s)
            if connection != lane.connection:
                # What an earlier connection carried will never be answered.
                lane.connection, lane.room, lane.sent_s, lane.unsent = connection, FIRST_ROOM, {}, []
            self._expire(now_s)
            self._hand_out_again(now_s)
            self._hand_out_waiting(now_s)
            unsent, lane.unsent = lane.unsent, []
            return unsent

    def fault_of(self, lane: Lane) -> str | None:
        """What is wrong with a worker that is connected."""
        with self._lock:
            return "it is late with its answers" if lane.is_late(time.monotonic()) else lane.last_error

    def _settle(self, lane: Lane, answer: Examined, now_s: float) -> None:
        lane.sent_s.pop(answer.request_id, None)
        lane.room = min(max(answer.room, 1), MOST_ROOM)
        lane.last_error = _error_in(answer)
        self._last_answer_s = now_s
        if (request := self._begun.get(answer.request_id)) is None:
            return
        if lane.last_error:
            request.refused_by.add(lane)
            if any(each.connection is not None and each not in request.refused_by for each in self._lanes):
                return
        self._begun.pop(answer.request_id).answer.set_result(answer)

    def _expire(self, now_s: float) -> None:
        overdue_before_s = now_s - self._timeout_s
        overdue = [key for key, request in self._begun.items() if request.since_s < overdue_before_s]
        given_up = [self._begun.pop(key) for key in overdue]
        # Queueing for workers that are answering does not count.
        while self._waiting and max(self._waiting[0].since_s, self._last_answer_s) < overdue_before_s:
            given_up.append(self._waiting.popleft())
        for request in given_up:
            cause = f"none came in {self._timeout_s:g} s"
            request.answer.set_result(Examined(request.message.request_id, None, cause))
        for lane in self._lanes:
            lane.sent_s = {key: sent_s for key, sent_s in lane.sent_s.items() if sent_s >= overdue_before_s}

    def _hand_out_again(self, now_s: float) -> None:
        """Those whose worker died, refused or is late. The first answer to come is the one that counts."""
        for key, request in self._begun.items():
            if all(now_s - lane.sent_s.get(key, -math.inf) > LATE_AFTER_S for lane in self._lanes):
                self._hand_out(request, now_s)

    def _hand_out_waiting(self, now_s: float) -> None:
        while self._waiting and self._hand_out(request := self._waiting[0], now_s):
            request.since_s = now_s
            self._begun[request.message.request_id] = self._waiting.popleft()

    def _hand_out(self, request: Request, now_s: float) -> bool:
        key = request.message.request_id
        able = [
            lane
            for lane in self._lanes
            if lane.connection is not None
            and lane not in request.refused_by
            and key not in lane.sent_s
            and (lane.reserve or not lane.is_late(now_s))
        ]
        is_late = now_s - request.since_s > LATE_AFTER_S
        if not is_late:
            able = [lane for lane in able if not lane.reserve] or able
        if not (able := [lane for lane in able if lane.free > 0]):
            return False
        # A late request tries the reserve first, since the fault may lie in the network to all the others.
        lane = max(able, key=lambda lane: (lane.reserve, lane.free, -lane.last_sent_s))
        lane.sent_s[key] = lane.last_sent_s = now_s
        lane.unsent.append(request)
        lane.wake()
        return True


def _error_in(answer: Examined) -> str | None:
    if answer.finding is None:
        return answer.error or "it gave no finding"
    scores = answer.finding.oddness or 0, answer.finding.bad_chance or 0
    return None if all(map(math.isfinite, scores)) else "its score is not finite"
