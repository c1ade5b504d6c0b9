"""The one module that opens sockets: a `Link` (DEALER) talks to a `Listener` (ROUTER).

No send blocks, no queue is unbounded, and closing never waits for a peer. Each object belongs to one thread;
only `wake` may be called from others.
"""

import contextlib
import logging
import math
import socket
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Generic

import zmq
from msgspec import Struct
from zmq.utils.monitor import recv_monitor_message

from protocol.codec import MOST_FRAMES, BadMessageError, Decoder, Frame, Message, VersionError, encode
from protocol.connections import Connections
from protocol.errors import InputError
from protocol.keys import KeyPair

log = logging.getLogger(__name__)

# A peer that sends a larger frame is disconnected.
MOST_FRAME_BYTES = 16 << 20
# So is one that has sent this many largest frames' worth which the listener has not taken yet.
MOST_UNTAKEN_FRAMES = 8
# For each peer and direction. Senders keep their windows below it.
MOST_QUEUED_MESSAGES = 256
HEARTBEAT_EVERY_MS = 2_000
# A peer that lost power sends no goodbye: after this silence its connection is dropped.
HEARTBEAT_TIMEOUT_MS = 10_000
HANDSHAKE_TIMEOUT_MS = 10_000
# A whole fleet dials at once when its hub comes back.
MOST_CALLERS_WAITING = 1_024
KEYS_CHECKED_EVERY_S = 1.0
LONGEST_RECONNECT_WAIT_MS = 1_000
# ZeroMQ stops dialling a peer that has refused its key, so we dial again ourselves.
REDIAL_AFTER_REFUSAL_S = 2.0

_IN_PROCESS = "inproc://rollsight"
_REVOKED = "its key is no longer enrolled"
_ZAP = "inproc://zeromq.zap.01"

Context = zmq.Context[zmq.Socket[bytes]]
# The name under which a public key is enrolled, or None for a stranger.
NameOf = Callable[[str], str | None]


@dataclass(frozen=True)
class Received(Generic[Message]):
    # From the sender's key, never from its message.
    sender: str
    message: Message
    payload: memoryview
    route: bytes
    # The reply goes in the same one.
    version: int
    connection: int | None
    size_bytes: int


class _End(Generic[Message]):
    """What both ends share: one socket, and a wait that other threads can cut short."""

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


