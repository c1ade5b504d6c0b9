from collections import Counter
from itertools import combinations

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from protocol.roll import joining
from protocol.roll.joining import join, same_flaw
from tests.protocol.roll.made import sighting, um


@pytest.mark.parametrize(
    ("one", "other", "defects"),
    [
        pytest.param(sighting(1), sighting(1.004), 1, id="across-a-frame-join"),
        pytest.param(sighting(1), sighting(1.001, 502), 1, id="seen-by-two-cameras"),
        pytest.param(sighting(1), sighting(1.03), 2, id="two-spots"),
        pytest.param(sighting(1), sighting(1, 530), 2, id="side-by-side"),
        pytest.param(sighting(1, length_mm=200), sighting(1.24), 1, id="streak-with-a-gap"),
        pytest.param(sighting(0.96), sighting(1, length_mm=200), 1, id="streak-that-starts-faintly"),
        pytest.param(sighting(1, length_mm=200), sighting(1.3), 2, id="streak-that-stopped"),
        pytest.param(sighting(1, length_mm=200), sighting(1.1, 520, 200), 2, id="parallel-streaks"),
        pytest.param(sighting(1, width_mm=200), sighting(1, 740, width_mm=90), 1, id="bar-with-a-gap"),
        pytest.param(sighting(1, length_mm=200), sighting(1.24, 0, width_mm=900), 2, id="bar-after-streak"),
        pytest.param(sighting(1, name="hole"), sighting(1.004), 1, id="halves-named-differently"),
        pytest.param(
            sighting(1, length_mm=200), sighting(1.1, 503, 9, 9, name="hole"), 2, id="hole-beside-a-streak"
        ),
    ],
)
def test_what_is_one_flaw(one, other, defects):
    assert len(join([one, other])) == defects


def test_a_name_beats_a_higher_unclassified_score():
    [defect] = join([sighting(1, name="unclassified", score=9), sighting(1.004, name="hole", score=0.4)])
    assert (defect.flaw_class, defect.place.length_um) == ("hole", um(0.008))


def test_the_work_on_a_running_flaw_grows_with_its_length_and_no_faster(monkeypatch):
    compared = []
    monkeypatch.setattr(joining, "same_flaw", lambda *pair: compared.append(pair) or same_flaw(*pair))
    streaks = [sighting(frame / 10, across_mm, 100) for frame in range(500) for across_mm in (200, 600, 900)]
    assert [defect.place.length_um for defect in join(streaks)] == [um(50)] * 3
    assert len(compared) < 2 * len(streaks)


some_sightings = st.lists(
    st.builds(
        sighting,
        along_m=st.integers(0, 300).map(lambda mm: mm / 1000),
        across_mm=st.integers(-50, 250),
        length_mm=st.integers(0, 120),
        width_mm=st.integers(0, 120),
        name=st.sampled_from(["hole", "oil_spot", "unclassified"]),
    ),
    max_size=14,
)


@given(some_sightings)
def test_the_sweep_finds_what_comparing_every_pair_does(sightings):
    group_of = {each: frozenset([each]) for each in sightings}
    for one, other in combinations(sightings, 2):
        if same_flaw(one, other):
            merged = group_of[one] | group_of[other]
            group_of.update(dict.fromkeys(merged, merged))
    assert {frozenset(defect.sightings) for defect in join(sightings)} == set(group_of.values())
    assert join(sightings) == join(reversed(sightings))


def test_the_work_on_a_pile_of_sightings_grows_with_their_number_and_no_faster(monkeypatch):
    steps = []
    monkeypatch.setattr(joining, "same_flaw", lambda *pair: steps.append(1) or same_flaw(*pair))
    pile = [sighting(1 + at / 1e6, width_mm=900) for at in range(3_000)]
    assert len(join(pile)) == 1
    assert len(steps) < 3 * len(pile)


@given(some_sightings)
def test_each_sighting_is_in_one_defect_which_encloses_it(sightings):
    defects = join(sightings)
    assert Counter(each for defect in defects for each in defect.sightings) == Counter(sightings)
    for defect in defects:
        outer = defect.place
        for inner in (each.place for each in defect.sightings):
            assert 0 <= inner.along_um - outer.along_um <= outer.length_um - inner.length_um
            assert 0 <= inner.across_um - outer.across_um <= outer.width_um - inner.width_um


@given(some_sightings, st.integers(-(10**9), 10**9), st.integers(-(10**6), 10**6))
def test_where_on_the_cloth_they_lie_changes_nothing(sightings, along_um, across_um):
    def moved(thing):
        place = thing.place
        return replace(place, along_um=place.along_um + along_um, across_um=place.across_um + across_um)

    elsewhere = join(replace(each, place=moved(each)) for each in sightings)
    assert [defect.place for defect in elsewhere] == [moved(defect) for defect in join(sightings)]
