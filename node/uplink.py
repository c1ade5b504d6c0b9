"""Carries the outbox to the hub, and the wanted recipe back. Nothing else on the node waits for it."""

import logging
import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from node.outbox import Outbox
from protocol.limits import LONGEST_TEXT, MOST_ALARMS
from protocol.messages import (
    Batch,
    Committed,
    Deferred,
    FromHub,
    Hello,
    Holdings,
    Photo,
    Picture,
    Status,
    Wanted,
)
from protocol.sockets import Link

log = logging.getLogger(__name__)

STATUS_EVERY_S = 1.0
# An operator is at the line's page. Commands come in answer to a status, and a picture goes with each.
WATCHED_STATUS_EVERY_S = 0.4
# A hub can be put back from a backup without dropping its connections.
HELLO_EVERY_S = 60.0
# After this long with no answer the conversation starts again, from Hello.
ANSWER_TIMEOUT_S = 30.0
REST_AFTER_DEFERRAL_S = 1.0

_Parcel = tuple[Batch | Photo, bytes | None]


@dataclass
class _Lane:
    """It sends no more until all that it last sent is answered, so batches grow while the hub is slow."""

    fetch: Callable[[], Sequence[_Parcel]]
    # By stream and sequence numbers.
    awaited: set[tuple[str, tuple[int, ...]]] = field(default_factory=set)
    sent_at_s: float = 0.0
    resting_until_s: float = -math.inf
    # Why the hub last put it off.
    deferral: str | None = None


class Uplink:
    """Live results, the backlog and photos each have a lane, so that none waits for another."""

    def __init__(
        self,
        link: Link[FromHub],
        outbox: Outbox,
        status: Callable[[], Status],
        want: Callable[[Wanted], None],
        picture: Callable[[bool], Picture | None] = lambda _: None,
    ) -> None:
        """`picture` is told whether anybody watches."""
        self._picture = picture
        self._is_watched = False
        self._link = link
        self._outbox = outbox
        self._status = status
        self._want = want
        self._stopped = False
        self._logged_trouble = link.trouble
        self._status_due_s = 0.0
        self._greeted_on: int | None = None
        self._greeted_at_s = 0.0
        self._knows_holdings = False
        self._lanes = [
            _Lane(lambda: self._next_batch(backlog=False)),
            _Lane(lambda: self._next_batch(backlog=True)),
            _Lane(outbox.next_photos),
        ]
        outbox.on_synced = link.wake

    def run(self) -> None:
        while not self._stopped:
            self._send_outbox()
            self._send_status()
            if (message := self._link.receive(self._status_due_s - time.monotonic())) is not None:
                self._handle(message)

    def stop(self) -> None:
        self._stopped = True
        self._link.wake()

    def _send_status(self) -> None:
        if time.monotonic() < self._status_due_s:
            return
        if self._link.trouble != self._logged_trouble:
            self._logged_trouble = self._link.trouble
            log.info("Hub: %s", self._link.trouble or "connected")
        status = self._status()
        trouble = self._outbox.trouble or status.trouble
        deferrals = {
            f"the hub cannot store results: {lane.deferral}" for lane in self._lanes if lane.deferral
        }
        alarms = [
            alarm[:LONGEST_TEXT] for alarm in (*status.alarms, *self._outbox.alarms, *sorted(deferrals))
        ]
        self._link.send(
            replace(status, trouble=trouble and trouble[:LONGEST_TEXT], alarms=tuple(alarms[:MOST_ALARMS]))
        )
        # Each answer allows one picture, so they never pile up on a slow link.
        is_watched, self._is_watched = self._is_watched, False
        if picture := self._picture(is_watched):
            self._link.send(picture)
        self._status_due_s = time.monotonic() + (WATCHED_STATUS_EVERY_S if is_watched else STATUS_EVERY_S)

    def _send_outbox(self) -> None:
        if self._link.trouble:
            return
        now_s = time.monotonic()
        if self._greeted_on != self._link.connections or self._longest_wait_s(now_s) > ANSWER_TIMEOUT_S:
            self._start_afresh()
        elif self._knows_holdings:
            if now_s - self._greeted_at_s > HELLO_EVERY_S:
                self._greet()
            for lane in self._lanes:
                if not lane.awaited and now_s >= lane.resting_until_s:
                    lane.sent_at_s = now_s
                    for message, payload in lane.fetch():
                        if self._link.send(message, payload):
                            lane.awaited.add((message.stream, message.sequences))

    def _longest_wait_s(self, now_s: float) -> float:
        if not self._knows_holdings:
            return now_s - self._greeted_at_s
        return now_s - min((lane.sent_at_s for lane in self._lanes if lane.awaited), default=now_s)

    def _start_afresh(self) -> None:
        if self._greet():
            self._greeted_on = self._link.connections
            self._knows_holdings = False
            self._outbox.begin_backlog()
            for lane in self._lanes:
                lane.awaited.clear()
                lane.deferral = None
            # A node with no recipe gets one in answer to its status, so that goes at once.
            self._status_due_s = 0.0

    def _greet(self) -> bool:
        self._greeted_at_s = time.monotonic()
        return self._link.send(Hello(self._outbox.streams()))

    def _next_batch(self, *, backlog: bool) -> list[_Parcel]:
        batch = self._outbox.next_batch(backlog=backlog)
        return [(batch, None)] if batch else []

    def _handle(self, message: FromHub) -> None:
        match message:
            case Holdings():
                self._outbox.reconcile(message)
                self._knows_holdings = True
            case Committed():
                self._outbox.settle(message)
                self._note_answer(message, deferral=None)
            case Deferred():
                self._note_answer(message, message.reason)
            case Wanted():
                self._is_watched = message.watched
                self._want(message)

    def _note_answer(self, answer: Committed | Deferred, deferral: str | None) -> None:
        for lane in self._lanes:
            if (answer.stream, answer.sequences) in lane.awaited:
                lane.awaited.remove((answer.stream, answer.sequences))
                if deferral and deferral != lane.deferral:
                    log.warning("The hub cannot store results, so they wait here: %s", deferral)
                lane.deferral = deferral
                lane.resting_until_s = time.monotonic() + REST_AFTER_DEFERRAL_S if deferral else -math.inf
