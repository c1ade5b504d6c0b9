"""A TCP relay on loopback that can fall silent, as a pulled cable does: nothing passes and nobody is told."""

import socket
import time
from contextlib import suppress
from threading import Event, Thread

DIAL_EVERY_S = 0.1
MOST_DIALS = 50


class Cable:
    def __init__(self, far_address: str) -> None:
        host, port = far_address.removeprefix("tcp://").split(":")
        self._far = host, int(port)
        self._plugged = Event()
        self._plugged.set()
        self._server = socket.create_server(("127.0.0.1", 0))
        self.address = f"tcp://127.0.0.1:{self._server.getsockname()[1]}"
        Thread(target=self._accept, daemon=True).start()

    def pull(self) -> None:
        self._plugged.clear()

    def plug_in(self) -> None:
        self._plugged.set()

    def close(self) -> None:
        self.plug_in()
        self._server.shutdown(socket.SHUT_RDWR)
        self._server.close()

    def _accept(self) -> None:
        with suppress(OSError):
            while True:
                Thread(target=self._join, args=(self._server.accept()[0],), daemon=True).start()

    def _join(self, near: socket.socket) -> None:
        self._plugged.wait()
        with near, suppress(OSError), self._dial() as far:
            back = Thread(target=self._carry, args=(far, near), daemon=True)
            back.start()
            self._carry(near, far)
            back.join()

    def _dial(self) -> socket.socket:
        """Waits for a service that is down. To hang up instead would look like a refusal of the key."""
        for _ in range(MOST_DIALS):
            with suppress(ConnectionRefusedError):
                return socket.create_connection(self._far)
            time.sleep(DIAL_EVERY_S)
        raise ConnectionRefusedError

    def _carry(self, source: socket.socket, sink: socket.socket) -> None:
        with suppress(OSError):
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := source.recv(1 << 16):
                self._plugged.wait()
                sink.sendall(data)
        self._plugged.wait()
        with suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)
