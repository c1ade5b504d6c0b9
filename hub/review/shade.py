"""A roll's shade beside that of the roll before it."""

from dataclasses import dataclass

from sqlalchemy.orm import Session

from hub.review.view import RollView
from hub.store.rolls import STARTED_ROLLS
from hub.store.tables.rolls import RollRow
from protocol.colour import ciede2000

LOOKED_BACK = 5


@dataclass(frozen=True)
class RollToRoll:
    roll_id: int
    number: str
    difference: float


def roll_to_roll(session: Session, roll: RollRow, view: RollView) -> RollToRoll | None:
    """The CIEDE2000 from the last measured roll of its colourway on its line, whose camera is the same."""
    if (colour := view.summary.cloth.measures.colour) is None:
        return None
    alike = STARTED_ROLLS.filter_by(line_id=roll.line_id, article=roll.article, colourway=roll.colourway)
    earlier = alike.where(RollRow.started_at < roll.started_at).order_by(RollRow.started_at.desc())
    for other in session.scalars(earlier.limit(LOOKED_BACK)):
        if other.kept and (theirs := other.kept.findings.cloth.measures.colour):
            return RollToRoll(other.id, other.number or "", round(float(ciede2000(theirs, colour)), 2))
    return None
