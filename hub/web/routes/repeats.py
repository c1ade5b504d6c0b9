"""Flaws that repeat: on one roll, and across the mill."""

from datetime import date

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, Field

from hub.review.view import RollView, view_of
from hub.roles import Role
from hub.store.paging import page_of
from hub.store.tables.trends import RepeatRow
from hub.trends.counting import flaws_made, repeats_on
from hub.trends.reading import repeats_in
from hub.web.access import needs
from hub.web.pages import Paged, Paging, Reading, Roll, templates
from hub.web.roll_frame import roll_page
from hub.web.routes.trends import Selected
from protocol.geometry import UM_PER_MM
from protocol.roll.repeats import Repeat, roller_diameter_um
from protocol.roll.review import Flaw

router = APIRouter(dependencies=[needs(Role.VIEWER)], tags=["Trends"])

templates.globals["roller_diameter_um"] = roller_diameter_um


class Pattern(BaseModel):
    flaw_class: str = Field(description="The commonest among its flaws.")
    across_mm: float = Field(description="From the cloth's left edge.")
    pitch_mm: float | None = Field(description="Null where the flaws share only their place across.")
    roller_diameter_mm: float | None


class RepeatOnRoll(Pattern):
    flaw_ids: list[str]


class RepeatInMill(Pattern):
    roll_id: int
    roll_number: str | None
    day: date
    flaws: int


def _pattern(repeat: Repeat | RepeatRow) -> Pattern:
    pitch_um = repeat.pitch_um
    return Pattern(
        flaw_class=repeat.flaw_class,
        across_mm=repeat.across_um / UM_PER_MM,
        pitch_mm=pitch_um / UM_PER_MM if pitch_um else None,
        roller_diameter_mm=roller_diameter_um(pitch_um) / UM_PER_MM if pitch_um else None,
    )


@router.get("/api/repeats")
def repeats_in_mill(session: Reading, selection: Selected, paging: Paging) -> Paged[RepeatInMill]:
    """The repeats on rolls that were started from `first` to `last`, newest first."""
    order = [RepeatRow.day, RepeatRow.id]
    rows = page_of(session, repeats_in(selection), order, paging.after, paging.limit, descending=True)
    items = [
        RepeatInMill(
            **dict(_pattern(row)),
            roll_id=row.roll_id,
            roll_number=row.roll.number,
            day=date.fromordinal(row.day),
            flaws=row.flaws,
        )
        for row in rows.items
    ]
    return Paged(items=items, next=rows.next)


@router.get("/api/rolls/{roll_id}/repeats")
def repeats_on_roll(session: Reading, roll: Roll) -> list[RepeatOnRoll]:
    """Flaws that come back at a fixed pitch or a fixed place across, also on a roll that is still running."""
    return [
        RepeatOnRoll(**dict(_pattern(repeat)), flaw_ids=[flaw.id for flaw in flaws])
        for repeat, flaws in _with_flaws(view_of(session, roll))
    ]


@router.get("/rolls/{roll_id}/repeats")
def repeats_page(request: Request, session: Reading, roll: Roll) -> Response:
    return roll_page(request, session, roll, "repeats.html", lambda view: {"repeats": _with_flaws(view)})


def _with_flaws(view: RollView) -> list[tuple[Repeat, list[Flaw]]]:
    flaws = flaws_made(view)
    return [(repeat, [flaws[index] for index in repeat.members]) for repeat in repeats_on(view)]
