"""What the pages of one roll share: its heading, its tabs and its grade."""

from collections.abc import Callable, Sequence
from typing import Any

from fastapi import Request, Response
from sqlalchemy.orm import Session

from hub.lines import problems_of_running
from hub.reports.map_data import map_data
from hub.review.inspections import STAGES, grading_inspections
from hub.review.view import RollView, digest_of, stamp_of, view_of
from hub.store.paging import Page, page_of_list
from hub.store.rolls import shipment_holding
from hub.store.tables.rolls import RollRow
from hub.web.pages import is_shown_already, page, units_of
from hub.web.shapes import photo_path
from protocol.roll.review import Flaw


def roll_page(
    request: Request,
    session: Session,
    roll: RollRow,
    template: str,
    values_of: Callable[[RollView], dict[str, Any]] = lambda _: {},
) -> Response:
    """For a template that extends roll_frame.html."""
    problems = problems_of_running(session, roll)
    graded_by = grading_inspections(session, [roll])[roll.id]
    version = digest_of((stamp_of(session, roll), problems, graded_by))
    if is_shown_already(request, version):
        return Response(status_code=204)
    view = view_of(session, roll, may_lag=True)
    return page(
        request,
        template,
        roll=roll,
        view=view,
        version=version,
        problems=problems,
        graded_by=session.get_one(RollRow, graded_by),
        shipment=shipment_holding(session, roll.key),
        stages=STAGES,
        **values_of(view),
    )


def drawn(request: Request, view: RollView) -> dict[str, Any]:
    set_aside = [flaw for flaw in view.flaws if not flaw.stands]
    return map_data(view.summary, photo_path, units_of(request), set_aside)


def page_of_flaws(flaws: Sequence[Flaw], after: str | None, limit: int) -> Page[Flaw]:
    return page_of_list(flaws, lambda flaw: (flaw.place.along_um, flaw.id), after, limit)
