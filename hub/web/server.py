"""Serves the console from a thread."""

import ipaddress
import logging
import socket
import threading

import uvicorn

from hub.office import Office
from hub.web.app import make_app
from protocol.errors import InputError

log = logging.getLogger(__name__)

LONGEST_STOP_S = 2


class Console:
    def __init__(self, office: Office, host: str, port: int) -> None:
        """Returns once it listens."""
        is_ipv6 = ":" in host
        try:
            listener = socket.create_server(
                (host, port), family=socket.AF_INET6 if is_ipv6 else socket.AF_INET
            )
        except OSError as error:
            raise InputError(f"Cannot serve the console on {host}, port {port}: {error.strerror}.") from error
        address, port = listener.getsockname()[:2]
        if not ipaddress.ip_address(address).is_loopback:
            log.warning("The console is open to the network with no TLS. Put a TLS proxy in front of it.")
        self.url = f"http://[{address}]:{port}" if is_ipv6 else f"http://{address}:{port}"

        config = uvicorn.Config(
            make_app(office),
            lifespan="off",
            ws="none",
            log_config=None,
            access_log=False,
            timeout_graceful_shutdown=LONGEST_STOP_S,
        )
        self._server = uvicorn.Server(config)
        self._thread = threading.Thread(target=self._server.run, args=([listener],), name="console")
        self._thread.start()

    @property
    def is_running(self) -> bool:
        return self._thread.is_alive()

    def close(self) -> None:
        self._server.should_exit = True
        self._thread.join()
