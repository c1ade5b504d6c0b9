"""The front page: each line's state, and the rolls, newest first."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from hub.lines import line_states
from hub.roles import Role
from hub.store.rolls import find_roll, newest_rolls
from hub.store.tables.base import FAR
from hub.web.access import needs
from hub.web.pages import Reading, page

router = APIRouter(dependencies=[needs(Role.VIEWER)])

ROLLS_PER_PAGE = 50


@router.get("/")
def overview(
    request: Request, session: Reading, find: str = "", before: Annotated[int, Query(ge=0, lt=FAR)] = 0
) -> Response:
    # Paged by the last roll shown, not by a count, so that new rolls do not shift the pages.
    rolls = newest_rolls(session, ROLLS_PER_PAGE + 1, find_roll(session, before), find.strip())
    return page(
        request,
        "overview.html",
        lines=line_states(session),
        rolls=rolls[:ROLLS_PER_PAGE],
        has_older=len(rolls) > ROLLS_PER_PAGE,
        has_newer=before > 0,
        find=find,
    )