def _warn(text: str) -> None:
    """Peers repeat their mistakes, some every second."""
    _warn_once_a_minute(text, time.monotonic() // 60)


class Listener(_End[Message]):
    """The end that binds. Make one with `bind`, or with `in_process`."""

    def __init__(self, expects: Any) -> None:
        super().__init__(zmq.Context(), zmq.ROUTER, Decoder(expects, versions_behind=1))
        self._name_of: NameOf = lambda _: None
        # None within one process, where there are neither keys nor connections.
        self._connections: Connections | None = None
        self._check_keys_at_s = 0.0
        self.address = _IN_PROCESS

    @classmethod
    def bind(
        cls,
        address: str,
        expects: Any,
        keys: KeyPair,
        name_of: NameOf,
        most_frame_bytes: int = MOST_FRAME_BYTES,
    ) -> "Listener[Message]":
        """`name_of` is asked, from within `receive`, at each connection, for each message and every second.

        Once it no longer knows a key, that key's connections are cut.
        With a port of `*` the system picks one, and `address` says which.
        """
        listener = cls(expects)
        listener._name_of = name_of
        gate = listener._context.socket(zmq.REP)
        gate.bind(_ZAP)
        listener._attend(gate, listener._admit)
        listener._socket.curve_secretkey = keys.secret
        listener._socket.curve_server = True
        listener._socket.zap_domain = b"rollsight"
        listener._socket.maxmsgsize = most_frame_bytes
        listener._socket.backlog = MOST_CALLERS_WAITING
        listener._connections = Connections(listener._socket, MOST_UNTAKEN_FRAMES * most_frame_bytes)
        try:
            listener._socket.bind(address)
        except zmq.ZMQError as error:
            listener.close()
            raise InputError(f"Cannot listen on {address}: {zmq.strerror(error.errno or 0)}.") from error
        listener.address = listener._socket.getsockopt_string(zmq.LAST_ENDPOINT)
        return listener

    def receive(self, timeout_s: float) -> Received[Message] | None:
        """The next message. None may come early: after a `wake`, a handshake or a bad message."""
        self._hang_up_on_revoked()
        frames = self._frames(timeout_s)
        if frames is None:
            return None
        route, *body = frames
        sender, connection = self._sender_of(body)
        if sender is None:
            return None
        try:
            message, payload, version = self._decoder.decode([frame.buffer for frame in body])
        except BadMessageError as error:
            _warn(f"Dropped a bad message from {sender}: {error}")
            if isinstance(error, VersionError):
                self._send([route.bytes, *encode(None, version=self._decoder.version)])
            return None
        return Received(sender, message, payload, route.bytes, version, connection, sum(map(len, body)))

    def reply(self, to: Received[Message], message: Struct) -> None:
        """The reply is lost if the peer has gone. Peers ask again."""
        self._send([to.route, *encode(message, version=to.version)])

    def hang_up(self, on: Received[Message], why: str) -> None:
        """The peer dials again, and repeats what was not answered."""
        if self._connections and on.connection is not None:
            self._connections.cut(on.connection, f"{on.sender} {why}")

    def close(self) -> None:
        if self._connections and not self._socket.closed:
            self._connections.close()
        super().close()
        # This frees the port before returning. An in-process link shares the context, and may outlive us.
        if self._connections:
            self._context.term()

    def _sender_of(self, body: list[zmq.Frame]) -> tuple[str | None, int | None]:
        """Its name, or None if it is not to be heard; and its connection."""
        if self._connections is None:
            return "this process", None
        key, connection = str(body[0].get("User-Id")), int(body[0].get(zmq.SRCFD))
        self._connections.note_taken(connection, key, body)
        sender = self._name_of(key)
        if sender is None:
            self._connections.cut(connection, _REVOKED)
        elif len(body) > MOST_FRAMES:
            self._connections.cut(connection, f"{sender} sent a message of over {MOST_FRAMES} frames")
            sender = None
        return sender, connection

    def _hang_up_on_revoked(self) -> None:
        if self._connections and time.monotonic() >= self._check_keys_at_s:
            self._check_keys_at_s = time.monotonic() + KEYS_CHECKED_EVERY_S
            for connection, key in self._connections.keys().items():
                if self._name_of(key) is None:
                    self._connections.cut(connection, _REVOKED)

    def _admit(self, gate: zmq.Socket[bytes]) -> None:
        """Answers one ZAP request (ZeroMQ RFC 27). CURVE alone would admit any key."""
        version, request_id, _domain, address, _identity, _mechanism, key = gate.recv_multipart()
        known = self._name_of(key.hex()) is not None
        if not known:
            _warn(f"Refused the unknown key {key.hex()} from {address.decode()}")
        gate.send_multipart([version, request_id, b"200" if known else b"400", b"", key.hex().encode(), b""])


class Link(_End[Message]):
    """The end that connects, and reconnects for ever. Make one with `connect`, or with `in_process`."""

    def __init__(self, context: Context, address: str, expects: Any) -> None:
        super().__init__(context, zmq.DEALER, Decoder(expects))
        self.address = address
        # Goes up at each new connection. What was sent on an earlier one may never be answered.
        self.connections = 0
        # Why there is no connection, or None while there is one.
        self.trouble: str | None = f"nothing answers at {address}"
        self._redial_at_s: float | None = None

    @classmethod
    def connect(cls, address: str, expects: Any, keys: KeyPair, server_key: str) -> "Link[Message]":
        link = cls(zmq.Context.instance(), address, expects)
        link._socket.curve_secretkey = keys.secret
        link._socket.curve_publickey = bytes.fromhex(keys.public)
        link._socket.curve_serverkey = bytes.fromhex(server_key)
        # With no peer, sending fails, and so nothing stale waits in a queue.
        link._socket.immediate = True
        link._socket.reconnect_ivl_max = LONGEST_RECONNECT_WAIT_MS
        link._attend(link._socket.get_monitor_socket(), link._note_event)
        try:
            link._socket.connect(address)
        except zmq.ZMQError as error:
            link.close()
            raise InputError(f"Cannot connect to {address}: write it as tcp://HOST:PORT.") from error
        return link

    def send(self, message: Struct, payload: Frame | None = None) -> bool:
        """False if it could not be queued: there is no connection, or the peer is far behind."""
        return self.trouble is None and self._send(encode(message, payload, self._decoder.version))

    def receive(self, timeout_s: float) -> Message | None:
        """The next message. None may come early: after a `wake`, a new connection or a bad message."""
        if self._redial_at_s is not None and time.monotonic() >= self._redial_at_s:
            self._redial_at_s = None
            with contextlib.suppress(zmq.ZMQError):
                self._socket.disconnect(self.address)
            self._socket.connect(self.address)
        frames = self._frames(timeout_s)
        if frames is None:
            return None
        try:
            message: Message = self._decoder.decode([frame.buffer for frame in frames]).message
        except VersionError as error:
            # It stays so until the next connection, which an upgrade of either end brings.
            self.trouble = f"{self.address}: {error}"
        except BadMessageError as error:
            _warn(f"Dropped a bad message from {self.address}: {error}")
        else:
            return message
        return None

    def close(self) -> None:
        self._socket.disable_monitor()
        super().close()

    def _note_event(self, monitor: zmq.Socket[bytes]) -> None:
        event = recv_monitor_message(monitor)["event"]
        if event == zmq.EVENT_HANDSHAKE_SUCCEEDED:
            self.connections += 1
            self.trouble = None
        elif event == zmq.EVENT_HANDSHAKE_FAILED_AUTH:
            self.trouble = f"{self.address} does not know this key"
            self._redial_at_s = time.monotonic() + REDIAL_AFTER_REFUSAL_S
        elif event in (zmq.EVENT_HANDSHAKE_FAILED_NO_DETAIL, zmq.EVENT_HANDSHAKE_FAILED_PROTOCOL):
            self.trouble = f"the handshake with {self.address} failed: is its public key right?"
            self._redial_at_s = time.monotonic() + REDIAL_AFTER_REFUSAL_S
        elif event == zmq.EVENT_DISCONNECTED and self.trouble is None:
            self.trouble = f"the connection to {self.address} was lost"


def in_process(requests: Any, replies: Any) -> tuple[Listener[Any], Link[Any]]:
    """Both ends of a link between two threads, which needs no keys."""
    listener = Listener[Any](requests)
    listener._socket.bind(_IN_PROCESS)
    link = Link[Any](listener._context, _IN_PROCESS, replies)
    link._socket.connect(_IN_PROCESS)
    link.connections, link.trouble = 1, None
    return listener, link
