"""Routes that answer with a file."""

import re
from collections.abc import Callable
from typing import Any, TypeVar
from urllib.parse import quote

from fastapi import APIRouter, Response

Route = TypeVar("Route", bound=Callable[..., Any])

LONGEST_NUMBER_IN_A_NAME = 60


def download(router: APIRouter, path: str, media_type: str) -> Callable[[Route], Route]:
    """Gives it one address for the console and one under /api."""

    def register(route: Route) -> Route:
        for prefix in ("", "/api"):
            router.add_api_route(
                prefix + path,
                route,
                response_class=type("File", (Response,), {"media_type": media_type}),
                response_model=None,
            )
        return route

    return register


def saved_as(kind: str, number: str, suffix: str, disposition: str = "attachment") -> dict[str, str]:
    # Slashes, control characters and marks that turn text round have no place in a file's name.
    plain = "".join(each if each.isprintable() else "-" for each in number[:LONGEST_NUMBER_IN_A_NAME])
    name = re.sub(r'[\\/:*?"<>|]', "-", f"{kind} {plain}{suffix}")
    return {"Content-Disposition": f"{disposition}; filename*=UTF-8''{quote(name, safe='')}"}
