"""What each defect scores under the four-point system (ASTM D5430)."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from unicodedata import normalize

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
    scored_by_unit: Counter[int] = Counter()
    awards = {}
    for index, defect in sorted(enumerate(defects), key=lambda pair: pair[1].place.along_um):
        if _is_among(defect, profile.ignored_classes):
            awards[index] = Award(0, "class does not count", counts=False)
            continue
        if margin_um and _is_in_selvedge(defect, margin_um):
            awards[index] = Award(0, "in the selvedge", counts=False)
            continue

        place = defect.place
        running = is_running(defect, profile)
        last_um = place.along_um + place.length_um - 1 if running else place.along_um
        first, last = (min(at_um, roll_um - 1) // scale.long_um for at_um in (place.along_um, last_um))
        units = range(first, last + 1)
        by_size = _points_by_size(defect, profile)
        points = 0
        for unit in units:
            share = min(by_size, MOST_POINTS - scored_by_unit[unit])
            scored_by_unit[unit] += share
            points += share

        notes = [f"runs through {len(units)} {scale.long_unit}"] if running else []
        if points < by_size * len(units):
            notes.append(f"capped at {MOST_POINTS} per {scale.long_unit}")
        awards[index] = Award(points, ", ".join(notes))
    return tuple(awards[index] for index in range(len(defects)))


def is_running(defect: Defect, profile: Profile) -> bool:
    return defect.place.length_um > profile.scale.long_um


def _points_by_size(defect: Defect, profile: Profile) -> int:
    if _is_among(defect, profile.hole_classes):
        small = defect.extent_um <= profile.scale.small_hole_um and not profile.every_hole_scores_4
        return SMALL_HOLE_POINTS if small else MOST_POINTS
    return 1 + bisect_left(profile.scale.point_limits_um, defect.extent_um)


def _is_in_selvedge(defect: Defect, margin_um: int) -> bool:
    if defect.edges_um is None:
        return False
    left_um, right_um = defect.edges_um
    place = defect.place
    return place.across_um + place.width_um <= left_um + margin_um or place.across_um >= right_um - margin_um


def _is_among(defect: Defect, classes: Sequence[str]) -> bool:
    return _plain(defect.flaw_class) in map(_plain, classes)


def _plain(flaw_class: str) -> list[str]:
    """People write `Oil Spot`, `oil_spot` and `oil-spot` for one class."""
    return normalize("NFKC", flaw_class).casefold().replace("_", " ").replace("-", " ").split()
