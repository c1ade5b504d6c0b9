"""Logging in and out."""

import hmac
import logging
import math
import re
import secrets
from typing import Annotated

from fastapi import APIRouter, Form, HTTPException, Request, Response
from fastapi.responses import RedirectResponse

from hub import accounts, auth, free_tries, passwords
from hub.store.tables.accounts import UserRow
from hub.web.access import PUBLIC, Viewer
from hub.web.guard import COOKIE
from hub.web.pages import Reading, TheOffice, page
from protocol.throttle import Counted, Throttle

log = logging.getLogger(__name__)

router = APIRouter()

Field = Annotated[str, Form()]

WRONG = "That name or password is wrong."
# Marks a browser where a user has logged in before. It lets nobody in: it only picks the throttle's count.
BROWSER_COOKIE = "rollsight_browser_{user_id}"
BROWSER_IS_KNOWN_FOR_S = 365 * 86_400


@router.get("/login", dependencies=[PUBLIC])
def login_page(request: Request, session: Reading) -> Response:
    return page(request, "login.html", has_users=accounts.has_users(session), name="", refusal=None)


@router.post("/login", dependencies=[PUBLIC])
def log_in(
    request: Request, office: TheOffice, name: Field = "", password: Field = "", then: str = "/"
) -> Response:
    with office.database.reading() as session:
        user, has_users = accounts.find_user(session, name), accounts.has_users(session)

    def refused(status_code: int, refusal: str) -> Response:
        return page(request, "login.html", status_code, has_users=has_users, name=name, refusal=refusal)

    address = request.client.host if request.client else ""
    browser = _known_browser(request, user) if user else None
    counted = (
        free_tries.from_a_known_browser(browser) if browser else free_tries.from_an_address(name, address)
    )
    try:
        is_right = check_password(request, counted, user, password)
    except HTTPException as too_soon:
        return refused(too_soon.status_code, too_soon.detail)
    if user is None or not is_right:
        # A name that is nobody's may well be a password, typed into the wrong box.
        log.warning("Refused a login as %s from %s", user.name if user else "an unknown user", address)
        return refused(401, WRONG)

    # Only our own paths, so that a link to the login page cannot pass a user on to another site.
    response = RedirectResponse(then if re.fullmatch(r"(/|(/[\w.%-]+)+)(\?\S*)?", then) else "/", 303)
    with office.database.writing() as session:
        # The password may have been changed while we checked it, to lock this very person out.
        if session.get_one(UserRow, user.id).password_hash != user.password_hash:
            return refused(401, WRONG)
        set_login_cookies(request, response, user, auth.begin_login(session, user))
    return response


@router.post("/logout")
def log_out(request: Request, _: Viewer, office: TheOffice) -> Response:
    with office.database.writing() as session:
        auth.end_login(session, request.cookies.get(COOKIE, ""))
    response = RedirectResponse("/login", 303)
    response.delete_cookie(COOKIE)
    return response


def check_password(request: Request, counted: Counted, user: UserRow | None, password: str) -> bool:
    """Raises 429 without looking at the password if too many were wrong."""
    throttle: Throttle = request.app.state.throttle
    if wait_s := throttle.attempt(counted):
        wait = f"{wait_s} s" if wait_s < 120 else f"{math.ceil(wait_s / 60)} minutes"
        raise HTTPException(429, f"Too many wrong passwords. Try again in {wait}.")
    is_right = passwords.matches(password, user.password_hash if user and user.disabled_at is None else None)
    if is_right:
        throttle.succeeded(counted)
    return is_right


def set_login_cookies(request: Request, response: Response, user: UserRow, token: str) -> None:
    secure = request.url.scheme == "https"
    response.set_cookie(COOKIE, token, auth.LOGIN_LASTS_S, httponly=True, samesite="lax", secure=secure)
    name, mark = BROWSER_COOKIE.format(user_id=user.id), _mark(user, secrets.token_hex(16))
    response.set_cookie(name, mark, BROWSER_IS_KNOWN_FOR_S, path="/login", httponly=True, secure=secure)


def _known_browser(request: Request, user: UserRow) -> str | None:
    mark = request.cookies.get(BROWSER_COOKIE.format(user_id=user.id), "")
    browser = mark.partition(".")[0]
    return browser if hmac.compare_digest(mark.encode(), _mark(user, browser).encode()) else None


def _mark(user: UserRow, browser: str) -> str:
    """Keyed by the password's hash, so a new password forgets every browser."""
    return f"{browser}.{hmac.new(user.password_hash.encode(), browser.encode(), 'sha256').hexdigest()}"
