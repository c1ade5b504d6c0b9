"""The nodes that a worker may serve, as the hub lists them."""

import logging
import time
from pathlib import Path

from node.remembered import Remembered
from protocol.messages import Enquiry, Enrolled
from protocol.sockets import Link
from protocol.watchdog import Watch

log = logging.getLogger(__name__)

ASK_EVERY_S = 1.0


class Enrolment:
    """A service. While the hub is away, the last list holds."""

    def __init__(self, link: Link[Enrolled], cache: Path, watch: Watch) -> None:
        self._link = link
        self._enrolled = Remembered(cache, Enrolled({}))
        self._watch = watch
        self._stopped = False

    def name_of(self, public_key: str) -> str | None:
        return self._enrolled.latest.nodes.get(public_key)

    def run(self) -> None:
        ask_at_s, logged_trouble = 0.0, self._link.trouble
        with self._watch:
            while not self._stopped:
                self._watch.beat()
                if time.monotonic() >= ask_at_s and self._link.send(Enquiry()):
                    ask_at_s = time.monotonic() + ASK_EVERY_S
                if (enrolled := self._link.receive(ASK_EVERY_S)) is not None:
                    self._enrolled.set(enrolled)
                if self._link.trouble != logged_trouble:
                    logged_trouble = self._link.trouble
                    log.info("Hub: %s", logged_trouble or "connected")

    def stop(self) -> None:
        self._stopped = True
        self._link.wake()
