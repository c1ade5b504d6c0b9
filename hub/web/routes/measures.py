"""A roll's width, bow, skew and shade in the REST API."""

from typing import Literal

from fastapi import APIRouter
from pydantic import BaseModel, Field

from hub.review.shade import RollToRoll, roll_to_roll
from hub.review.view import view_of
from hub.roles import Role
from hub.web.access import needs
from hub.web.pages import Reading, Roll
from protocol.geometry import UM_PER_M
from protocol.roll.tolerances import Check

router = APIRouter(tags=["Rolls"], dependencies=[needs(Role.VIEWER)])

Triple = tuple[float, float, float]


class Measure(BaseModel):
    worst: float | None = Field(description="Null where it was not measured.")
    worst_at_m: float | None
    limit: float | None
    verdict: Literal["pass", "fail", "incomplete"] | None = Field(description="Null with no limit.")
    readings: list[tuple[float, float]] = Field(description="Rows of metres along, and the value there.")

    @classmethod
    def of(cls, check: Check) -> "Measure":
        worst = check.worst
        return cls(
            worst=worst[1] if worst else None,
            worst_at_m=worst[0] / UM_PER_M if worst else None,
            limit=check.limit,
            verdict=check.verdict,
            readings=[(along_um / UM_PER_M, value) for along_um, value in check.series],
        )


class Measures(BaseModel):
    measures: dict[str, Measure] = Field(description="Those of shade are CIEDE2000 differences.")
    colour: Triple | None = Field(description="CIELAB under D65, of the cloth's middle.")
    standard: Triple | None = Field(description="The colourway's.")
    previous_roll: RollToRoll | None = Field(description="The last of its colourway on its line.")


@router.get("/api/rolls/{roll_id}/measures")
def get_measures(session: Reading, roll: Roll) -> Measures:
    """Usable width, bow, skew and shade along the roll, each beside its profile's limit."""
    view = view_of(session, roll, may_lag=roll.is_open)
    measures = view.summary.cloth.measures
    return Measures(
        measures={check.key: Measure.of(check) for check in view.summary.checks},
        colour=measures.colour,
        standard=measures.standard,
        previous_roll=roll_to_roll(session, roll, view),
    )
