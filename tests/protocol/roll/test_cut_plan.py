import random
from dataclasses import replace
from itertools import groupby, product

import msgspec
import pytest

from protocol.errors import InputError
from protocol.roll.cut_plan import MOST_JOINS, MOST_UNITS, plan_cuts
from protocol.roll.grading import Cloth, grade_roll
from protocol.roll.summary import summarise
from tests.protocol.roll.made import ended, roll, segment, sighting, started, um


def plan(summary, least_m=1, joins=2):
    return plan_cuts(summary, um(least_m), joins)


def kept_m(found):
    return [(piece.from_um / 1e6, piece.to_um / 1e6) for piece in found.pieces]


def grade_when_joined(summary, pieces):
    """By the grade's own rules, and with none of the plan's. None where the pieces may not be kept."""
    defects, joined_um = [], 0
    for from_um, to_um in pieces:
        if any(s.from_um < to_um and s.to_um > from_um for s in summary.uninspected):
            return None
        for defect, award in zip(summary.defects, summary.grade.awards, strict=True):
            start_um, end_um = defect.place.along_um, defect.place.along_um + defect.place.length_um
            if award.counts and (start_um < from_um < end_um or start_um < to_um < end_um):
                return None
            if from_um <= start_um < to_um:
                place = msgspec.structs.replace(defect.place, along_um=start_um - from_um + joined_um)
                defects.append(replace(defect, place=place))
        joined_um += to_um - from_um
    return grade_roll(defects, Cloth(joined_um, summary.width_um), summary.profile)


def best_by_brute_force(summary, least_um, joins):
    marks = [*range(0, summary.length_um, summary.scale.long_um), summary.length_um]
    ranks = []
    for keeps in product([False, True], repeat=len(marks) - 1):
        runs = [list(run) for keep, run in groupby(range(len(keeps)), keeps.__getitem__) if keep]
        pieces = [(marks[run[0]], marks[run[-1] + 1]) for run in runs]
        if 0 < len(pieces) <= joins + 1 and all(end - start >= least_um for start, end in pieces):
            grade = grade_when_joined(summary, pieces)
            if grade and grade.verdict == "pass":
                ranks.append((-grade.inspected_um, len(pieces), grade.points))
    return min(ranks, default=None)


def random_roll(chance):
    length_m = chance.choice([0.5, 6, 7.3, 8, 8.6])
    flaws = [
        sighting(
            round(chance.uniform(0, length_m), 2),
            across_mm=chance.randrange(1500),
            length_mm=chance.choice([4, 4, 4, 4, 100, 200, 400, 1200, 2100]),
            name=chance.choice(["slub", "slub", "hole", "fly"]),
        )
        for _ in range(chance.randrange(9))
    ]
    gap_m = round(chance.uniform(0, length_m), 1)
    return roll(
        length_m,
        segment(0, gap_m, *flaws),
        segment(gap_m + chance.choice([0, 0, 0.1, 1.5]), 20),
        units=chance.choice(["metric", "imperial"]),
        roll_limit_per_100_m2=chance.choice([0, 20, 50, 100, 200]),
        failing_running_length=chance.choice([None, "2m"]),
        ignored_classes=("fly",),
    )


def test_no_plan_is_better_on_small_rolls():
    chance = random.Random(6)
    plans_with_joins = 0
    for _ in range(300):
        summary, least_m, joins = random_roll(chance), chance.choice([0, 1, 1.5, 2.2]), chance.randrange(4)
        found = plan(summary, least_m, joins)
        pieces = [(piece.from_um, piece.to_um) for piece in found.pieces]
        best = best_by_brute_force(summary, um(least_m), joins)
        assert best == (found.grade and (-found.kept_um, len(pieces), found.grade.points))
        if pieces:
            checked = grade_when_joined(summary, pieces)
            assert (checked.verdict, checked.points) == ("pass", sum(piece.points for piece in found.pieces))
            assert all(end - start >= um(least_m) for start, end in pieces)
        plans_with_joins += found.joins > 0
    assert plans_with_joins > 50


def test_a_long_bad_stretch_is_cut_out_whole():
    summary = roll(500, segment(0, 500, sighting(100.5, length_mm=250_000)))
    assert kept_m(plan(summary, 20, 1)) == [(0, 100), (351, 500)]
    assert kept_m(plan(summary, 20, 0)) == [(351, 500)]


def test_uninspected_cloth_goes_even_from_a_roll_that_passes():
    summary = roll(100, segment(0, 40.2), segment(40.3, 100))
    found = plan(summary)
    assert (summary.grade.verdict, kept_m(found)) == ("pass", [(0, 40), (41, 100)])
    assert [part.has_uninspected for part in found.parts] == [False, True, False]


def test_no_piece_spans_a_place_where_the_odometer_lost_count():
    summary = summarise(started(), ended(10, epoch=2), [segment(0, 10), segment(0, 10, epoch=2)])
    assert kept_m(plan(summary)) == [(0, 10), (11, 20)]


@pytest.mark.parametrize(
    ("summary", "why"),
    [
        (roll(0), "width is neither"),
        (roll(0, declared_width="1m"), "no piece of 1.00 m"),
        (roll(9, segment(0, 9), least_usable_width="2m"), "usable width"),
        (roll(9, segment(0, 9, reason="dark"), declared_width="1m"), "no piece of 1.00 m"),
    ],
)
def test_a_roll_with_nothing_to_keep_says_why(summary, why):
    found = plan(summary)
    assert (found.pieces, found.grade) == ([], None)
    assert why in found.why_none[0]


@pytest.mark.parametrize(
    ("summary", "joins", "cause"),
    [
        (roll(9), MOST_JOINS + 1, "0 to 10 joins"),
        (roll(MOST_UNITS + 1), 1, "up to 3,000 m"),
        (summarise(started(), None, [segment(0, 9)]), 1, "has not ended"),
    ],
)
def test_limits(summary, joins, cause):
    with pytest.raises(InputError, match=cause):
        plan(summary, joins=joins)
