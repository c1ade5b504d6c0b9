"""Logging in and out."""

import re
from typing import Annotated

from fastapi import APIRouter, Form, Request, Response
from fastapi.responses import RedirectResponse

from hub import auth
from hub.web.access import PUBLIC, Viewer
from hub.web.guard import COOKIE
from hub.web.pages import TheOffice, page

router = APIRouter()

Field = Annotated[str, Form()]


@router.get("/login", dependencies=[PUBLIC])
def login_page(request: Request, office: TheOffice) -> Response:
    return page(request, "login.html", has_users=auth.has_users(office.database), name="", refused=False)


@router.post("/login", dependencies=[PUBLIC])
def log_in(
    request: Request, office: TheOffice, name: Field = "", password: Field = "", then: str = "/"
) -> Response:
    token = auth.log_in(office.database, name, password)
    if token is None:
        has_users = auth.has_users(office.database)
        return page(request, "login.html", status_code=401, has_users=has_users, name=name, refused=True)
    # Only our own paths, so that a link to the login page cannot pass a user on to another site.
    response = RedirectResponse(then if re.fullmatch(r"(/[\w.-]+)+", then) else "/", 303)
    secure = request.url.scheme == "https"
    response.set_cookie(COOKIE, token, auth.LOGIN_LASTS_S, httponly=True, samesite="lax", secure=secure)
    return response


@router.post("/logout")
def log_out(request: Request, _: Viewer, office: TheOffice) -> Response:
    auth.log_out(office.database, request.cookies.get(COOKIE, ""))
    response = RedirectResponse("/login", 303)
    response.delete_cookie(COOKIE)
    return response
