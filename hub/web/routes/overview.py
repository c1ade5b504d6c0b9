"""The front page: each line's state, and the latest rolls and lots."""

from collections import Counter

from fastapi import APIRouter, Request, Response

from hub.floor.advice import advice_on
from hub.floor.glance import glances_at
from hub.jobs.drift import drifts
from hub.lines import Condition, LineState, line_states
from hub.lots.lot import newest_lots
from hub.retention import retention_state
from hub.review.inspections import grading_inspections
from hub.roles import Role
from hub.store.paging import page_of_list
from hub.store.rolls import newest_rolls
from hub.web.access import needs
from hub.web.pages import Paging, Reading, page

router = APIRouter(dependencies=[needs(Role.VIEWER)])

LATEST_ROLLS = 10
LINES_A_PAGE = 48
# Up to this many fit on a screen, and keep their places. Of more, those that need somebody come first.
FEW_LINES = 9


@router.get("/")
def overview(request: Request, session: Reading, paging: Paging, only: Condition | None = None) -> Response:
    states = line_states(session)

    def place(state: LineState) -> tuple[int, str]:
        return int(len(states) <= FEW_LINES or not state.problems), state.line.name

    chosen = [state for state in states if only in (None, state.condition)]
    lines = page_of_list(chosen, place, paging.after, LINES_A_PAGE)
    rolls = newest_rolls(session, LATEST_ROLLS)
    return page(
        request,
        "overview.html",
        counts=Counter(state.condition for state in states),
        lines=lines,
        glances=glances_at(session, lines.items),
        advice_on=advice_on,
        rolls=rolls,
        lots=newest_lots(session, LATEST_ROLLS),
        grading=grading_inspections(session, rolls),
        drifts=[each for each in drifts(session, [state.line.id for state in lines.items]) if each.cure],
        warning=retention_state(session).warning,
    )
