"""The end that connects, and reconnects for ever."""

import contextlib
import time
from typing import Any

import zmq
from msgspec import Struct
from zmq.utils.monitor import recv_monitor_message

from protocol.codec import BadMessageError, Decoder, Frame, Message, VersionError, encode
from protocol.errors import InputError
from protocol.keys import KeyPair
from protocol.sockets.end import Context, End, warn

LONGEST_RECONNECT_WAIT_MS = 1_000
# ZeroMQ stops dialling a peer that has refused its key, so we dial again ourselves.
REDIAL_AFTER_REFUSAL_S = 2.0


class Link(End[Message]):
    """Make one with `connect`, or with `in_process`."""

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
            warn(f"Dropped a bad message from {self.address}: {error}")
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
