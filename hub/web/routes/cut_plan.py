"""A roll's cut plan."""

from collections import defaultdict
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel, Field

from hub.reports.axes import round_step, ticks_along
from hub.review.view import RollView, view_of
from hub.roles import Role
from hub.web.access import needs
from hub.web.pages import Reading, Roll, Units
from hub.web.roll_frame import roll_page
from hub.web.shapes import Grade
from protocol.errors import InputError
from protocol.geometry import UM_PER_M
from protocol.roll.cut_plan import MOST_JOINS, MOST_UNITS, plan_cuts
from protocol.roll.points import is_running
from protocol.roll.summary import RollSummary

router = APIRouter(dependencies=[needs(Role.VIEWER)], tags=["Documents"])

USUAL_LEAST_PIECE = 20
USUAL_JOINS = 2
MOST_BARS = 200

LeastPiece = Annotated[float, Query(ge=0, le=2 * MOST_UNITS)]
Joins = Annotated[int, Query(ge=0, le=MOST_JOINS)]
End = Annotated[Literal["start", "end"], Query(description="The end of the roll that positions count from.")]


class PartOfRoll(BaseModel):
    from_m: float
    to_m: float
    keep: bool
    defects: int
    points: int
    has_uninspected: bool


class RollCutPlan(BaseModel):
    provisional: bool = Field(description="The roll is not signed off, so the plan may change.")
    first_grade_m: float
    joins: int
    grade: Grade | None = Field(description="Of the joined roll. Null where nothing can be kept.")
    why_none: list[str]
    parts: list[PartOfRoll]


@router.get("/api/rolls/{roll_id}/cut-plan")
def get_cut_plan(
    session: Reading,
    roll: Roll,
    least_piece_m: LeastPiece = USUAL_LEAST_PIECE,
    most_joins: Joins = USUAL_JOINS,
    measure_from: End = "start",
) -> RollCutPlan:
    """Where to cut so that the pieces, joined again, make the longest roll that passes."""
    view = view_of(session, roll)
    plan = plan_cuts(view.summary, round(least_piece_m * UM_PER_M), most_joins)
    return RollCutPlan(
        provisional=view.sign_off is None,
        first_grade_m=plan.kept_um / UM_PER_M,
        joins=plan.joins,
        grade=Grade.of(plan.grade) if plan.grade else None,
        why_none=list(plan.why_none),
        parts=[
            PartOfRoll(
                from_m=part.from_um / UM_PER_M,
                to_m=part.to_um / UM_PER_M,
                keep=part.is_kept,
                defects=part.defects,
                points=part.points,
                has_uninspected=part.has_uninspected,
            )
            for part in plan.parts_from(measure_from)
        ],
    )


@router.get("/rolls/{roll_id}/cut-plan")
def cut_plan_page(
    request: Request,
    session: Reading,
    roll: Roll,
    units: Units,
    least_piece: LeastPiece = USUAL_LEAST_PIECE,
    most_joins: Joins = USUAL_JOINS,
    measure_from: End = "start",
) -> Response:
    def values_of(view: RollView) -> dict[str, Any]:
        asked = {"least_piece": least_piece, "most_joins": most_joins, "measure_from": measure_from}
        form = {"asked": asked, "most_joins": MOST_JOINS}
        try:
            plan = plan_cuts(view.summary, round(least_piece * units.long_um), most_joins)
        except InputError as error:
            return form | {"plan": None, "refusal": str(error)}
        bar_um, bars = _points_along(view.summary, measure_from == "end")
        picture = {"bar_um": bar_um, "bars": bars, "ticks": ticks_along(view.summary.length_um, units)}
        return form | picture | {"plan": plan, "parts_of_roll": plan.parts_from(measure_from)}

    return roll_page(request, session, roll, "cut_plan.html", values_of)


def _points_along(summary: RollSummary, from_end: bool) -> tuple[int, list[tuple[float, float, float]]]:
    """The length of one bar; and each bar's start and width, as shares of the roll, with its points."""
    length_um, unit_um = max(summary.length_um, 1), summary.scale.long_um
    bar_um = int(round_step(max(length_um / unit_um / MOST_BARS, 1))) * unit_um
    points: dict[int, float] = defaultdict(float)
    for defect, award in zip(summary.defects, summary.grade.awards, strict=True):
        place = defect.place
        last_um = place.along_um + (place.length_um - 1 if is_running(defect, summary.profile) else 0)
        crossed = range(place.along_um // bar_um, last_um // bar_um + 1)
        for index in crossed:
            points[index] += award.points / len(crossed)
    bars = []
    for index, total in points.items():
        start, end = (min(each * bar_um / length_um, 1) for each in (index, index + 1))
        bars.append((1 - end if from_end else start, end - start, total))
    return bar_um, bars
