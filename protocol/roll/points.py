"""What each defect scores under the four-point system (ASTM D5430)."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from unicodedata import normalize

from protocol.records import SEAM
from protocol.roll.joining import Defect
from protocol.roll.profile import Profile, length_um

MOST_POINTS = 4
SMALL_HOLE_POINTS = 2


@dataclass(frozen=True)
class Award:
    """One defect's share of the roll's points."""

    points: int
    # Why that is not simply what its size scores.
    note: str = ""
    counts: bool = True


def award_points(defects: Sequence[Defect], roll_um: int, profile: Profile) -> tuple[Award, ...]:
    """An award for each defect, in the order given. In a full yard, the first to start get the points."""
    scale = profile.scale
    margin_um = length_um(profile.selvedge_margin)
    unit_um = scale.long_um
    ignored, holes = ({*map(class_name, names)} for names in (profile.ignored_classes, profile.hole_classes))
    scored_by_unit: dict[int, int] = defaultdict(int)
    awards = {}
    for index, defect in sorted(enumerate(defects), key=lambda pair: pair[1].place.along_um):
        name = class_name(defect.flaw_class)
        if name == SEAM:
            awards[index] = Award(0, "a seam between pieces", counts=False)
            continue
        if name in ignored:
            awards[index] = Award(0, "class does not count", counts=False)
            continue
        if margin_um and _is_in_selvedge(defect, margin_um):
            awards[index] = Award(0, "in the selvedge", counts=False)
            continue

        running = is_running(defect, profile)
        units = _units_of(defect, roll_um, unit_um)
        by_size = points_by_size(defect.extent_um, profile, is_hole=name in holes)
        points = 0
        for unit in units:
            share = min(by_size, MOST_POINTS - scored_by_unit[unit])
            scored_by_unit[unit] += share
            points += share

        is_capped = points < by_size * len(units)
        awards[index] = _award(points, len(units) if running else 0, is_capped, scale.long_unit)
    return tuple(awards[index] for index in range(len(defects)))


@lru_cache(maxsize=1024)
def _award(points: int, units_run: int, is_capped: bool, unit: str) -> Award:
    notes = [f"runs through {units_run} {unit}"] if units_run else []
    if is_capped:
        notes.append(f"capped at {MOST_POINTS} per {unit}")
    return Award(points, ", ".join(notes))


def points_by_unit(
    defects: Sequence[Defect], awards: Sequence[Award], roll_um: int, profile: Profile
) -> dict[int, int]:
    """The points in each yard or metre that has any, numbered from 0."""
    scored: dict[int, int] = defaultdict(int)
    for defect, award in zip(defects, awards, strict=True):
        if award.points:
            share = MOST_POINTS if is_running(defect, profile) else award.points
            for unit in _units_of(defect, roll_um, profile.scale.long_um):
                scored[unit] = min(scored[unit] + share, MOST_POINTS)
    return scored


def _units_of(defect: Defect, roll_um: int, unit_um: int) -> range:
    """The yards or metres that it scores in."""
    place = defect.place
    last_um = place.along_um + place.length_um - 1 if place.length_um > unit_um else place.along_um
    return range(min(place.along_um, roll_um - 1) // unit_um, min(last_um, roll_um - 1) // unit_um + 1)


def is_running(defect: Defect, profile: Profile) -> bool:
    return defect.place.length_um > profile.scale.long_um


def points_by_size(extent_um: int, profile: Profile, *, is_hole: bool) -> int:
    if is_hole:
        small = extent_um <= profile.scale.small_hole_um and not profile.every_hole_scores_4
        return SMALL_HOLE_POINTS if small else MOST_POINTS
    return 1 + bisect_left(profile.scale.point_limits_um, extent_um)


def _is_in_selvedge(defect: Defect, margin_um: int) -> bool:
    if defect.edges_um is None:
        return False
    left_um, right_um = defect.edges_um
    place = defect.place
    return place.across_um + place.width_um <= left_um + margin_um or place.across_um >= right_um - margin_um


@lru_cache(maxsize=1024)
def class_name(as_written: str) -> str:
    """People write `Oil Spot`, `oil_spot` and `oil-spot` for one class. This is `oil spot` for each."""
    return " ".join(normalize("NFKC", as_written).lower().replace("_", " ").replace("-", " ").split())
