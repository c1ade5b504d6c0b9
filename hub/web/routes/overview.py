"""The front page: each line's state, and the latest rolls."""

from fastapi import APIRouter, Request, Response

from hub.lines import line_states
from hub.retention import retention_state
from hub.review.inspections import grading_inspections
from hub.roles import Role
from hub.store.rolls import newest_rolls
from hub.web.access import needs
from hub.web.pages import Reading, page

router = APIRouter(dependencies=[needs(Role.VIEWER)])

LATEST_ROLLS = 10


@router.get("/")
def overview(request: Request, session: Reading) -> Response:
    rolls = newest_rolls(session, LATEST_ROLLS)
    grading = grading_inspections(session, [roll.number for roll in rolls])
    warning = retention_state(session).warning
    return page(
        request, "overview.html", lines=line_states(session), rolls=rolls, grading=grading, warning=warning
    )
