"""Where to cut a roll so that the pieces, joined again, make the longest roll that passes.

Cuts fall on the whole metres or yards that points are counted in, and never through a defect that counts. So
every defect that is kept scores in the joined roll just what it scored before.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import msgspec
import numpy as np
from numpy.typing import NDArray

from protocol.errors import InputError
from protocol.roll.grading import Cloth, Grade, grade_roll
from protocol.roll.joining import Defect
from protocol.roll.points import is_running
from protocol.roll.profile import length_um
from protocol.roll.spans import Span, Spans
from protocol.roll.summary import RollSummary

# Time and memory go as the roll's length, times the length cut out, times the joins.
MOST_UNITS = 3_000
MOST_JOINS = 10

# Stays negative with all of a roll's points added to it.
_IMPOSSIBLE = np.iinfo(np.int16).min
# The most points that can be cut out, by [pieces kept, units cut out].
_Table = NDArray[np.int16]


@dataclass(frozen=True)
class Part:
    from_um: int
    to_um: int
    is_kept: bool
    defects: int
    points: int
    has_uninspected: bool


@dataclass(frozen=True)
class CutPlan:
    # From the roll's start to its end, kept and cut out by turns.
    parts: tuple[Part, ...]
    # Of the joined roll. None where nothing can be kept.
    grade: Grade | None
    why_none: tuple[str, ...] = ()

    @property
    def pieces(self) -> list[Part]:
        return [part for part in self.parts if part.is_kept]

    @property
    def kept_um(self) -> int:
        return sum(piece.to_um - piece.from_um for piece in self.pieces)

    @property
    def joins(self) -> int:
        return max(len(self.pieces) - 1, 0)

    def parts_from(self, end: Literal["start", "end"]) -> list[Part]:
        """In order and measured from either end. A wound roll has its end on the outside."""
        if end == "start" or not self.parts:
            return list(self.parts)
        roll_um = self.parts[-1].to_um
        return [
            replace(p, from_um=roll_um - p.to_um, to_um=roll_um - p.from_um) for p in reversed(self.parts)
        ]


def plan_cuts(roll: RollSummary, least_piece_um: int, most_joins: int) -> CutPlan:
    """Of equally long plans, gives the one with the fewest joins, and then the fewest points."""
    profile, scale = roll.profile, roll.scale
    if not 0 <= most_joins <= MOST_JOINS:
        raise InputError(f"A cut plan allows 0 to {MOST_JOINS} joins, not {most_joins}.")
    if roll.length_um > MOST_UNITS * scale.long_um:
        raise InputError(f"A cut plan takes a roll of up to {MOST_UNITS:,} {scale.long_unit}.")
    if not roll.has_ended:
        raise InputError("The roll has not ended, so it has no cut plan yet.")

    units, measures = _Units(roll), roll.cloth.measures
    # The plan cuts around flaws, and not around cloth that is out of tolerance.
    why_none = grade_roll((), Cloth(scale.long_um, roll.width_um, measures=measures), profile).reasons
    pieces = [] if why_none else _Search(units, max(least_piece_um, 1), most_joins + 1).best_pieces()
    if not pieces:
        why_none = why_none or (f"no piece of {scale.along(least_piece_um)} or more would pass",)
        return CutPlan(tuple(units.parts([])), None, why_none)
    kept = [(units.marks_um[first], units.marks_um[end]) for first, end in pieces]
    joined = Cloth(sum(to_um - from_um for from_um, to_um in kept), roll.width_um, measures=measures)
    return CutPlan(tuple(units.parts(pieces)), grade_roll(list(_moved(roll, kept)), joined, profile))


def _moved(roll: RollSummary, kept: Sequence[Span]) -> Iterator[Defect]:
    """The defects that count, where they lie on the joined roll."""
    joined_um = 0
    for from_um, to_um in kept:
        for defect, award in zip(roll.defects, roll.grade.awards, strict=True):
            at_um = min(defect.place.along_um, roll.length_um - 1)
            if award.counts and from_um <= at_um < to_um:
                place = msgspec.structs.replace(defect.place, along_um=at_um - from_um + joined_um)
                yield replace(defect, place=place)
        joined_um += to_um - from_um


class _Units:
    """The roll by the metre or yard. Unit `i` lies between marks `i` and `i + 1`; the last may be short."""

    def __init__(self, roll: RollSummary) -> None:
        profile = roll.profile
        self._unit_um = profile.scale.long_um
        self.marks_um = [*range(0, roll.length_um, self._unit_um), roll.length_um]
        self.count = len(self.marks_um) - 1
        self.most_points_per_um = profile.roll_limit_per_um2 * (roll.grade.width_um or 0)
        self._uninspected = np.zeros(self.count, bool)
        for stretch in roll.uninspected:
            self._uninspected[slice(*self._crossed(stretch.from_um, stretch.to_um))] = True
        self.must_go = self._uninspected.copy()
        self.may_cut = np.ones(self.count + 1, bool)
        self.points = [0] * self.count
        self._defects = [0] * self.count

        failing_um = length_um(profile.failing_running_length) if profile.failing_running_length else None
        for defect, award in zip(roll.defects, roll.grade.awards, strict=True):
            if award.counts and self.count:
                place = defect.place
                first, end = self._crossed(place.along_um, place.along_um + place.length_um)
                self.points[first] += award.points
                self._defects[first] += 1
                self.may_cut[first + 1 : end] = False
                if failing_um is not None and is_running(defect, profile) and place.length_um > failing_um:
                    self.must_go[first:end] = True

    def parts(self, pieces: Sequence[Span]) -> Iterator[Part]:
        for first, end in sorted([*pieces, *Spans(pieces).gaps(0, self.count)]):
            yield Part(
                self.marks_um[first],
                self.marks_um[end],
                is_kept=(first, end) in pieces,
                defects=sum(self._defects[first:end]),
                points=sum(self.points[first:end]),
                has_uninspected=bool(self._uninspected[first:end].any()),
            )

    def _crossed(self, from_um: int, to_um: int) -> Span:
        """At least one unit, even for a spot of no length."""
        first, last = (min(um // self._unit_um, self.count - 1) for um in (from_um, max(from_um, to_um - 1)))
        return first, last + 1


class _Search:
    """Dynamic programming along the roll, with one table for each mark."""

    def __init__(self, units: _Units, least_piece_um: int, most_pieces: int) -> None:
        self._units = units
        self._least_piece_um = least_piece_um
        self._most_pieces = most_pieces
        # For each mark, over all plans for the cloth before it that have no piece still open there.
        self._tables: list[_Table] = []

    def best_pieces(self) -> list[Span]:
        """As pairs of marks."""
        count = self._units.count
        # Most rolls lose little, and a search that allows for little is quick.
        for most_cut in sorted({min(100, count), count} - {0}):
            if pieces := self._best_within(most_cut):
                return pieces
        return []

    def _best_within(self, most_cut: int) -> list[Span]:
        units = self._units
        end_kept = self._fill_tables(most_cut)
        end_cut = self._cut_one_more(units.count - 1, most_cut)
        total_points = sum(units.points)
        whole_um = units.marks_um[1]
        shortfall_um = units.count * whole_um - units.marks_um[-1]
        # Longest first. The last unit may be short, so cutting it loses less than cutting another.
        for cut in range(most_cut + 1):
            for table, spared_um in ((end_cut, shortfall_um), (end_kept, 0)):
                kept_um = units.marks_um[-1] - cut * whole_um + spared_um
                must_lose = max(total_points - int(units.most_points_per_um * kept_um), 0)
                for pieces, lost in enumerate(table[1:, cut].tolist(), start=1):
                    if lost >= must_lose:
                        return self._trace_back(pieces, cut, lost, keeps_end=table is end_kept)
        return []

    def _fill_tables(self, most_cut: int) -> _Table:
        """Returns the table for plans whose last piece reaches the roll's end."""
        units = self._units
        self._tables = [np.full((self._most_pieces + 1, 1), _IMPOSSIBLE, np.int16)]
        self._tables[0][0, 0] = 0
        # Plans whose last piece is still open, and already long enough.
        in_piece = np.full((self._most_pieces + 1, most_cut + 1), _IMPOSSIBLE, np.int16)
        start = 0
        for mark in range(1, units.count + 1):
            if units.must_go[mark - 1]:
                in_piece.fill(_IMPOSSIBLE)
                start = mark
            while units.marks_um[mark] - units.marks_um[start] >= self._least_piece_um:
                if units.may_cut[start]:
                    before = self._tables[start][:-1]
                    opened = in_piece[1:, : before.shape[1]]
                    np.maximum(opened, before, out=opened)
                start += 1
            table = self._cut_one_more(mark - 1, most_cut)
            if units.may_cut[mark]:
                np.maximum(table, in_piece[:, : table.shape[1]], out=table)
            self._tables.append(table)
        return in_piece

    def _cut_one_more(self, unit: int, most_cut: int) -> _Table:
        before = self._tables[unit][:, :most_cut]
        table = np.empty((before.shape[0], before.shape[1] + 1), np.int16)
        table[:, 0] = _IMPOSSIBLE
        np.add(before, self._units.points[unit], out=table[:, 1:])
        return table

    def _trace_back(self, pieces: int, cut: int, lost: int, *, keeps_end: bool) -> list[Span]:
        units = self._units
        found: list[Span] = []
        mark = units.count
        while pieces:
            without = lost - units.points[mark - 1]
            if cut and not keeps_end and self._tables[mark - 1][pieces, cut - 1] == without:
                mark, cut, lost = mark - 1, cut - 1, without
                continue
            pieces -= 1
            # The latest start that fits is no earlier than the one the table came from, so it is as sound.
            start = next(
                start
                for start in range(mark - 1, cut - 1, -1)
                if units.marks_um[mark] - units.marks_um[start] >= self._least_piece_um
                and units.may_cut[start]
                and self._tables[start][pieces, cut] == lost
            )
            found.append((start, mark))
            mark, keeps_end = start, False
        return found[::-1]
