import json

import pytest

from protocol.roll.summary import summarise, summary_json
from tests.protocol.roll.made import ended, roll, segment, sighting, started, um


def test_the_json_that_scripts_read():
    segments = [segment(100, 110, sighting(101.2, 410, 6, 4, name="hole")), segment(110, 111, reason="dark")]
    assert summary_json(summarise(started(100), ended(111), segments)) == {
        "length_m": 11,
        "length_from": "frames",
        "defects": [
            {
                "class": "hole",
                "score": 0.9,
                "along_m": 1.2,
                "across_mm": 410,
                "length_mm": 6,
                "width_mm": 4,
                "sightings": [{"frame": "101.2.png", "box": [1, 2, 3, 4]}],
            }
        ],
        "uninspected": [{"from_m": 10, "to_m": 11, "reason": "dark"}],
        "grade": {"points": 2, "per_100_yd2": 11.148, "per_100_m2": 13.333, "verdict": "incomplete"},
        "measures": {
            "usable_width_mm": 1500,
            "bow_percent": None,
            "skew_percent": None,
            "shade_from_standard": None,
            "shade_side_to_centre": None,
            "shade_end_to_end": None,
        },
    }


@pytest.mark.parametrize(
    "summary",
    [
        pytest.param(summarise(started(), None, []), id="just-started"),
        pytest.param(roll(0), id="no-length"),
        pytest.param(roll(-1), id="ends-before-it-starts"),
        pytest.param(roll(5, segment(0, 5, reason="dark", edges_mm=(None, None))), id="all-dark"),
        pytest.param(roll(5, most_uninspected_percent=100, most_uninspected_stretch="9m"), id="all-allowed"),
        pytest.param(roll(5, segment(0, 5, edges_mm=(None, None))), id="no-width"),
    ],
)
def test_a_roll_with_no_inspected_area_is_incomplete(summary):
    grade = json.loads(json.dumps(summary_json(summary), allow_nan=False))["grade"]
    assert grade == {"points": 0, "per_100_yd2": None, "per_100_m2": None, "verdict": "incomplete"}


def test_a_split_gives_each_roll_its_own_part_of_a_flaw():
    segments = [segment(0, 10, sighting(1), sighting(4, length_mm=3000))]
    first, second = summarise(started(0), ended(5), segments), summarise(started(5), ended(10), segments)
    assert [(d.place.along_um, d.place.length_um) for d in first.defects] == [(um(1), 4000), (um(4), um(1))]
    assert [(d.place.along_um, d.place.length_um) for d in second.defects] == [(0, um(2))]


def test_a_roll_is_incomplete_until_it_has_ended_and_every_camera_has_reached_its_end():
    nearly = [segment(0, 100), segment(0, 99.9, camera="b"), segment(100, 101, camera="b")]
    start = started(cameras=("a", "b"))
    whole = [*nearly, segment(99.9, 100, camera="b", reason="dark")]
    assert summarise(start, None, whole[:2]).grade.verdict == "incomplete"
    assert summarise(start, ended(100), nearly).grade.reasons == (
        "results from camera b do not reach its end",
    )
    assert summarise(start, ended(100), whole).grade.verdict == "pass"


def test_width_is_the_median_by_length_unless_it_is_declared():
    segments = [segment(0, 1, edges_mm=(0, 900)), segment(1, 2, edges_mm=(0, 900)), segment(2, 9)]
    assert roll(9, *segments).grade.width_um == um(1.5)
    assert roll(9, *segments, declared_width="1.4m").grade.width_um == um(1.4)


def test_the_selvedge_follows_wandering_cloth_and_is_not_at_the_seam_between_cameras():
    left = [segment(0, 5, sighting(1, 5), sighting(2, 795), edges_mm=(0, 800))]
    left.append(segment(5, 10, sighting(6, 45), edges_mm=(40, 800)))
    right = segment(0, 10, sighting(7, 1490), camera="b", edges_mm=(790, 1500))
    summary = roll(10, *left, right, cameras=("a", "b"), selvedge_margin="1in")
    assert [award.points for award in summary.grade.awards] == [0, 1, 0, 0]
