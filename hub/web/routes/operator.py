"""The operator's page: one line, on a tablet, in the operator's language."""

from functools import partial
from typing import Annotated
from uuid import uuid4

from fastapi import APIRouter, Form, Request, Response
from pydantic import Field
from sqlalchemy.orm import Session

from hub.articles.colourways import colourway_of, dye_of
from hub.floor import commands
from hub.floor.advice import advice_on
from hub.floor.glance import glances_at
from hub.floor.translation import all_languages, choose
from hub.lots.listing import latest_rejects
from hub.review.codes import all_codes
from hub.review.reviewing import add_flaw
from hub.review.view import RollView, details_of, view_of
from hub.roles import Role
from hub.store.rolls import ROLLS_AND_LOTS
from hub.store.tables.rolls import RollRow
from hub.web.access import Operator, needs
from hub.web.pages import Reading, RowId, TheOffice, Units, page, roll_or_404, see
from hub.web.routes.lines import NewCommand, acknowledge_alarm, clear_stop, give_command, state_or_404
from hub.web.shapes import Body, Id, Measure
from protocol.geometry import UM_PER_MM, WebBox

router = APIRouter(dependencies=[needs(Role.VIEWER)])

LANGUAGE_COOKIE = "rollsight_language"
A_YEAR_S = 365 * 86_400
LAST_FLAWS = 6
HAND_FLAW_WIDTH_UM = 10 * UM_PER_MM


class SeenFlaw(Body):
    roll_id: Id
    flaw_class: str
    # In the user's metres or yards.
    along: Measure
    length_um: int = Field(gt=0, le=10**9)
    # From the cloth's left edge, at 0, to its right.
    across_share: float = Field(ge=0, le=1)


@router.get("/lines/{line_id}")
def operator_page(
    request: Request, office: TheOffice, session: Reading, line_id: RowId, language: str = ""
) -> Response:
    [glance] = glances_at(session, [state_or_404(session, line_id)])
    roll, line = glance.roll, glance.state.line
    view = view_of(session, roll, may_lag=True) if roll and not roll.is_lot else None
    latest = ROLLS_AND_LOTS.filter_by(line_id=line.id).order_by(
        RollRow.start_epoch.desc(), RollRow.start_um.desc()
    )
    last = next((each for each in session.scalars(latest.limit(3)) if not each.is_unnumbered), None)
    command = commands.latest_command(session, line)
    languages = all_languages(office.settings)
    accepted = (
        each.partition(";")[0].strip() for each in request.headers.get("Accept-Language", "").split(",")
    )
    chosen = choose(languages, (language, request.cookies.get(LANGUAGE_COOKIE, ""), *accepted))
    response = page(
        request,
        "operator.html",
        _=chosen.say,
        language=chosen,
        languages=languages.values(),
        glance=glance,
        view=view,
        last_flaws=view.defects[: -LAST_FLAWS - 1 : -1] if view else (),
        last_rejects=latest_rejects(session, glance.lot, LAST_FLAWS) if glance.lot else (),
        shade=_shade_of(session, roll, view) if roll and view else None,
        last=details_of(last) if last else None,
        command=command if command and commands.is_news(command) else None,
        command_state=commands.state_of(command) if command else None,
        new_command_id=uuid4(),
        codes=sorted(all_codes(session), key=lambda code: (code.key is None, code.key or 0)),
        advice_on=partial(advice_on, of_pieces=glance.state.takes_pieces),
    )
    if language:
        response.set_cookie(LANGUAGE_COOKIE, chosen.code, A_YEAR_S, httponly=True)
    return response


@router.post("/lines/{line_id}/commands")
def command_form(
    user: Operator, office: TheOffice, line_id: RowId, command: Annotated[NewCommand, Form()]
) -> Response:
    give_command(user, office, line_id, command)
    return see(f"/lines/{line_id}")


@router.post("/lines/{line_id}/stop")
def clear_stop_form(
    user: Operator, office: TheOffice, line_id: RowId, stop: Annotated[str, Form()]
) -> Response:
    clear_stop(user, office, line_id, stop)
    return see(f"/lines/{line_id}")


@router.post("/lines/{line_id}/flaws")
def seen_flaw_form(
    user: Operator, office: TheOffice, units: Units, line_id: RowId, flaw: Annotated[SeenFlaw, Form()]
) -> Response:
    along_um = round(flaw.along * units.long_um)
    with office.database.writing() as session:
        roll = roll_or_404(session, flaw.roll_id)
        edges = view_of(session, roll, may_lag=True).summary.edges
        left_um, right_um = edges.at(along_um) if edges else (0, 0)
        across_um = left_um + round(flaw.across_share * (right_um - left_um))
        # It has passed already, so it ends where the operator says.
        place = WebBox(max(0, along_um - flaw.length_um), across_um, flaw.length_um, HAND_FLAW_WIDTH_UM)
        add_flaw(session, user, roll, flaw.flaw_class, place)
    return see(f"/lines/{line_id}")


@router.post("/lines/{line_id}/alarms/{alarm_id}")
def acknowledge_form(user: Operator, office: TheOffice, line_id: RowId, alarm_id: RowId) -> Response:
    acknowledge_alarm(user, office, alarm_id)
    return see(f"/lines/{line_id}")


def _shade_of(session: Session, roll: RollRow, view: RollView) -> float | None:
    """How much lighter the latest cloth is than its colourway's standard, as a share of that."""
    colourway = colourway_of(session, roll)
    dye = dye_of(session, colourway, roll.line) if colourway else None
    shades = next(iter(view.summary.shades.values()), [])
    return shades[-1][1] / dye.level - 1 if dye and dye.level and shades else None
