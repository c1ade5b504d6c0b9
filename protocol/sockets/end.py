"""What both ends of a link share."""

import contextlib
import logging
import math
import socket
import time
from collections.abc import Callable
from functools import lru_cache
from typing import Generic

import zmq

from protocol.codec import MOST_FRAMES, Decoder, Frame, Message

log = logging.getLogger(__name__)

# A peer that sends a larger frame is disconnected.
MOST_FRAME_BYTES = 16 << 20
# For each peer and direction. Senders keep their windows below it.
MOST_QUEUED_MESSAGES = 256
HEARTBEAT_EVERY_MS = 2_000
# A peer that lost power sends no goodbye: after this silence its connection is dropped.
HEARTBEAT_TIMEOUT_MS = 10_000
HANDSHAKE_TIMEOUT_MS = 10_000

IN_PROCESS = "inproc://rollsight"

Context = zmq.Context[zmq.Socket[bytes]]


class End(Generic[Message]):
    """One socket, and a wait that other threads can cut short."""

    def __init__(self, context: Context, kind: int, decoder: Decoder[Message]) -> None:
        self._context = context
        self._decoder = decoder
        self._socket = context.socket(kind)
        self._socket.linger = 0
        self._socket.hwm = MOST_QUEUED_MESSAGES
        self._socket.maxmsgsize = MOST_FRAME_BYTES
        self._socket.heartbeat_ivl = HEARTBEAT_EVERY_MS
        self._socket.heartbeat_timeout = HEARTBEAT_TIMEOUT_MS
        self._socket.handshake_ivl = HANDSHAKE_TIMEOUT_MS
        self._bell, self._bell_push = socket.socketpair()
        self._bell_push.setblocking(False)
        self._poller = zmq.Poller()
        self._poller.register(self._socket, zmq.POLLIN)
        self._poller.register(self._bell.fileno(), zmq.POLLIN)
        self._chores: dict[zmq.Socket[bytes], Callable[[zmq.Socket[bytes]], None]] = {}

    def wake(self) -> None:
        """Makes the present or next `receive` return at once."""
        # If the bell's buffer is full it is already ringing, and if it is closed nobody waits.
        with contextlib.suppress(OSError):
            self._bell_push.send(b"!")

    def close(self) -> None:
        for each in (*self._chores, self._socket):
            each.close(linger=0)
        self._bell.close()
        self._bell_push.close()

    def _attend(self, side: zmq.Socket[bytes], chore: Callable[[zmq.Socket[bytes]], None]) -> None:
        self._chores[side] = chore
        self._poller.register(side, zmq.POLLIN)

    def _send(self, frames: list[Frame]) -> bool:
        try:
            self._socket.send_multipart(frames, zmq.NOBLOCK, copy=False)
        except zmq.Again:
            return False
        return True

    def _frames(self, timeout_s: float) -> list[zmq.Frame] | None:
        """Of a message with far too many frames, only enough to show that."""
        ready = dict(self._poller.poll(math.ceil(max(timeout_s, 0) * 1000)))
        if self._bell.fileno() in ready:
            self._bell.recv(4096)
        for side in self._chores.keys() & ready.keys():
            self._chores[side](side)
        if self._socket not in ready:
            return None
        frames: list[zmq.Frame] = []
        with contextlib.suppress(zmq.Again):
            while True:
                frame = self._socket.recv(zmq.NOBLOCK, copy=False)
                if len(frames) < MOST_FRAMES + 2:
                    frames.append(frame)
                if not frame.more:
                    return frames
        return None


@lru_cache(maxsize=256)
def _warn_once_a_minute(text: str, _minute: float) -> None:
    log.warning("%s", text)


def warn(text: str) -> None:
    """Peers repeat their mistakes, some every second."""
    _warn_once_a_minute(text, time.monotonic() // 60)
