import pytest
from hypothesis import given
from hypothesis import strategies as st

from protocol.roll.coverage import COUNT_LOST, NOT_REPORTED
from protocol.roll.summary import summarise, summary_json
from tests.protocol.roll.made import ended, roll, segment, sighting, started, um


def missed(summary):
    return [tuple(stretch.values()) for stretch in summary_json(summary)["uninspected"]]


@pytest.mark.parametrize(
    ("segments", "expected"),
    [
        pytest.param([segment(0, 4), segment(4, 10)], [], id="whole"),
        pytest.param([], [(0, 10, NOT_REPORTED)], id="no-segments"),
        pytest.param([segment(0, 4), segment(5, 10)], [(4, 5, NOT_REPORTED)], id="a-lost-segment"),
        pytest.param([segment(0, 10, camera="stray")], [(0, 10, NOT_REPORTED)], id="another-camera"),
        pytest.param([segment(0, 10, reason="")], [(0, 10, "")], id="an-empty-reason"),
        pytest.param(
            [segment(2, 3, reason="dark"), segment(0, 2, reason="dark"), segment(3, 10, reason="glare")],
            [(0, 3, "dark"), (3, 10, "glare")],
            id="neighbours-merge-by-reason",
        ),
        pytest.param(
            [segment(0, 10, reason="dark"), segment(2, 9)],
            [(0, 2, "dark"), (9, 10, "dark")],
            id="a-second-pass-mends-it",
        ),
        pytest.param([segment(0, 10), segment(2, 9, reason="dark")], [], id="a-second-pass-cannot-spoil-it"),
    ],
)
def test_uninspected_stretches(segments, expected):
    assert missed(roll(10, *segments)) == expected


def test_a_stretch_that_any_camera_missed_is_uninspected_and_counted_once():
    left = [segment(0, 2, reason="dark"), segment(2, 10)]
    right = [segment(0, 2, reason="dark", camera="b"), segment(3, 10, camera="b")]
    summary = roll(10, *left, *right, cameras=("a", "b"))
    assert missed(summary) == [(0, 2, "dark"), (2, 3, f"{NOT_REPORTED} (camera b)")]
    assert summary.uninspected_um == um(3)


@pytest.mark.parametrize(
    ("views_mm", "reasons"),
    [
        pytest.param([(0, 800), (700, 1500)], [], id="overlapping"),
        pytest.param([(0, 750), (752, 1500)], [], id="abutting"),
        pytest.param([(780, 1500), (0, 750)], ["cameras b and a miss 30 mm between them"], id="apart"),
        pytest.param([(0, 1000), (200, 400), (900, 1500)], [], id="one-within-another"),
    ],
)
def test_cloth_between_two_cameras_views_is_uninspected(views_mm, reasons):
    views = dict(zip("abc", views_mm, strict=False))
    segments = (segment(0, 10, camera=camera, edges_mm=view) for camera, view in views.items())
    summary = roll(10, *segments, cameras=tuple(views))
    assert missed(summary) == [(0, 10, reason) for reason in reasons]
    assert summary.grade.verdict == ("incomplete" if reasons else "pass")


def test_a_roll_with_no_cameras_is_uninspected():
    assert missed(roll(10, segment(0, 10), cameras=())) == [(0, 10, NOT_REPORTED)]


@pytest.mark.parametrize(
    ("segments", "defects"),
    [
        pytest.param([segment(0, 5), segment(2, 9, sighting(3))], 0, id="second-pass"),
        pytest.param([segment(0, 5), segment(2, 9, sighting(4.999))], 1, id="partly-on-new-cloth"),
        pytest.param(
            [segment(0, 5, reason="dark"), segment(2, 9, sighting(3))], 1, id="first-inspected-pass"
        ),
        pytest.param([segment(0, 5), segment(2, 9, sighting(3), camera="b")], 1, id="another-camera"),
        pytest.param([segment(0, 5), segment(5, 9, sighting(4.99))], 1, id="just-before-its-own-segment"),
        pytest.param([segment(0, 9, sighting(3), reason="no worker")], 1, id="known-in-uninspected-cloth"),
        pytest.param([segment(0, 9, sighting(3, counts=False))], 0, id="rejected"),
    ],
)
def test_which_sightings_count(segments, defects):
    assert len(roll(9, *segments).defects) == defects


def test_epochs_lie_end_to_end_with_a_mark_that_no_allowance_excuses():
    segments = [segment(50, 60), segment(0, 5, sighting(2), epoch=2), segment(0, 9, sighting(1), epoch=3)]
    summary = summarise(started(50, most_uninspected_percent=100), ended(4, epoch=2), segments)
    assert summary.length_um == um(14)
    assert [defect.place.along_um for defect in summary.defects] == [um(12)]
    assert missed(summary) == [(10, 10, COUNT_LOST)]
    assert summary.grade.verdict == "incomplete"


passes = st.tuples(st.integers(-3, 20), st.integers(0, 8), st.sampled_from([None, "dark", "glare"]))


@given(st.lists(passes, max_size=10))
def test_each_metre_is_inspected_or_has_the_first_reason_given(made):
    summary = roll(20, *(segment(start, start + size, reason=reason) for start, size, reason in made))
    for metre in range(20):
        reasons = [reason for start, size, reason in made if start <= metre < start + size]
        shown = [reason for from_m, to_m, reason in missed(summary) if from_m <= metre < to_m]
        assert shown == ([] if None in reasons else [*reasons, NOT_REPORTED][:1])
