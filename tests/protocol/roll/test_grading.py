import pytest
from hypothesis import given
from hypothesis import strategies as st

from protocol.errors import InputError
from protocol.geometry import WebBox
from protocol.roll.coverage import Stretch
from protocol.roll.grading import Cloth, grade_json, grade_roll, grade_shipment
from protocol.roll.joining import Defect
from protocol.roll.profile import Profile, length_um, load_profile


def defect(along, length, name="slub", width="0mm"):
    return Defect(name, WebBox(length_um(along), 0, length_um(length), length_um(width)))


def graded(defects, length="120yd", width="46in", missed=(), **rules):
    stretches = [Stretch(length_um(start), length_um(end), "dark") for start, end in missed]
    profile = Profile(units="imperial" if length.endswith("yd") else "metric", **rules)
    return grade_roll(defects, Cloth(length_um(length), length_um(width), stretches), profile)


def one_pointers(count, unit="m"):
    return [defect(f"{at}{unit}", "1mm") for at in range(count)]


@pytest.mark.parametrize(
    ("length", "width", "counts", "points", "key", "rate"),
    [
        ("120yd", "46in", (4, 3, 2, 1), 24, "per_100_yd2", 15.652),
        ("120yd", "46in", (4, 3, 2, 1), 24, "per_100_m2", 18.72),
        ("150yd", "56in", (6, 4, 2, 1), 28, "per_100_yd2", 12.0),
        ("130yd", "45in", (6, 5, 2, 1), 30, "per_100_yd2", 18.462),
        ("100m", "1500mm", (7, 4, 2, 1), 29, "per_100_m2", 19.333),
    ],
)
def test_worked_rolls(length, width, counts, points, key, rate):
    sizes = [
        size for size, count in zip(("2in", "5in", "8in", "12in"), counts, strict=True) for _ in range(count)
    ]
    defects = [defect(f"{2 * index}m", size) for index, size in enumerate(sizes)]
    grade = grade_json(graded([*defects, defect("90m", "2in", "hole")], length, width))
    assert (grade["points"], grade[key], grade["verdict"]) == (points, rate, "pass")


@pytest.mark.parametrize(
    ("length", "name", "limits", "points"),
    [
        ("120yd", "slub", ("3in", "6in", "9in"), [1, 2, 2, 3, 3, 4]),
        ("100m", "slub", ("75mm", "150mm", "230mm"), [1, 2, 2, 3, 3, 4]),
        ("120yd", "Hole", ("1in",), [2, 4]),
        ("100m", "hole", ("25mm",), [2, 4]),
    ],
)
def test_a_limit_takes_the_lower_score_and_a_micrometre_more_the_higher(length, name, limits, points):
    sizes_um = [length_um(limit) + extra_um for limit in limits for extra_um in (0, 1)]
    assert [graded([Defect(name, WebBox(0, 0, size, 1))], length).points for size in sizes_um] == points
    assert [graded([Defect(name, WebBox(0, 0, 1, size))], length).points for size in sizes_um] == points


@pytest.mark.parametrize(
    ("defects", "awards"),
    [
        pytest.param([defect("7.5yd", "7in"), defect("7.1yd", "7in")], [1, 3], id="capped"),
        pytest.param([defect("3.9yd", "10in"), defect("4yd", "10in")], [4, 4], id="only-where-it-starts"),
        pytest.param([defect("3yd", "10in"), defect("3.9yd", "10in")], [4, 0], id="starts-on-a-boundary"),
        pytest.param([defect("10.5yd", "108in")], [16], id="running"),
        pytest.param([defect("10yd", "108in")], [12], id="running-to-a-boundary"),
        pytest.param([defect("10.5yd", "36in")], [4], id="a-yard-is-not-running"),
        pytest.param([defect("10.5yd", "1in", width="46in")], [4], id="a-bar-is-not-running"),
        pytest.param([defect("10.5yd", "108in"), defect("12yd", "1in")], [16, 0], id="beside-a-running-one"),
        pytest.param([defect("118.5yd", "9yd")], [8], id="no-yards-past-the-end"),
        pytest.param([defect("119.5yd", "10in"), defect("120yd", "1in")], [4, 0], id="on-the-very-end"),
    ],
)
def test_points_by_yard(defects, awards):
    assert [award.points for award in graded(defects).awards] == awards


def test_uninspected_cloth_leaves_the_length_but_its_defects_score():
    grade = grade_json(graded(one_pointers(10), "100m", "1500mm", missed=[("0m", "3m")]))
    assert (grade["points"], grade["per_100_m2"], grade["verdict"]) == (10, 6.873, "incomplete")


