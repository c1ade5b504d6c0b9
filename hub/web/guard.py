"""What every request passes through, before any of its body is read. It denies by default."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from urllib.parse import quote, urlencode

from fastapi import HTTPException, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import RedirectResponse
from fastapi.routing import APIRoute
from sqlalchemy.exc import OperationalError
from starlette.datastructures import MutableHeaders
from starlette.routing import Match
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from hub import auth
from hub.roles import User
from hub.web.access import Rule, rule_of
from hub.web.errors import explain, explain_database_error, is_api
from hub.web.pages import office_of

COOKIE = "rollsight_login"

_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; form-action 'self'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    # Or the Back button would show rolls after logging out.
    "Cache-Control": "no-store",
}


class Guard:
    def __init__(self, app: ASGIApp, routes: Sequence[APIRoute]) -> None:
        """`routes` are in the order that the app tries them."""
        self._app = app
        self._rules = [(route, rule_of(route)) for route in routes]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        request = Request(scope)
        request.state.user = None
        rule = self._rule_for(scope)
        try:
            refusal = await run_in_threadpool(_refusal, request, rule)
        except OperationalError as error:
            refusal = explain_database_error(request, error)
        if refusal:
            await refusal(scope, receive, send_with_headers)
        else:
            assert rule is not None
            # A request that is still open when the hub stops is cancelled. That needs no traceback.
            with suppress(asyncio.CancelledError):
                await self._app(scope, _bounded(receive, rule), send_with_headers)

    def _rule_for(self, scope: Scope) -> Rule | None:
        if scope["path"].startswith("/static/"):
            return Rule(is_public=True)
        return next((rule for route, rule in self._rules if route.matches(scope)[0] is Match.FULL), None)


def _refusal(request: Request, rule: Rule | None) -> Response | None:
    if request.method not in ("GET", "HEAD") and _is_from_another_site(request):
        return explain(request, 403, "Refused: this request came from another site.")
    if rule is None or not rule.is_public:
        user = request.state.user = _user_of(request)
        if user is None:
            return _ask_for_a_login(request)
        if rule is None:
            return explain(request, 404, "That address is not one of the console's.")
        if rule.least_role is None:
            return explain(request, 403, "That route names no role, so nobody may use it.")
        if not user.may(rule.least_role):
            cause = f"That needs the role {rule.least_role.words}, and yours is {user.role.words}."
            return explain(request, 403, cause)
    if int(request.headers.get("Content-Length", 0)) > rule.largest_body_bytes:
        return explain(request, 413, _too_large(rule))
    return None


def _user_of(request: Request) -> User | None:
    database = office_of(request).database
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() == "bearer":
        return auth.user_of_api_token(database, token.strip())
    return auth.user_of_login(database, request.cookies.get(COOKIE, ""))


def _ask_for_a_login(request: Request) -> Response:
    if request.method == "GET" and "text/html" in request.headers.get("Accept", "") and not is_api(request):
        path, query = quote(request.scope["path"]), request.url.query
        then = f"{path}?{query}" if query else path
        return RedirectResponse("/login" if then == "/" else f"/login?{urlencode({'then': then})}", 303)
    return explain(request, 401, "Log in first, or send an API token.", {"WWW-Authenticate": "Bearer"})


def _is_from_another_site(request: Request) -> bool:
    """The defence against CSRF. Browsers set these headers themselves, and no page can change them."""
    if site := request.headers.get("Sec-Fetch-Site"):
        return site not in ("same-origin", "none")
    # Over plain HTTP a browser sends only this one. A request with neither is from no browser.
    origin = request.headers.get("Origin")
    return origin is not None and origin.partition("://")[2] != request.headers.get("Host")


def _bounded(receive: Receive, rule: Rule) -> Receive:
    """For a body that comes in chunks, with no length stated."""
    received_bytes = 0

    async def receive_within_bound() -> Message:
        nonlocal received_bytes
        message = await receive()
        received_bytes += len(message.get("body", b""))
        if received_bytes > rule.largest_body_bytes:
            raise HTTPException(413, _too_large(rule))
        return message

    return receive_within_bound


def _too_large(rule: Rule) -> str:
    return f"That is too large: the limit here is {rule.largest_body_bytes / 1e6:g} MB."
