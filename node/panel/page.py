"""The lead node's one page, behind a PIN. The standard library serves it, since a node has little memory."""

import hmac
import ipaddress
import logging
import re
import secrets
import socket
import ssl
import sys
import time
from collections import deque
from collections.abc import Callable
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from socketserver import ThreadingTCPServer
from threading import BoundedSemaphore
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from node.panel.clerk import Clerk
from node.signals.latch import Latch
from node.signals.settings import PageSettings
from protocol.errors import InputError
from protocol.throttle import Throttle

log = logging.getLogger(__name__)

COOKIE = "rollsight_panel"
A_SHIFT_S = 12 * 3_600
MOST_LOGINS = 16
MOST_CONNECTIONS = 32
MOST_FORM_BYTES = 8_192
QUIET_CONNECTION_S = 5.0
FREE_TRIES_FROM_AN_ADDRESS = 5
FREE_TRIES_IN_ALL = 20

_FILES = Path(__file__).parent
_STATIC = {"/page.css": "text/css", "/page.js": "text/javascript"}
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'self'; img-src data:; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
}


class Page(ThreadingTCPServer):
    """A service."""

    allow_reuse_address = daemon_threads = True

    def __init__(
        self, settings: PageSettings, state: Path, clerk: Clerk, latch: Latch, alarms: Callable[[], list[str]]
    ) -> None:
        self.pin = settings.pin
        self.clerk = clerk
        self.latch = latch
        self.alarms = alarms
        self.throttle = Throttle()
        # Each one's token, and when it runs out.
        self.logins = deque[tuple[str, float]](maxlen=MOST_LOGINS)
        templates = Environment(loader=FileSystemLoader(_FILES), autoescape=True, undefined=StrictUndefined)
        self.template = templates.get_template("page.html")
        self._room = BoundedSemaphore(MOST_CONNECTIONS)
        self.address_family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
        try:
            super().__init__((settings.host, settings.port), _Visit)
        except OSError as error:
            raise InputError(
                f"Cannot serve the node's page at {settings.host}, port {settings.port}: {error.strerror}."
            ) from error
        host, port = self.socket.getsockname()[:2]
        self.tls = _tls(settings, state, ipaddress.ip_address(host).is_loopback)
        self.url = f"{'https' if self.tls else 'http'}://{f'[{host}]' if ':' in host else host}:{port}"

    def run(self) -> None:
        log.info("The node's page is at %s", self.url)
        with self:
            self.serve_forever(poll_interval=0.2)

    def stop(self) -> None:
        self.shutdown()

    def verify_request(self, request: Any, client_address: Any) -> bool:
        return self._room.acquire(blocking=False)

    def finish_request(self, request: Any, client_address: Any) -> None:
        """On the connection's own thread, so that a slow handshake holds up no other."""
        try:
            request.settimeout(QUIET_CONNECTION_S)
            with self.tls.wrap_socket(request, server_side=True) if self.tls else request as connection:
                _Visit(connection, client_address, self)
        finally:
            self._room.release()

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exc_info()[1], OSError):
            log.exception("The node's page failed")


def _tls(settings: PageSettings, state: Path, is_loopback: bool) -> ssl.SSLContext | None:
    if is_loopback and settings.certificate is None:
        return None
    from protocol.certificates import self_made, server_context

    certificate = settings.certificate or self_made(state / "page.pem", (settings.host,), "node")
    return server_context(certificate, settings.key or certificate)


class _Visit(BaseHTTPRequestHandler):
    server: Page

    def do_GET(self) -> None:
        if kind := _STATIC.get(self.path):
            self._send(HTTPStatus.OK, kind, (_FILES / self.path[1:]).read_bytes())
        elif self.path == "/":
            self._show(HTTPStatus.OK)
        else:
            self._send(HTTPStatus.NOT_FOUND)

    def do_POST(self) -> None:
        size = self.headers.get("Content-Length", "0")
        if not (size.isdecimal() and len(size) < 10 and int(size) <= MOST_FORM_BYTES):
            self._send(HTTPStatus.REQUEST_ENTITY_TOO_LARGE)
            return
        form = dict(parse_qsl(self.rfile.read(int(size)).decode(errors="replace"), keep_blank_values=True))
        origin = self.headers.get("Origin")
        if origin is not None and urlsplit(origin).netloc != self.headers.get("Host"):
            self._send(HTTPStatus.FORBIDDEN)
        elif self.path == "/unlock":
            self._unlock(form.get("pin", ""))
        elif login := self._login():
            self._act(form, login)
        else:
            self._show(HTTPStatus.FORBIDDEN, "Nothing was done. Give the PIN again.")

    def log_message(self, format: str, *args: Any) -> None:
        """It is asked every second. What it changes is logged where that happens."""

    def _act(self, form: dict[str, str], login: tuple[str, float]) -> None:
        clerk, running = self.server.clerk, form.get("running", "")
        match self.path:
            case "/start":
                fields = {name: form[name] for name in ("article", "colourway") if name in form}
                clerk.start(running or None, form.get("number", ""), **fields)
            case "/end":
                clerk.end(running)
            case "/clear":
                self.server.latch.clear(form.get("stop", ""), f"the page, from {self.client_address[0]}")
            case "/lock":
                self.server.logins.remove(login)
            case _:
                self._send(HTTPStatus.NOT_FOUND)
                return
        self._send(HTTPStatus.SEE_OTHER, Location="/")

    def _unlock(self, pin: str) -> None:
        page = self.server
        counted: dict[tuple[str, ...], int] = {
            (self.client_address[0],): FREE_TRIES_FROM_AN_ADDRESS,
            (): FREE_TRIES_IN_ALL,
        }
        if wait_s := page.throttle.attempt(counted):
            self._show(HTTPStatus.TOO_MANY_REQUESTS, f"Too many wrong PINs. Wait {wait_s} s.")
        elif hmac.compare_digest(pin.strip().encode(), page.pin.encode()):
            page.throttle.succeeded(counted)
            page.logins.append((token := secrets.token_hex(), time.monotonic() + A_SHIFT_S))
            cookie = f"{COOKIE}={token}; Max-Age={A_SHIFT_S}; HttpOnly; SameSite=Strict"
            headers = {"Set-Cookie": f"{cookie}; Secure" if page.tls else cookie}
            self._send(HTTPStatus.SEE_OTHER, "text/plain", b"", Location="/", **headers)
        else:
            log.warning("A wrong PIN was given from %s", self.client_address[0])
            self._show(HTTPStatus.FORBIDDEN, "Wrong PIN.")

    def _login(self) -> tuple[str, float] | None:
        # SimpleCookie gives up on the odd cookies that another service on this host may have set.
        cookie = re.search(rf"\b{COOKIE}=(\w+)", self.headers.get("Cookie", ""))
        given = cookie[1].encode() if cookie else b""
        live = (login for login in list(self.server.logins) if login[1] > time.monotonic())
        return next((login for login in live if hmac.compare_digest(login[0].encode(), given)), None)

    def _show(self, status: HTTPStatus, complaint: str = "") -> None:
        page = self.server
        inside = (
            {"clerk": page.clerk, "stop": page.latch.held, "alarms": page.alarms()} if self._login() else {}
        )
        self._send(status, "text/html", page.template.render(complaint=complaint, **inside).encode())

    def _send(self, status: HTTPStatus, kind: str = "text/plain", body: bytes = b"", **headers: str) -> None:
        self.send_response(status)
        own = {"Content-Type": f"{kind}; charset=utf-8", "Content-Length": str(len(body))}
        for name, value in (_HEADERS | own | headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)
