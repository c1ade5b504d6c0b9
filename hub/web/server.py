"""Serves the console from a thread."""

import ipaddress
import socket
import threading

import uvicorn
from fastapi import FastAPI

from hub.office import Office
from hub.web.app import make_app
from hub.web.tls import tls_files
from protocol.errors import InputError
from protocol.watchdog import Watch

LONGEST_STOP_S = 2


class Console:
    def __init__(self, office: Office, watch: Watch | None = None, app: FastAPI | None = None) -> None:
        """Returns once it listens."""
        listener = _listen(office.settings.console_host, office.settings.console_port)
        address, self.port = listener.getsockname()[:2]
        try:
            certificate, key = tls_files(office.settings, ipaddress.ip_address(address).is_loopback) or (
                None,
                None,
            )
        except InputError:
            listener.close()
            raise
        host = socket.gethostname() if ipaddress.ip_address(address).is_unspecified else address
        self.url = (
            f"{'https' if certificate else 'http'}://{f'[{host}]' if ':' in host else host}:{self.port}"
        )

        config = uvicorn.Config(
            app or make_app(office),
            ssl_certfile=certificate,
            ssl_keyfile=key,
            lifespan="off",
            ws="none",
            log_config=None,
            access_log=False,
            server_header=False,
            timeout_graceful_shutdown=LONGEST_STOP_S,
        )
        self._server = _WatchedServer(config, watch or Watch())
        self._thread = threading.Thread(target=self._serve, args=(listener,), name="console", daemon=True)
        self._thread.start()

    @property
    def is_running(self) -> bool:
        return self._thread.is_alive()

    def close(self) -> None:
        self._server.should_exit = True
        self._thread.join(2 * LONGEST_STOP_S)

    def _serve(self, listener: socket.socket) -> None:
        with listener, self._server.watch:
            self._server.run([listener])


class _WatchedServer(uvicorn.Server):
    """uvicorn's own `callback_notify` goes by the wall clock, and would fall silent if that were set back."""

    def __init__(self, config: uvicorn.Config, watch: Watch) -> None:
        super().__init__(config)
        self.watch = watch

    async def on_tick(self, counter: int) -> bool:
        self.watch.beat()
        return await super().on_tick(counter)


def _listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except OSError as error:
        raise InputError(f"Cannot serve the console on {host}, port {port}: {error.strerror}.") from error
    # Or each answer waits 40 ms. Accepted sockets inherit it, and asyncio does not set it on ours.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