@pytest.mark.parametrize(
    ("points", "missed", "verdict"),
    [
        pytest.param(40, [], "pass", id="on-the-limit"),
        pytest.param(41, [], "fail", id="over-the-limit"),
        pytest.param(0, [("1m", "2m"), ("5m", "6m")], "pass", id="on-both-allowances"),
        pytest.param(0, [("1m", "2m"), ("5m", "6m"), ("8m", "8.001m")], "incomplete", id="over-in-all"),
        pytest.param(0, [("1m", "1.6m"), ("1.6m", "2.1m")], "incomplete", id="neighbours-are-one-stretch"),
        pytest.param(40, [("1m", "2m")], "fail", id="over-on-the-inspected-length"),
        pytest.param(40, [("1m", "9m")], "incomplete", id="might-yet-pass"),
        pytest.param(41, [("1m", "9m")], "fail", id="over-even-on-the-whole-length"),
    ],
)
def test_verdicts(points, missed, verdict):
    assert graded(one_pointers(points), "100m", "1m", missed, roll_limit_per_100_m2=40).verdict == verdict


def test_the_default_limit_is_40_per_100_square_yards_in_either_units():
    assert [graded(one_pointers(n, "yd"), "100yd", "36in").verdict for n in (40, 41)] == ["pass", "fail"]
    assert [graded(one_pointers(n), "100m", "1m").verdict for n in (47, 48)] == ["pass", "fail"]


@pytest.mark.parametrize(
    ("flaw", "rules", "points", "verdict"),
    [
        (defect("1yd", "2mm", "hole"), {"every_hole_scores_4": True}, 4, "pass"),
        (defect("1yd", "2mm", "tear"), {"hole_classes": ("hole", "tear")}, 2, "pass"),
        (defect("1yd", "2mm", "Fly Yarn"), {"ignored_classes": ("fly_yarn",)}, 0, "pass"),
        (defect("1yd", "5yd"), {"failing_running_length": "5yd"}, 20, "pass"),
        (defect("1yd", "5.1yd"), {"failing_running_length": "5yd"}, 24, "fail"),
        (defect("1yd", "9yd"), {"failing_running_length": "5yd", "ignored_classes": ("slub",)}, 0, "pass"),
        (defect("1yd", "2mm"), {"least_usable_width": "44in", "selvedge_margin": "1in"}, 1, "pass"),
        (defect("1yd", "2mm"), {"least_usable_width": "45in", "selvedge_margin": "1in"}, 1, "fail"),
    ],
)
def test_buyers_rules(flaw, rules, points, verdict):
    grade = graded([flaw], **rules)
    assert (grade.points, grade.verdict) == (points, verdict)


@pytest.mark.parametrize(
    ("points", "missed", "expected"),
    [
        pytest.param((27, 13), [], ("pass", 20), id="on-the-average"),
        pytest.param((27, 15), [], ("fail", 21), id="good-rolls-but-a-bad-average"),
        pytest.param((29, 1), [], ("fail", 15), id="one-bad-roll"),
        pytest.param((1, 1), [("0yd", "50yd")], ("incomplete", 2), id="incomplete-rolls"),
        pytest.param((), [], ("incomplete", None), id="no-rolls"),
    ],
)
def test_shipments(points, missed, expected):
    rules = {"roll_limit_per_100_yd2": 28, "shipment_limit_per_100_yd2": 20}
    rolls = [graded(one_pointers(count, "yd"), "100yd", "36in", missed, **rules) for count in points]
    assert grade_shipment(rolls, Profile(units="imperial", **rules)) == expected


@given(st.lists(st.tuples(st.integers(0, 9_999), st.integers(0, 3_000)), min_size=1, max_size=30))
def test_another_defect_never_lowers_the_points_and_no_metre_scores_over_4(places_mm):
    defects = [defect(f"{along}mm", f"{length}mm") for along, length in places_mm]
    assert graded(defects[1:], "10m").points <= graded(defects, "10m").points <= 40


def test_a_profile_from_a_file(tmp_path):
    (tmp_path / "buyer.toml").write_text('units = "imperial"\nselvedge_margin = "1 inch"')
    assert load_profile(tmp_path / "buyer.toml") == Profile(units="imperial", selvedge_margin="1 inch")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("roll_limit = 20", "unknown field `roll_limit`"),
        ("roll_limit_per_100_m2 = 20\nroll_limit_per_100_yd2 = 20", "not both"),
        ("roll_limit_per_100_m2 = nan", "roll_limit_per_100_m2"),
        ('selvedge_margin = "25"', "selvedge_margin: '25' is not a length"),
    ],
)
def test_a_bad_profile_names_the_cause(tmp_path, text, cause):
    (tmp_path / "buyer.toml").write_text(text)
    with pytest.raises(InputError, match=cause):
        load_profile(tmp_path / "buyer.toml")
