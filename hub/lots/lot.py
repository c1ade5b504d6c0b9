"""A lot as people should see it. A piece that the hub does not have is uninspected."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from sqlalchemy.orm import Session

from hub.review.view import Details, details_of
from hub.store.rolls import STARTED_LOTS
from hub.store.tables.pieces import Tally
from hub.store.tables.rolls import RollRow
from protocol.piece.lot import LotSummary, summarise_lot
from protocol.recipe import Material, Recipe
from protocol.records import RollStarted

# `complete` says that every piece was judged, not that any is good.
State = Literal["running", "counting", "complete", "incomplete"]


@dataclass(frozen=True)
class Lot:
    row: RollRow

    @property
    def started(self) -> RollStarted:
        assert self.row.started is not None
        return self.row.started

    @property
    def recipe(self) -> Recipe:
        return self.started.recipe

    @property
    def material(self) -> Material | None:
        """None for pieces that passed with no recipe."""
        return None if self.recipe.material == "cloth" else self.recipe.material

    @property
    def details(self) -> Details:
        return details_of(self.row)

    @property
    def tally(self) -> Tally:
        return self.row.tally

    @property
    def count(self) -> int:
        """How many pieces the line is known to have seen."""
        return max(self.tally.last_number, self.row.ended.pieces if self.row.ended else 0)

    @property
    def missing(self) -> int:
        return self.count - self.tally.good - self.tally.bad - self.tally.uninspected

    @property
    def uninspected(self) -> int:
        return self.tally.uninspected + self.missing

    @property
    def counted(self) -> tuple[int, int]:
        """Its pieces and the uninspected among them, without those that may only await the hub's grading."""
        pending = self.missing if self._is_counting else 0
        return self.count - pending, self.uninspected - pending

    @cached_property
    def summary(self) -> LotSummary:
        return summarise_lot(self.tally.good, self.tally.bad, self.uninspected)

    @property
    def doubts(self) -> list[str]:
        """Why its figures may not tell all."""
        has_left, ended, unjudged = not self.row.is_open, self.row.ended, self.tally.uninspected
        fate = "still to be counted, or missing" if self._is_counting else "never reached the hub"
        # A station that cannot go on where it stopped starts a new epoch.
        was_interrupted = ended and ended.epoch != self.started.epoch
        doubts = {
            f"{_pieces(self.missing)} {fate}": self.missing,
            f"{_pieces(unjudged)} could not be judged": unjudged,
            "its station stopped before it ended, so it may have had more pieces": was_interrupted,
            "its end mark has not come, so it may have had more pieces": has_left and not ended,
            "it has no pieces": has_left and not self.count,
        }
        return [doubt for doubt, holds in doubts.items() if holds]

    @property
    def state(self) -> State:
        if self.row.is_open:
            return "running"
        if self._is_counting:
            return "counting"
        return "incomplete" if self.doubts else "complete"

    @property
    def _is_counting(self) -> bool:
        return not self.row.is_open and self.row.stale_since is not None


def find_lot(session: Session, lot_id: int) -> Lot | None:
    row = session.scalar(STARTED_LOTS.filter_by(id=lot_id))
    return Lot(row) if row else None


def newest_lots(session: Session, most: int | None = None) -> list[Lot]:
    newest = STARTED_LOTS.order_by(RollRow.started_at.desc(), RollRow.id.desc())
    return [Lot(row) for row in session.scalars(newest.limit(most))]


def _pieces(count: int) -> str:
    return "1 piece" if count == 1 else f"{count:,} pieces"
