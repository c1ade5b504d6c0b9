import json
import subprocess
import sys

import pytest

LIST = "class,along_yd,length_in\nslub,7.1,7\nslub,7.5,7\nmissing end,10.5,108\nknot,20,3\nhole,30,1\n"
ROLL = ["--length", "120yd", "--width", "46in"]


@pytest.fixture
def grade(tmp_path):
    (tmp_path / "list.csv").write_text(LIST)

    def grade(*arguments):
        command = [sys.executable, "-m", "rollsight", "grade", *arguments]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, encoding="utf-8")

    return grade


def test_json(grade):
    expected = {"points": 23, "per_100_yd2": 15.0, "per_100_m2": 17.94, "verdict": "pass"}
    assert json.loads(grade("list.csv", *ROLL, "--json").stdout) == expected


def test_a_length_in_metres_grades_by_metric_limits(grade):
    # 3 in is over 75 mm, and 1 in is over 25 mm.
    assert (
        json.loads(grade("list.csv", "--length", "110m", "--width", "1.2m", "--json").stdout)["points"] == 26
    )


def test_a_failed_roll_exits_0_and_traces_every_point(grade, tmp_path):
    (tmp_path / "buyer.toml").write_text('roll_limit_per_100_yd2 = 10\nignored_classes = ["knot"]')
    result = grade("list.csv", *ROLL, "--profile", "buyer.toml")
    assert result.returncode == 0
    assert [" ".join(line.split()) for line in result.stdout.splitlines()] == [
        "7.10 yd slub 7 in 3 points",
        "7.50 yd slub 7 in 1 point capped at 4 per yd",
        "10.50 yd missing end 108 in 16 points runs through 4 yd",
        "20.00 yd knot 3 in 0 points class does not count",
        "30.00 yd hole 1 in 2 points",
        "FAIL: 22 points, 14.348 per 100 yd²",
        "It is over the limit of 10 points per 100 yd².",
    ]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["absent.csv", *ROLL], "Cannot read absent.csv"),
        (["list.csv", "--length", "120", "--width", "46in"], "--length: '120' is not a length"),
        (["list.csv", "--length", "120yd", "--width", "0in"], "--width must be more than zero"),
        (["list.csv", "--length", "25yd", "--width", "46in"], "row 6"),
    ],
)
def test_bad_input_gets_one_line(grade, arguments, cause):
    result = grade(*arguments)
    [line] = result.stderr.splitlines()
    assert (result.returncode, result.stdout) == (2, "")
    assert cause in line
