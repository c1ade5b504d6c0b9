"""All that is shown of lines at a glance, in a few queries however many there are."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import func, select
from sqlalchemy.orm import Session, aliased

from hub.floor.alarms import Notice, notices_of, shown_alarms
from hub.lines import LineState
from hub.lots.lot import Lot
from hub.store.tables.rolls import DefectRow, RollRow
from protocol.geometry import UM_PER_MM

LAST_FLAWS = 3


@dataclass(frozen=True)
class Glance:
    state: LineState
    notices: Sequence[Notice]
    # Of the open roll, the newest first.
    last_flaws: Sequence[DefectRow]

    @property
    def roll(self) -> RollRow | None:
        """The running roll or lot. None between two."""
        roll = self.state.roll
        return None if roll is None or roll.is_unnumbered else roll

    @property
    def lot(self) -> Lot | None:
        """The open lot, also one that nobody started."""
        roll = self.state.roll
        return Lot(roll) if roll and roll.is_lot else None

    @property
    def is_over_limit(self) -> bool:
        """A running roll may yet come back under."""
        roll = self.roll
        if roll is None or roll.started is None or not roll.area_mm2:
            return False
        rules = roll.profile.rules if roll.profile else roll.started.recipe.profile
        return roll.points > rules.roll_limit_per_um2 * roll.area_mm2 * UM_PER_MM**2

    @property
    def stray_um(self) -> int:
        """How much cloth has run since the last roll ended."""
        return self.state.roll.length_um if self.state.roll and not self.roll else 0


def glances_at(session: Session, states: Sequence[LineState]) -> list[Glance]:
    alarms = shown_alarms(session)
    rank = func.row_number().over(partition_by=DefectRow.roll_id, order_by=DefectRow.along_um.desc())
    roll_ids = [state.roll.id for state in states if state.roll]
    ranked = select(DefectRow, rank.label("rank")).where(DefectRow.roll_id.in_(roll_ids)).subquery()
    flaws = defaultdict(list)
    newest = select(aliased(DefectRow, ranked)).where(ranked.c.rank <= LAST_FLAWS).order_by(ranked.c.rank)
    for flaw in session.scalars(newest):
        flaws[flaw.roll_id].append(flaw)
    return [
        Glance(state, notices_of(state, alarms[state.line.id]), flaws[state.roll.id] if state.roll else ())
        for state in states
    ]
