"""The console's routes, put together behind the guard."""

from collections.abc import Sequence

from fastapi import APIRouter, FastAPI
from fastapi.routing import APIRoute
from fastapi.staticfiles import StaticFiles

from hub.discovery import modules_of
from hub.office import Office
from hub.web.errors import explain_errors
from hub.web.guard import Guard
from protocol.throttle import Throttle


def all_routers() -> list[APIRouter]:
    return [module.router for module in modules_of("hub.web.routes")]


def routes_of(routers: Sequence[APIRouter]) -> list[APIRoute]:
    return [route for router in routers for route in router.routes if isinstance(route, APIRoute)]


def make_app(office: Office, routers: Sequence[APIRouter] | None = None) -> FastAPI:
    routers = routers or all_routers()
    app = FastAPI(openapi_url=None)
    app.state.office = office
    app.state.throttle = Throttle()
    app.mount("/static", StaticFiles(packages=[("hub.web", "static"), ("hub.reports", "static")]))
    for router in routers:
        app.include_router(router)
    app.add_middleware(Guard, routes=routes_of(routers))
    explain_errors(app)
    return app
