"""`rollsight inspect`, as a user runs it."""

import itertools
import json
import shutil
import signal
import subprocess
import sys

import av
import cv2
import numpy as np
import pytest

from engines.data.web import GeneratedWeb
from tests.waiting import eventually

FRAME_M = 0.064


def command(*arguments):
    return [sys.executable, "-m", "rollsight", *map(str, arguments)]


def rollsight(*arguments):
    return subprocess.run(command(*arguments), capture_output=True, text=True)


@pytest.fixture(scope="module")
def options(tmp_path_factory, quick_engine):
    path = tmp_path_factory.mktemp("engine") / "poplin.engine"
    quick_engine.save(path)
    return "--engine", path, "--mm-per-px", 0.25


def inspected(source, *options):
    result = rollsight("inspect", source, *options, "--json")
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def with_hole(image, row=120):
    return cv2.circle(image.copy(), (300, row), 9, 15, -1)


def write_roll(folder, images):
    folder.mkdir()
    for index, image in enumerate(images):
        cv2.imwrite(str(folder / f"{index}.png"), image)
    return folder


@pytest.fixture(scope="module")
def good(quick_web):
    return [quick_web().frame(index)[0] for index in range(24)]


def test_good_cloth_passes_in_silence(tmp_path, good, options):
    result = rollsight("inspect", write_roll(tmp_path / "Köper", good), *options)
    assert (result.returncode, result.stderr) == (0, "")
    assert result.stdout.startswith("Köper: 1.54 m")
    assert "PASS: 0 points" in result.stdout


def test_a_flaw_is_placed_and_reported_with_its_photo(tmp_path, good, options):
    folder = write_roll(tmp_path / "roll", [*good[:11], with_hole(good[11]), good[12]])
    roll = inspected(folder, *options, "--out", tmp_path / "report")
    [defect] = roll["defects"]
    assert defect["along_m"] == pytest.approx(11 * FRAME_M + 0.028, abs=0.005)
    assert defect["across_mm"] == pytest.approx(73, abs=5)
    assert defect["sightings"][0]["frame"] == "11.png"
    assert (roll["frames"], roll["length_m"], roll["megapixels"]) == (13, 0.832, 2.556)
    assert "data:image/jpeg" in (tmp_path / "report" / "report.html").read_text()


def half_covered(image):
    return np.where(np.arange(image.shape[1]) < 400, image, image[:, :1])


def test_each_bad_frame_is_uninspected_with_its_reason_and_the_roll_goes_on(tmp_path, good, options):
    noise = np.random.default_rng(0).integers(0, 3, good[0].shape, np.uint8)
    spoilt = {
        0: ("400 x 100 px, where the roll's frames are 768 x 256", good[0][:100, :400]),
        7: ("dark", np.zeros_like(good[7])),
        9: ("glar", np.full_like(good[9], 255)),
        11: ("blur", cv2.GaussianBlur(good[11], (0, 0), 4)),
        13: ("frozen", good[12] + noise),
        15: ("15.png is cut off", good[15]),
        17: ("wrong-sized", cv2.resize(good[17], None, fx=2, fy=2)),
        19: ("loss of width", half_covered(good[19])),
    }
    images = [spoilt[index][1] if index in spoilt else image for index, image in enumerate(good)]
    folder = write_roll(tmp_path / "roll", [*images[:-1], with_hole(images[-1])])
    (folder / "15.png").write_bytes((folder / "15.png").read_bytes()[:50_000])
    roll = inspected(folder, *options)
    stretches = [(each["from_m"] / FRAME_M, each["to_m"] / FRAME_M) for each in roll["uninspected"]]
    assert stretches == [pytest.approx((index, index + 1)) for index in spoilt]
    for stretch, (reason, _) in zip(roll["uninspected"], spoilt.values(), strict=True):
        assert reason in stretch["reason"]
    assert roll["defects"][-1]["sightings"][0]["frame"] == "23.png"
    assert roll["grade"]["verdict"] != "pass"


