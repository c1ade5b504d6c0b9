"""A roll's defects against an inspector's own list, flaw by flaw."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from protocol.geometry import UM_PER_MM, WebBox
from protocol.roll.grading import Grade, grade_roll
from protocol.roll.joining import Defect
from protocol.roll.points import class_name
from protocol.roll.review import Flaw
from protocol.roll.summary import RollSummary

# An inspector reads a yard counter, and guesses the place across.
ALONG_TOLERANCE_UM = 500 * UM_PER_MM
ACROSS_TOLERANCE_UM = 150 * UM_PER_MM
# Bounds the work where hundreds of defects lie within the tolerance.
MOST_CANDIDATES = 50

Outcome = Literal["agreed", "differs", "only_listed", "only_found"]


@dataclass(frozen=True)
class Side:
    flaw_class: str
    place: WebBox
    points: int
    has_across: bool = True
    flaw_id: str | None = None


@dataclass(frozen=True)
class Pair:
    listed: Side | None
    found: Side | None

    @property
    def along_um(self) -> int:
        side = self.found or self.listed
        assert side is not None
        return side.place.along_um

    @property
    def outcome(self) -> Outcome:
        if not (self.listed and self.found):
            return "only_listed" if self.listed else "only_found"
        same = (self.listed.flaw_class, self.listed.points) == (self.found.flaw_class, self.found.points)
        return "agreed" if same else "differs"


@dataclass(frozen=True)
class Audit:
    tolerance_um: int
    # Both by the roll's profile, on the roll's own cloth.
    listed_grade: Grade
    found_grade: Grade
    # In order along the roll.
    pairs: tuple[Pair, ...]


def audit(summary: RollSummary, listed: Sequence[Defect], tolerance_um: int = ALONG_TOLERANCE_UM) -> Audit:
    listed_grade = grade_roll(listed, summary.cloth, summary.profile)
    theirs, ours = _sides(listed, listed_grade), _sides(summary.defects, summary.grade)
    partner = _partners(listed, summary.defects, tolerance_um)
    pairs = [Pair(side, ours[partner[row]] if row in partner else None) for row, side in enumerate(theirs)]
    paired = set(partner.values())
    pairs += [Pair(None, side) for index, side in enumerate(ours) if index not in paired]
    pairs.sort(key=lambda pair: pair.along_um)
    return Audit(
        tolerance_um, replace(listed_grade, awards=()), replace(summary.grade, awards=()), tuple(pairs)
    )


def _sides(defects: Sequence[Defect], grade: Grade) -> list[Side]:
    return [
        Side(class_name(defect.flaw_class), defect.place, award.points, flaw_id=defect.id)
        if isinstance(defect, Flaw)
        else Side(class_name(defect.flaw_class), defect.place, award.points, defect.edges_um is not None)
        for defect, award in zip(defects, grade.awards, strict=True)
    ]


def _partners(listed: Sequence[Defect], found: Sequence[Defect], tolerance_um: int) -> dict[int, int]:
    """As many pairs as can be made, and among those the closest. `found` is in order along the roll."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import min_weight_full_bipartite_matching

    if not listed:
        return {}
    # Each row also has a column of its own for going unpaired, dearer than any choice of partners.
    links = [(row, len(found) + row, 5.0 * len(listed)) for row in range(len(listed))]
    links += _candidates(listed, found, tolerance_um)
    rows, columns, costs = zip(*links, strict=True)
    graph = coo_array((costs, (rows, columns)), shape=(len(listed), len(found) + len(listed)))
    matched = zip(*min_weight_full_bipartite_matching(graph.tocsr()), strict=True)
    return {int(row): int(column) for row, column in matched if column < len(found)}


def _candidates(
    listed: Sequence[Defect], found: Sequence[Defect], tolerance_um: int
) -> Iterator[tuple[int, int, float]]:
    """Rows of listed, found and a cost from 1 to 4."""
    starts_um = [defect.place.along_um for defect in found]
    for row, theirs in enumerate(listed):
        at_um = theirs.place.along_um
        nearest = bisect_left(starts_um, at_um)
        first = max(bisect_left(starts_um, at_um - tolerance_um), nearest - MOST_CANDIDATES)
        last = min(bisect_right(starts_um, at_um + tolerance_um), nearest + MOST_CANDIDATES)
        for index in range(first, last):
            ours = found[index]
            across = _across_apart_um(theirs, ours) / ACROSS_TOLERANCE_UM
            if across <= 1:
                along = abs(starts_um[index] - at_um) / max(tolerance_um, 1)
                renamed = class_name(theirs.flaw_class) != class_name(ours.flaw_class)
                yield row, index, 1 + along + across + renamed


def _across_apart_um(theirs: Defect, ours: Defect) -> int:
    """Each is measured from its own left edge, since an inspector knows nothing of the machine's datum."""
    if theirs.edges_um is None:
        return 0
    their_um = theirs.place.across_um - theirs.edges_um[0]
    our_um = ours.place.across_um - (ours.edges_um[0] if ours.edges_um else 0)
    return max(0, their_um - our_um - ours.place.width_um, our_um - their_um - theirs.place.width_um)
