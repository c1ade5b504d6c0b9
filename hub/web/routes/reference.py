"""The REST API's OpenAPI document, and a page made from it that needs nothing from the internet."""

from functools import cache
from importlib.metadata import version
from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.openapi.utils import get_openapi

from hub.roles import Role
from hub.web.access import needs, rule_of
from hub.web.app import all_routers, routes_of
from hub.web.pages import page

router = APIRouter(dependencies=[needs(Role.VIEWER)])

_ERROR = {
    "description": "Refused. `error` says why.",
    "content": {
        "application/json": {
            "schema": {"type": "object", "properties": {"error": {"type": "string"}}, "required": ["error"]}
        }
    },
}


@router.get("/api/openapi.json", include_in_schema=False)
def openapi_document() -> dict[str, Any]:
    return _document()


@router.get("/reference")
def reference_page(request: Request) -> Response:
    document = _document()
    subjects: dict[str, list[dict[str, Any]]] = {}
    for path, methods in document["paths"].items():
        for method, operation in methods.items():
            subject = operation.get("tags", ["Other"])[0]
            subjects.setdefault(subject, []).append(operation | {"path": path, "method": method})
    return page(request, "reference.html", subjects=subjects, schemas=document["components"]["schemas"])


@cache
def _document() -> dict[str, Any]:
    routes = [r for r in routes_of(all_routers()) if r.path.startswith("/api/") and r.include_in_schema]
    document = get_openapi(title="rollsight", version=version("rollsight"), routes=routes)
    for route in routes:
        role = rule_of(route).least_role
        for method in route.methods or ():
            operation = document["paths"][route.path_format][method.lower()]
            operation["x-least-role"] = role and role.value
            operation["operationId"] = route.name
            # The hub answers bad input with 400 and its own shape, not as FastAPI would.
            operation["responses"].pop("422", None)
            operation["responses"]["4XX"] = _ERROR
    for unused in ("HTTPValidationError", "ValidationError"):
        document["components"]["schemas"].pop(unused, None)
    document["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    return document | {"security": [{"token": []}]}
