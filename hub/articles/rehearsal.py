"""What another sensitivity would have done to a roll, from the scores of the regions that were kept.

What a more sensitive one would add cannot be known in full. Only regions that were flagged were looked at,
and only the strongest few of those that were rejected are kept.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import TypeVar

from msgspec.structs import replace
from sqlalchemy.orm import Session

from hub.engine_store import path_of
from hub.office import Office
from hub.review.codes import with_the_mills_holes
from hub.review.view import view_of
from hub.store.rolls import STARTED_ROLLS, segments_of
from hub.store.tables.articles import ArticleRow
from hub.store.tables.rolls import RollRow
from protocol.errors import InputError
from protocol.geometry import UM_PER_MM, WebBox
from protocol.recipe import Sensitivity
from protocol.records import Sighting
from protocol.roll.findings import find
from protocol.roll.grading import Grade, grade_roll
from protocol.roll.joining import Defect
from protocol.roll.review import Flaw
from protocol.roll.summary import defects_from

ROLLS_SEARCHED = 20

# Tells a sighting from the others, whether or not it counts.
_Mark = tuple[str, WebBox]
_Defect = TypeVar("_Defect", bound=Defect)


@dataclass(frozen=True)
class Rehearsal:
    roll: RollRow
    # The machine's own grades and counts, before any review.
    grade_was: Grade
    grade: Grade
    defects_were: int
    defects: int
    gained: Sequence[Flaw]
    # With the status that reviews have given them.
    lost: Sequence[Flaw]
    # The setting is more sensitive in some way, so there may be more defects than these.
    is_lower_bound: bool

    @property
    def lost_though_confirmed(self) -> int:
        return sum(flaw.status not in ("unreviewed", "dismissed") for flaw in self.lost)


def last_roll_of(session: Session, article: ArticleRow) -> RollRow | None:
    """The last whole one that its present engine inspected."""
    rolls = STARTED_ROLLS.filter_by(article=article.name).where(
        RollRow.ended.is_not(None), RollRow.area_mm2 > 0, RollRow.kept.has()
    )
    newest = session.scalars(rolls.order_by(RollRow.started_at.desc()).limit(ROLLS_SEARCHED))
    engine_id = article.current.recipe.engine_id
    return next(
        (roll for roll in newest if roll.started and roll.started.recipe.engine_id == engine_id), None
    )


def rehearse(
    office: Office, session: Session, roll: RollRow, false_alarms_per_100_m2: float, smallest_flaw_mm: float
) -> Rehearsal:
    assert roll.started is not None
    assert roll.kept is not None
    recipe, found = roll.started.recipe, roll.kept.findings
    sightings = [sighting for flaw in found.flaws for sighting in flaw.sightings]
    was = recipe.sensitivity
    # A score is the log of how rare it is on good cloth, so a rate is a shift of the threshold.
    shift = math.log(was.false_alarms_per_100_m2 / false_alarms_per_100_m2)
    threshold = _threshold_on(sightings, path_of(office, recipe.engine_id), was) + shift

    def judged(sighting: Sighting) -> Sighting:
        # What the change cannot have moved keeps its verdict.
        counts = (
            sighting.score > threshold if (shift > 0 if sighting.counts else shift < 0) else sighting.counts
        )
        size_mm = max(sighting.place.length_um, sighting.place.width_um) / UM_PER_MM
        is_too_small = was.smallest_flaw_mm < smallest_flaw_mm > size_mm
        return replace(sighting, counts=counts and not is_too_small)

    profile = with_the_mills_holes(session, recipe.profile)
    before = [flaw for flaw in found.flaws if flaw.stands]
    regions = [flaw for flaw in found.flaws if not flaw.stands]
    after: Sequence[Defect]
    if shift < 0 and regions and all(region.score > threshold for region in regions):
        # The findings keep only the strongest rejected regions, and weaker ones may count too.
        segments = segments_of(session, roll)
        again = (replace(s, sightings=tuple(map(judged, s.sightings))) for s in segments)
        after = candidates = [flaw for flaw in find(roll.started, roll.ended, again).flaws if flaw.stands]
    else:
        counting = [each for each in map(judged, sightings) if each.counts]
        after, candidates = defects_from(counting, found.edges, found.cloth.width_um), regions
    were_counted, are_counted = ({_mark(s) for d in each for s in d.sightings} for each in (before, after))
    new = {_mark(defect.sightings[0]) for defect in _unseen(after, were_counted)}
    flaws = view_of(session, roll, may_lag=True).flaws
    reviewed = {sighting_id: flaw for flaw in flaws for sighting_id in flaw.sighting_ids}
    return Rehearsal(
        roll,
        grade_roll(before, found.cloth, profile),
        grade_roll(after, found.cloth, profile),
        len(before),
        len(after),
        gained=[flaw for flaw in candidates if _mark(flaw.sightings[0]) in new],
        lost=[reviewed.get(flaw.id, flaw) for flaw in _unseen(before, are_counted)],
        is_lower_bound=shift < 0 or smallest_flaw_mm < was.smallest_flaw_mm,
    )


def _mark(sighting: Sighting) -> _Mark:
    return sighting.frame, sighting.place


def _unseen(defects: Iterable[_Defect], seen: set[_Mark]) -> list[_Defect]:
    return [defect for defect in defects if seen.isdisjoint(map(_mark, defect.sightings))]


def _threshold_on(sightings: Iterable[Sighting], engine: Path, sensitivity: Sensitivity) -> float:
    sightings = (sighting for sighting in sightings if sighting.box.width)
    if (widest := max(sightings, key=lambda sighting: sighting.box.width, default=None)) is None:
        return math.inf
    if not engine.exists():
        raise InputError("The hub does not have this roll's engine. An admin can add it under Engines.")
    return _threshold_of(engine, sensitivity, round(widest.place.width_um / widest.box.width / UM_PER_MM, 4))


@lru_cache(maxsize=64)
def _threshold_of(engine: Path, sensitivity: Sensitivity, mm_per_px: float) -> float:
    from engines.bundle import Engine
    from engines.vision.cascade import FirstStage

    return FirstStage(Engine.load(engine), sensitivity, mm_per_px).upper_threshold
