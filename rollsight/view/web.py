"""The view's page, and what it asks for. It has no login, so it answers only this machine's own browser."""

import base64
import time
from collections import deque
from collections.abc import Awaitable, Callable, Mapping
from importlib import resources
from pathlib import Path
from typing import Annotated

import msgspec
from fastapi import Body, FastAPI, Request, Response
from fastapi.responses import FileResponse, PlainTextResponse

from node.photos import as_jpeg
from node.sources.frame import printable
from protocol.errors import InputError
from protocol.piece.drawing import colour_of
from rollsight.view.drawing import Style, draw
from rollsight.view.snapshot import save_snapshot
from rollsight.view.watcher import Sight, Watcher

OWN_HOSTS = ("127.0.0.1", "localhost")
# With no news, the page is answered after this all the same, so that it can tell when the view has gone.
HEARTBEAT_S = 0.4
MOST_SHOWN_PX = 2_048
# A snapshot is of the picture on the page, which may be a few behind the newest.
KEPT_SIGHTS = 4

_STATIC = Path(__file__).parent / "static"
_FILES = {
    "": _STATIC / "view.html",
    "view.css": _STATIC / "view.css",
    "view.js": _STATIC / "view.js",
    "roll.css": Path(str(resources.files("hub") / "reports" / "static" / "roll.css")),
}
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'self'; img-src data:; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
}


def make_app(watcher: Watcher, snapshots: Path, settings: Mapping[str, object]) -> FastAPI:
    """`settings` are what the verdicts depend on. The page shows them, and each snapshot records them."""
    app = FastAPI(openapi_url=None)
    app.middleware("http")(_guard)
    app.exception_handler(InputError)(lambda _, error: PlainTextResponse(str(error), 409))
    shown = deque[Sight](maxlen=KEPT_SIGHTS)
    about = {
        **settings,
        # Tells a page that was left open that this is another run, maybe of another engine.
        "run": str(time.time_ns()),
        "classes": [{"name": name, "colour": colour_of(name)} for name in watcher.classes],
        "can_step": watcher.feed.can_step,
    }

    @app.post("/look")
    def look(style: Style, has: Annotated[int, Body()] = 0) -> Response:
        """A picture and its verdict travel together. `has` is the sight that the page has in this style."""
        watcher.wait_for_other_than(has, HEARTBEAT_S)
        sight = watcher.now()
        if not isinstance(sight, Sight):
            return _json(about=about, number=0, result=sight)
        picture = None
        if sight.number != has:
            jpeg = as_jpeg(draw(sight.shot.image, sight.reading, watcher.classes, style), MOST_SHOWN_PX)
            picture = f"data:image/jpeg;base64,{base64.b64encode(jpeg).decode()}"
            if not shown or shown[-1] is not sight:
                shown.append(sight)
        return _json(
            about=about,
            number=sight.number,
            result=sight.reading.result,
            picture=picture,
            name=sight.shot.name,
            size=sight.shot.image.shape[1::-1],
            judging_s=sight.judging_s,
        )

    @app.post("/snapshot")
    def snapshot(style: Style, number: Annotated[int, Body()]) -> Response:
        sight = next((each for each in list(shown) if each.number == number), None)
        if sight is None:
            raise InputError("That picture has gone by. Take the snapshot again.")
        files = save_snapshot(snapshots, sight, watcher.classes, style, settings)
        return _json(files=[printable(str(file)) for file in files])

    @app.post("/step")
    def step(by: Annotated[int, Body(embed=True)]) -> None:
        watcher.feed.step(by)

    @app.get("/{name:path}")
    def file(name: str) -> Response:
        return FileResponse(_FILES[name]) if name in _FILES else Response(status_code=404)

    return app


async def _guard(request: Request, answer: Callable[[Request], Awaitable[Response]]) -> Response:
    """Another site's page may send the browser here, also under a name of its own that it points at us."""
    host = request.headers.get("host", "")
    is_own = (
        host.partition(":")[0] in OWN_HOSTS
        and request.headers.get("origin", f"http://{host}") == f"http://{host}"
        and request.headers.get("sec-fetch-site", "none") in ("none", "same-origin")
    )
    response = (
        await answer(request) if is_own else PlainTextResponse("Open the address that was printed.", 403)
    )
    response.headers.update(_HEADERS)
    return response


def _json(**fields: object) -> Response:
    return Response(msgspec.json.encode(fields), media_type="application/json")
