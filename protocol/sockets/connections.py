"""The TCP connections beneath a listener, for two things that ZeroMQ cannot do.

It cannot hang up on one peer. And it limits only the size of a frame: a message that never ends is kept in
memory, unseen, for as long as its sender likes. So a thread compares what the kernel has received on each
connection with what the listener has taken from it.
"""

import logging
import socket
import struct
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from threading import Event, Thread

import zmq
from zmq.utils.monitor import recv_monitor_message

log = logging.getLogger(__name__)

CHECK_EVERY_S = 0.1
# More than framing, encryption and heartbeats add, so that they never mount up.
FRAME_OVERHEAD_BYTES = 64
HEARTBEAT_BYTES_PER_S = 1024
# Linux's `struct tcp_info`, as far as `tcpi_bytes_received`.
_TCP_INFO = struct.Struct("128xQ")


@dataclass
class _Connection:
    ends: object
    # Known from its first message on.
    key: str | None = None
    # Only the listener's thread adds to the first, and only ours to the second.
    taken_bytes: int = 0
    excused_bytes: float = 0


class Connections:
    """Each is known by ZeroMQ's file descriptor for it."""

    def __init__(self, router: zmq.Socket[bytes], most_untaken_bytes: int) -> None:
        """Make it before binding, so that it misses none."""
        self._router = router
        self._most_untaken_bytes = most_untaken_bytes
        self._monitor = router.get_monitor_socket(zmq.EVENT_ACCEPTED | zmq.EVENT_DISCONNECTED)
        self._open: dict[int, _Connection] = {}
        self._closing = Event()
        self._thread = Thread(target=self._watch, name="connections", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._closing.set()
        self._router.disable_monitor()
        self._thread.join()
        self._monitor.close(linger=0)

    def note_taken(self, descriptor: int, key: str, frames: Sequence[zmq.Frame]) -> None:
        if connection := self._open.get(descriptor):
            connection.key = key
            connection.taken_bytes += sum(len(frame) + FRAME_OVERHEAD_BYTES for frame in frames)

    def keys(self) -> dict[int, str]:
        return {descriptor: each.key for descriptor, each in self._open.copy().items() if each.key}

    def cut(self, descriptor: int, why: str) -> None:
        if connection := self._open.get(descriptor):
            with suppress(OSError), _borrowed(descriptor) as tcp:
                if _ends(tcp) == connection.ends:
                    log.warning("Hung up on %s: %s", tcp.getpeername(), why)
                    tcp.shutdown(socket.SHUT_RDWR)
                    self._open.pop(descriptor, None)

    def _watch(self) -> None:
        checked_at_s = time.monotonic()
        while not self._closing.is_set():
            if self._monitor.poll(round(CHECK_EVERY_S * 1000)):
                event = recv_monitor_message(self._monitor)
                descriptor = int(event["value"])
                self._open.pop(descriptor, None)
                if event["event"] == zmq.EVENT_ACCEPTED:
                    with suppress(OSError), _borrowed(descriptor) as tcp:
                        self._open[descriptor] = _Connection(_ends(tcp))
            elapsed_s = time.monotonic() - checked_at_s
            if elapsed_s >= CHECK_EVERY_S and sys.platform == "linux":
                checked_at_s += elapsed_s
                for descriptor, connection in self._open.copy().items():
                    self._check(descriptor, connection, elapsed_s)

    def _check(self, descriptor: int, connection: _Connection, elapsed_s: float) -> None:
        with suppress(OSError, struct.error), _borrowed(descriptor) as tcp:
            info = tcp.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, _TCP_INFO.size)
            untaken_bytes = _TCP_INFO.unpack(info)[0] - connection.taken_bytes - connection.excused_bytes
            # Negative where too much was allowed for, so that a peer cannot save up.
            connection.excused_bytes += min(untaken_bytes, HEARTBEAT_BYTES_PER_S * elapsed_s)
            if untaken_bytes > self._most_untaken_bytes:
                self.cut(descriptor, f"it sent over {self._most_untaken_bytes >> 20} MiB without waiting")


@contextmanager
def _borrowed(descriptor: int) -> Iterator[socket.socket]:
    """ZeroMQ may close it at any moment, and its number may then name something else: expect OSError."""
    tcp = socket.socket(fileno=descriptor)
    try:
        yield tcp
    finally:
        tcp.detach()


def _ends(tcp: socket.socket) -> object:
    return tcp.getsockname(), tcp.getpeername()
