"""What another sensitivity would have done to a roll, from the scores of the regions that were kept.

What a more sensitive one would add cannot be known in full. Only regions that were flagged were looked at,
and only the strongest few of those that were rejected are kept.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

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
from protocol.geometry import UM_PER_MM
from protocol.recipe import Sensitivity
from protocol.records import Segment, Sighting
from protocol.roll.findings import Findings, find
from protocol.roll.grading import Grade
from protocol.roll.review import Flaw

ROLLS_SEARCHED = 20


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
        RollRow.ended.is_not(None), RollRow.area_mm2 > 0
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
    recipe, segments = roll.started.recipe, segments_of(session, roll)
    was = recipe.sensitivity
    # A score is the log of how rare it is on good cloth, so a rate is a shift of the threshold.
    shift = math.log(was.false_alarms_per_100_m2 / false_alarms_per_100_m2)
    threshold = _threshold_on(segments, path_of(office, recipe.engine_id), was) + shift

    def judged(sighting: Sighting) -> Sighting:
        # What the change cannot have moved keeps its verdict.
        counts = (
            sighting.score > threshold if (shift > 0 if sighting.counts else shift < 0) else sighting.counts
        )
        size_mm = max(sighting.place.length_um, sighting.place.width_um) / UM_PER_MM
        is_too_small = was.smallest_flaw_mm < smallest_flaw_mm > size_mm
        return replace(sighting, counts=counts and not is_too_small)

    started = replace(
        roll.started, recipe=replace(recipe, profile=with_the_mills_holes(session, recipe.profile))
    )
    before = find(started, roll.ended, segments)
    after = find(
        started, roll.ended, (replace(s, sightings=tuple(map(judged, s.sightings))) for s in segments)
    )
    reviewed = {
        each: flaw for flaw in view_of(session, roll, may_lag=True).flaws for each in flaw.sighting_ids
    }
    return Rehearsal(
        roll,
        before.grade,
        after.grade,
        len(_defects(before)),
        len(_defects(after)),
        gained=_only_in(after, before),
        lost=[reviewed.get(flaw.id, flaw) for flaw in _only_in(before, after)],
        is_lower_bound=shift < 0 or smallest_flaw_mm < was.smallest_flaw_mm,
    )


def _defects(findings: Findings) -> list[Flaw]:
    return [flaw for flaw in findings.flaws if flaw.stands]


def _only_in(these: Findings, those: Findings) -> list[Flaw]:
    seen = {sighting_id for flaw in _defects(those) for sighting_id in flaw.sighting_ids}
    return [flaw for flaw in _defects(these) if seen.isdisjoint(flaw.sighting_ids)]


def _threshold_on(segments: Sequence[Segment], engine: Path, sensitivity: Sensitivity) -> float:
    sightings = (sighting for segment in segments for sighting in segment.sightings if sighting.box.width)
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
