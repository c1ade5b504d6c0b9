"""Says what went wrong: as JSON under /api, and elsewhere as a page."""

import logging
from collections.abc import Mapping

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from sqlalchemy.exc import OperationalError
from starlette.exceptions import HTTPException

from hub.web.pages import page
from protocol.errors import InputError

log = logging.getLogger(__name__)


def is_api(request: Request) -> bool:
    return bool(request.scope["path"].startswith("/api/"))


def explain(
    request: Request, status_code: int, cause: str, headers: Mapping[str, str] | None = None
) -> Response:
    if is_api(request):
        return JSONResponse({"error": cause}, status_code, headers)
    response = page(request, "error.html", status_code=status_code, status=status_code, cause=cause)
    response.headers.update(headers or {})
    return response


def explain_database_error(request: Request, error: OperationalError) -> Response:
    log.error("The console cannot use the database: %s", error.orig)
    return explain(request, 503, "The hub cannot use its database just now. Try again in a moment.")


def explain_errors(app: FastAPI) -> None:
    app.exception_handler(OperationalError)(explain_database_error)

    @app.exception_handler(HTTPException)
    def refused(request: Request, error: HTTPException) -> Response:
        return explain(request, error.status_code, error.detail, error.headers)

    @app.exception_handler(InputError)
    def bad_input(request: Request, error: InputError) -> Response:
        return explain(request, 400, str(error))

    @app.exception_handler(RequestValidationError)
    def bad_field(request: Request, error: RequestValidationError) -> Response:
        first = error.errors()[0]
        field = ".".join(map(str, first["loc"][1:])) or "body"
        return explain(request, 400, f"Cannot use the value of {field!r}. {first['msg']}.")
