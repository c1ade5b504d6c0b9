"""What every request passes through. A new route needs a login unless it is listed here."""

from collections.abc import Awaitable, Callable
from urllib.parse import urlencode

from fastapi import Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import PlainTextResponse, RedirectResponse

from hub import auth
from hub.web.pages import office_of

COOKIE = "rollsight_login"

_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; form-action 'self'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    # Or the Back button would show rolls after logging out.
    "Cache-Control": "no-store",
}


async def guard(request: Request, call_next: Callable[[Request], Awaitable[Response]]) -> Response:
    response = await _refusal(request) or await call_next(request)
    for name, value in _HEADERS.items():
        response.headers.setdefault(name, value)
    return response


async def _refusal(request: Request) -> Response | None:
    request.state.user = None
    if request.method not in ("GET", "HEAD") and _is_from_another_site(request):
        return PlainTextResponse("Refused: this request came from another site.", 403)
    path = request.scope["path"]
    if path == "/login" or path.startswith("/static/"):
        return None
    token = request.cookies.get(COOKIE, "")
    request.state.user = await run_in_threadpool(auth.user_of, office_of(request).database, token)
    if request.state.user:
        return None
    if request.method == "GET" and "text/html" in request.headers.get("Accept", ""):
        return RedirectResponse("/login" if path == "/" else f"/login?{urlencode({'then': path})}", 303)
    return PlainTextResponse("Log in first.", 401)


def _is_from_another_site(request: Request) -> bool:
    """The defence against CSRF. Browsers set these headers themselves, and no page can change them."""
    if site := request.headers.get("Sec-Fetch-Site"):
        return site not in ("same-origin", "none")
    # Over plain HTTP a browser sends only this one. A request with neither is from no browser.
    origin = request.headers.get("Origin")
    return origin is not None and origin.partition("://")[2] != request.headers.get("Host")
