"""The one package that opens ZeroMQ's sockets: a `Link` (DEALER) talks to a `Listener` (ROUTER).

No send blocks, no queue is unbounded, and closing never waits for a peer. Each object belongs to one thread;
only `wake` may be called from others.
"""

from typing import Any

from protocol.sockets.end import IN_PROCESS
from protocol.sockets.link import Link
from protocol.sockets.listener import Listener, Received

__all__ = ["Link", "Listener", "Received", "in_process"]


def in_process(requests: Any, replies: Any) -> tuple[Listener[Any], Link[Any]]:
    """Both ends of a link between two threads, which needs no keys."""
    listener = Listener[Any](requests)
    listener._socket.bind(IN_PROCESS)
    link = Link[Any](listener._context, IN_PROCESS, replies)
    link._socket.connect(IN_PROCESS)
    link.connections, link.trouble = 1, None
    return listener, link
