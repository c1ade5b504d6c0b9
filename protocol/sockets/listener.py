"""The end that binds, and knows each caller by its key."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic

import zmq
from msgspec import Struct

from protocol.codec import MOST_FRAMES, BadMessageError, Decoder, Message, VersionError, encode
from protocol.errors import InputError
from protocol.keys import KeyPair
from protocol.sockets.connections import Connections
from protocol.sockets.end import IN_PROCESS, MOST_FRAME_BYTES, End, warn

# A peer that has sent this many largest frames' worth which the listener has not taken is disconnected.
MOST_UNTAKEN_FRAMES = 8
# A whole fleet dials at once when its hub comes back.
MOST_CALLERS_WAITING = 1_024
KEYS_CHECKED_EVERY_S = 1.0

_REVOKED = "its key is no longer enrolled"
_ZAP = "inproc://zeromq.zap.01"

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


class Listener(End[Message]):
    """Make one with `bind`, or with `in_process`."""

    def __init__(self, expects: Any) -> None:
        super().__init__(zmq.Context(), zmq.ROUTER, Decoder(expects, versions_behind=1))
        self._name_of: NameOf = lambda _: None
        # None within one process, where there are neither keys nor connections.
        self._connections: Connections | None = None
        self._check_keys_at_s = 0.0
        self.address = IN_PROCESS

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
            warn(f"Dropped a bad message from {sender}: {error}")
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
            warn(f"Refused the unknown key {key.hex()} from {address.decode()}")
        gate.send_multipart([version, request_id, b"200" if known else b"400", b"", key.hex().encode(), b""])
