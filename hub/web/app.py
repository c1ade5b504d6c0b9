"""The console's routes, put together behind the guard."""

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException

from hub.office import Office
from hub.web import login, overview, roll
from hub.web.guard import guard
from hub.web.pages import page


def make_app(office: Office) -> FastAPI:
    app = FastAPI(openapi_url=None)
    app.state.office = office
    app.middleware("http")(guard)
    for routes in (login, overview, roll):
        app.include_router(routes.router)
    app.mount("/static", StaticFiles(packages=[("hub.web", "static"), ("hub.reports", "static")]))

    @app.exception_handler(HTTPException)
    def explain(request: Request, error: HTTPException) -> Response:
        return page(request, "error.html", status_code=error.status_code, cause=error.detail)

    @app.exception_handler(RequestValidationError)
    def explain_bad_address(request: Request, _: RequestValidationError) -> Response:
        return page(request, "error.html", status_code=400, cause="That address is not one of the console's.")

    return app
