import csv
import json
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hub.reports.defect_list import read_defect_list, write_defect_list
from hub.reports.folder import write_report
from protocol.errors import InputError
from protocol.roll.grading import grade_roll
from protocol.roll.summary import summary_json
from tests.protocol.roll.made import roll, segment, sighting, um

HEADER = "class,along_m,length_mm\n"


def read(tmp_path, text):
    path = tmp_path / "list.csv"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    defects, _ = read_defect_list(path, um(2000), um(1.5))
    return [(defect.flaw_class, defect.place.along_um, defect.place.length_um) for defect in defects]


@pytest.mark.parametrize(
    "text",
    [
        pytest.param(HEADER + "hole,1.25,1250.5", id="plain"),
        pytest.param(HEADER + "hole,1.25,1250.5\nTotal,1.25,1250.5", id="totals-below"),
        pytest.param("\ufeffclass;along_m;length_mm\r\nhole;1,25;1250,5\r\n", id="continental"),
        pytest.param("class;along_m;length_mm\nhole;1,250;1.250,5", id="thousands-points"),
        pytest.param(HEADER + 'hole,1.250,"1,250.5"', id="thousands-commas"),
        pytest.param(HEADER + 'hole,"1,25","1250,5"', id="quoted-decimal-commas"),
        pytest.param(
            "Roll 7, class A\n\nClass\tAlong (M)\tLENGTH mm\n\t\t\n hole \t1.25\t1250.5\n", id="titled"
        ),
        pytest.param(HEADER + ",(m),mm\nhole,1.25 m,125.05cm", id="units-typed-too"),
        pytest.param(HEADER + "hole,\uff11\uff0e\uff12\uff15,১২৫০.৫", id="other-digits"),
        pytest.param("note,length_cm,class,along_mm,width_in\nseen,125.05,hole,1250", id="other-columns"),
    ],
)
def test_lists_as_people_save_them(tmp_path, text):
    assert read(tmp_path, text) == [("hole", um(1.25), um(1.2505))]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "lacks a column"),
        ("class,length_mm\nhole,1", "needs along_m or along_yd"),
        ("class,along_m,length_mm,width\nhole,1,1,300", "the column width needs one of"),
        ("class,along_m,along_yd,length_mm", "two columns give along"),
        (HEADER + "hole,1,2\n\nhole,1,nan", "row 4: length_mm 'nan' is not a number"),
        (HEADER + "hole,1", "row 2: length_mm is empty"),
        (HEADER + "hole\x1b,1,2", "row 2: class .* has a control character"),
        (HEADER + ",1,2", "row 2: class is empty"),
        (HEADER + "hole,-1,2", "row 2: along_m '-1' is negative"),
        (HEADER + "hole,2001,2", "row 2: it starts at 2001, which is past the roll's end"),
        (HEADER + "hole,1,5,20", "row 2: too many cells"),
        (HEADER + 'hole,1,"1,250"', "could be 1.250 or 1250"),
        ("class;along_m;length_mm\nhole;1;1.250", "could be 1.250 or 1250"),
        ('class,along_m,length_mm,note\nhole,1,2,"big\nhole,3,4,', "row 2: unexpected end of data"),
        ((HEADER + "Öl,1,2").encode("cp1252"), "Save it as CSV UTF-8"),
    ],
)
def test_a_list_that_cannot_be_trusted_names_the_cause(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, text)


some_sightings = st.builds(
    sighting,
    along_m=st.integers(0, um(20)).map(lambda along_um: along_um / 1e6),
    across_mm=st.integers(-10, 1500),
    length_mm=st.sampled_from([1, 25, 25.4, 75, 76.2, 76.201, 914.4, 1000, 2500]),
    name=st.sampled_from(["hole", "=1+1", 'a;b,"c"', "油"]),
)


@given(
    st.lists(some_sightings, max_size=12), st.sampled_from(["metric", "imperial"]), st.sampled_from([20, 25])
)
def test_our_own_list_grades_the_same_when_read_back(tmp_path_factory, sightings, units, length_m):
    summary = roll(
        length_m, segment(0, 20, *sightings, edges_mm=(-9, 1480)), units=units, selvedge_margin="9in"
    )
    path = tmp_path_factory.getbasetemp() / "round trip.csv"
    path.write_bytes(write_defect_list(summary).encode())
    defects, cloth = read_defect_list(path, summary.length_um, summary.width_um)
    grade = grade_roll(defects, cloth, summary.started.recipe.profile)
    assert [(d.flaw_class, d.place) for d in defects] == [(d.flaw_class, d.place) for d in summary.defects]
    assert (grade.awards, grade.area_um2) == (summary.grade.awards, summary.grade.area_um2)
    assert grade.verdict == summary.grade.verdict


def test_a_report_has_the_json_and_a_list_that_runs_no_formula(tmp_path):
    summary = roll(9, segment(0, 5, sighting(1, name="=cmd()")), segment(5, 9, reason="@bad.png is dark"))
    write_report(tmp_path / "out", summary, "Roll", lambda _: None)
    assert json.loads((tmp_path / "out" / "roll.json").read_text()).items() >= summary_json(summary).items()
    rows = csv.DictReader((tmp_path / "out" / "defects.csv").read_text("utf-8-sig").splitlines())
    assert [(row["class"], row["note"]) for row in rows] == [
        ("'=cmd()", ""),
        ("uninspected", "'@bad.png is dark"),
    ]


def test_a_roll_with_nothing_in_it_has_a_report(tmp_path):
    assert "Nothing was inspected." in write_report(tmp_path, roll(0), "\udcff", lambda _: None).read_text(
        "utf-8"
    )


def test_a_folder_that_cannot_be_made_is_named(tmp_path):
    (tmp_path / "taken").touch()
    with pytest.raises(InputError, match=r"Cannot write the report to .*taken"):
        write_report(tmp_path / "taken", roll(0), "Roll", lambda _: None)


def test_a_report_needs_no_server_or_database():
    script = "import sys, hub.reports.folder; print({'fastapi', 'sqlalchemy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"
