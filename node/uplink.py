"""Carries the outbox to the hub, and the wanted recipe back. Nothing else on the node waits for it."""

import logging
import time
from collections.abc import Callable

from node.outbox import Outbox
from protocol.messages import Committed, FromHub, Hello, Holdings, Photo, PhotoStored, Status, Wanted
from protocol.recipe import Recipe
from protocol.sockets import Link

log = logging.getLogger(__name__)

STATUS_EVERY_S = 1.0
# After this long with no answer the conversation starts again, from Hello.
ANSWER_TIMEOUT_S = 30.0
PHOTOS_AT_ONCE = 16


class Uplink:
    """One batch and one round of photos are in flight at a time. Batches grow while the hub is slow."""

    def __init__(
        self,
        link: Link[FromHub],
        outbox: Outbox,
        status: Callable[[], Status],
        want: Callable[[Recipe], None],
    ) -> None:
        self._link = link
        self._outbox = outbox
        self._status = status
        self._want = want
        self._stopped = False
        self._logged_trouble = link.trouble
        self._status_due_s = 0.0
        self._greeted_on: int | None = None
        # What has been sent and not yet answered, and when: Hello, a batch, or a photo by its hash.
        self._awaited: dict[type[FromHub] | str, float] = {}
        self._photos_in_flight: set[str] = set()

    def run(self) -> None:
        while not self._stopped:
            self._send_status()
            self._send_outbox()
            if (message := self._link.receive(self._status_due_s - time.monotonic())) is not None:
                self._handle(message)

    def wake(self) -> None:
        """Tells it that the outbox has something new."""
        self._link.wake()

    def stop(self) -> None:
        self._stopped = True
        self.wake()

    def _send_status(self) -> None:
        if time.monotonic() < self._status_due_s:
            return
        if self._link.trouble != self._logged_trouble:
            self._logged_trouble = self._link.trouble
            log.info("Hub: %s", self._link.trouble or "connected")
        self._link.send(self._status())
        self._status_due_s = time.monotonic() + STATUS_EVERY_S

    def _send_outbox(self) -> None:
        if self._link.trouble:
            return
        now_s = time.monotonic()
        overdue = now_s - min(self._awaited.values(), default=now_s) > ANSWER_TIMEOUT_S
        if self._greeted_on != self._link.connections or overdue:
            self._greet()
        elif Holdings not in self._awaited:
            if Committed not in self._awaited and (batch := self._outbox.next_batch()):
                self._link.send(batch)
                self._awaited[Committed] = now_s
            if not self._photos_in_flight:
                for name, jpeg in self._outbox.next_photos(PHOTOS_AT_ONCE).items():
                    self._link.send(Photo(name), jpeg)
                    self._photos_in_flight.add(name)
                    self._awaited[name] = now_s

    def _greet(self) -> None:
        if self._link.send(Hello(self._outbox.streams())):
            self._greeted_on = self._link.connections
            self._awaited = {Holdings: time.monotonic()}
            self._photos_in_flight.clear()
            # A node with no recipe gets one in answer to its status, so that goes at once.
            self._status_due_s = 0.0

    def _handle(self, message: FromHub) -> None:
        self._awaited.pop(type(message), None)
        match message:
            case Holdings():
                self._outbox.reconcile(message)
            case Committed(stream, sequences):
                self._outbox.mark_delivered(stream, sequences)
            case PhotoStored(name):
                self._awaited.pop(name, None)
                # One write for the whole round spares the node's card.
                if self._photos_in_flight.isdisjoint(self._awaited):
                    self._outbox.mark_photos_delivered(self._photos_in_flight)
                    self._photos_in_flight.clear()
            case Wanted(recipe) if recipe is not None:
                self._want(recipe)
