"""`rollsight inspect` on hides and zippers."""

import csv
import json

import av
import cv2
import ezdxf
import numpy as np
import pytest
from typer.testing import CliRunner

from engines.data.belt import empty_belt
from engines.data.leather import generated_hide, hide_shape
from engines.data.zippers import generated_zipper
from engines.pieces.starters import leather_engine, zipper_engine
from protocol.errors import InputError
from rollsight.cli import app

HIDE_PX = 800, 600


def inspect(*arguments):
    result = CliRunner().invoke(app, ["inspect", *map(str, arguments)], catch_exceptions=False)
    assert result.exit_code == 0
    return result.stdout


def saved(engine, folder):
    engine.save(folder / "article.engine")
    return "--engine", folder / "article.engine"


def test_a_folder_of_hides_gives_grades_and_the_cutters_files(tmp_path):
    (folder := tmp_path / "hides").mkdir()
    (out := tmp_path / "out").mkdir()
    flawed, planted = generated_hide(2, *HIDE_PX, flaws=8)
    cv2.imwrite(str(folder / "1.png"), generated_hide(1, *HIDE_PX, flaws=0)[0])
    cv2.imwrite(str(folder / "2<b>.png"), flawed)
    (folder / "3.png").write_bytes((folder / "1.png").read_bytes()[:999])
    (out / "piece-0003.dxf").write_text("of an earlier lot")

    lot = json.loads(inspect(folder, *saved(leather_engine(), tmp_path), "--out", out, "--json"))

    sound, marked, unread = lot["pieces"]
    assert [each["verdict"] for each in lot["pieces"]] == ["good", "bad", "uninspected"]
    assert (sound["grade"], sound["defects"], lot["reject_rate"]["count"]) == ("A", [], 2)
    assert marked["leather"]["mm2"] == pytest.approx(hide_shape(2, *HIDE_PX).sum() * 0.25, rel=0.02)
    assert marked["flawed"]["px"] == pytest.approx(np.count_nonzero(planted), rel=0.3)
    assert "3.png" in unread["reason"]
    assert sorted(path.name for path in out.glob("*.dxf")) == ["piece-0001.dxf", "piece-0002.dxf"]
    layers = {line.dxf.layer for line in ezdxf.readfile(out / marked["files"]["dxf"]).modelspace()}
    assert layers == {"outline", "cuttable", *marked["by_class"]}
    assert cv2.imread(str(out / marked["files"]["map"])).shape == flawed.shape
    assert "2&lt;b&gt;.png" in (out / "report.html").read_text()
    rows = list(csv.DictReader((out / "pieces.csv").read_text("utf-8-sig").splitlines()))
    assert [row["grade"] for row in rows] == ["A", marked["grade"], ""]


def write_video(path, belt, rows_px=400, step_px=40):
    with av.open(str(path), "w") as container:
        stream = container.add_stream(
            "mpeg4", rate=25, width=belt.shape[1], height=rows_px, bit_rate=8_000_000
        )
        for top_px in range(0, len(belt) - rows_px, step_px):
            picture = av.VideoFrame.from_ndarray(belt[top_px : top_px + rows_px], "bgr24")
            container.mux(stream.encode(picture))
        container.mux(stream.encode())
    return path


def test_zippers_in_a_video_are_each_counted_once(tmp_path):
    belt = empty_belt(0, 320, 2_200)
    for index, flaw in enumerate([None, "split teeth", None]):
        zipper = generated_zipper(index, flaw)
        # Each comes on a patch of belt in a light of its own.
        evened = cv2.convertScaleAbs(zipper, alpha=belt.mean() / zipper[:, :8].mean())
        belt[400 + 450 * index :][:320, 80:240] = evened
    text = inspect(write_video(tmp_path / "belt.mp4", belt), *saved(zipper_engine(), tmp_path))
    [listed] = (line.split() for line in text.splitlines() if "belt.mp4" in line)
    assert (listed[:2], listed[3:5]) == (["2", "bad"], ["split", "teeth,"])
    assert "Good: 2, bad: 1, uninspected: 0" in text


def test_a_video_with_no_piece_is_no_clean_lot(tmp_path):
    video = write_video(tmp_path / "belt.mp4", empty_belt(0, 320, 600))
    with pytest.raises(InputError, match="No piece was seen"):
        inspect(video, *saved(zipper_engine(), tmp_path))