def test_a_video_counts_each_flaw_once(tmp_path, options):
    cloth = with_hole(with_hole(GeneratedWeb(7, "plain", 768, 1200).frame(0)[0], row=400), row=900)
    with av.open(str(tmp_path / "roll.mkv"), "w") as container:
        stream = container.add_stream("ffv1", rate=25, width=768, height=256, pix_fmt="gray")
        for top_px in range(0, 945, 16):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(cloth[top_px : top_px + 256], "gray")))
        container.mux(stream.encode())
    roll = inspected(tmp_path / "roll.mkv", *options)
    assert (roll["length_m"], roll["uninspected"]) == (pytest.approx(0.3, abs=0.0005), [])
    assert [defect["along_m"] for defect in roll["defects"]] == pytest.approx([0.098, 0.223], abs=0.005)


def test_with_no_engine_it_learns_from_the_source_and_says_so(tmp_path, good):
    folder = write_roll(tmp_path / "roll", [*good[:8], with_hole(good[8]), *good[9:12]])
    result = rollsight("inspect", folder, "--mm-per-px", 0.25, "--second-look", 0, "--json")
    assert "learned from the source itself" in result.stderr
    assert [each["sightings"][0]["frame"] for each in json.loads(result.stdout)["defects"]] == ["8.png"]


@pytest.mark.parametrize(
    ("extra", "cause"),
    [
        pytest.param(["--mm-per-px", "0"], "--mm-per-px", id="no-pixel-size"),
        pytest.param(["--false-alarms", "nan"], "--false-alarms", id="nan"),
        pytest.param(["--second-look", "101"], "--second-look", id="over-100-percent"),
        pytest.param(["--engine", __file__], "not a whole rollsight engine", id="not-an-engine"),
        pytest.param(["--out", __file__], "Cannot write the report", id="out-is-a-file"),
        pytest.param(["--colour"], "No such option", id="unknown-option"),
    ],
)
def test_bad_input_is_one_line_and_exit_2(tmp_path, good, options, extra, cause):
    result = rollsight("inspect", write_roll(tmp_path / "roll", good[:1]) / "0.png", *options, *extra)
    [line] = result.stderr.splitlines()
    assert (result.returncode, result.stdout) == (2, "")
    assert cause in line


def test_ctrl_c_gives_no_verdict_and_no_traceback(tmp_path, good, options):
    folder = write_roll(tmp_path / "roll", [with_hole(good[0]), *good[1:3]])
    for index in range(3, 20_000):
        (folder / f"{index}.png").symlink_to(f"{1 + index % 2}.png")
    arguments = command("inspect", folder, *options, "--out", tmp_path / "report")
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(arguments, env={"TMPDIR": str(tmp_path)}, **pipes) as process:
        eventually(lambda: list(tmp_path.glob("rollsight-photos-*/*")))
        process.send_signal(signal.SIGINT)
        output, errors = process.communicate()
    shutil.rmtree(folder)
    assert (process.returncode, output, errors.strip()) == (130, b"", b"")
    assert list(tmp_path.glob("rollsight-photos-*")) == []


def test_a_live_camera_is_inspected_until_the_metres_are_up(tmp_path, good, options):
    (folder := tmp_path / "watched").mkdir()
    arguments = command("inspect", f"watch:{folder}", *options, "--metres", 0.5, "--json")
    with subprocess.Popen(arguments, stdout=subprocess.PIPE) as process:
        numbers = itertools.count()

        def saves_another():
            cv2.imwrite(str(tmp_path / "new.png"), good[(number := next(numbers)) % len(good)])
            (tmp_path / "new.png").rename(folder / f"{number}.png")
            return process.poll() is not None

        eventually(saves_another)
        roll = json.loads(process.stdout.read())
    assert (roll["length_m"] >= 0.5, roll["uninspected"], roll["grade"]["verdict"]) == (True, [], "pass")
    assert roll["length_from"] == "frames"


def test_a_camera_that_is_not_there_is_named(options):
    result = rollsight("inspect", "/dev/video63", *options)
    assert (result.returncode, result.stdout) == (2, "")
    assert "The camera gave no frame: camera lost" in result.stderr
