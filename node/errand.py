"""A short-lived connection to the hub for moving a file, so that no result waits behind one."""

import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from threading import Event
from typing import Generic, TypeVar

from msgspec import Struct

from node.settings import Peer
from protocol.errors import InputError
from protocol.keys import KeyPair
from protocol.sockets import Link

ANSWER_TIMEOUT_S = 15.0
TICK_S = 0.1

Answer = TypeVar("Answer")


class Errand(Generic[Answer]):
    def __init__(self, link: Link[Answer], stopping: Event) -> None:
        self._link = link
        self._stopping = stopping

    def ask(self, question: Struct) -> Answer:
        give_up_at_s, is_sent = time.monotonic() + ANSWER_TIMEOUT_S, False
        while time.monotonic() < give_up_at_s and not self._stopping.is_set():
            is_sent = is_sent or self._link.send(question)
            if (answer := self._link.receive(TICK_S)) is not None:
                return answer
        raise InputError(self._link.trouble or "the hub did not answer")


@contextmanager
def errand_to(hub: Peer, keys: KeyPair, expects: type[Answer], stopping: Event) -> Iterator[Errand[Answer]]:
    with closing(Link[Answer].connect(hub.address, expects, keys, hub.public_key)) as link:
        yield Errand(link, stopping)
