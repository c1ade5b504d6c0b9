"""Pictures as people have them, through the commands that read them."""

import json
import resource
import struct
import subprocess
import sys
import zlib

import cv2
import numpy as np
import PIL.Image
import pytest
from typer.testing import CliRunner

from rollsight.cli import app

HEIC = b"\0\0\0\x18ftypheic" + bytes(100)
FLAWED = 9


def rollsight(*arguments):
    return CliRunner().invoke(app, [str(argument) for argument in arguments], catch_exceptions=False).stdout


def lying_on_its_side(image):
    picture = PIL.Image.fromarray(np.rot90(image))
    picture.getexif()[0x0112] = 6
    return picture


FORMS = {
    "plain.png": PIL.Image.fromarray,
    "capitals.BMP": PIL.Image.fromarray,
    "12-bit.tif": lambda image: PIL.Image.fromarray(image.astype(np.uint16) << 4),
    "16-bit.png": lambda image: PIL.Image.fromarray(image.astype(np.uint16) * 257),
    "alpha.png": lambda image: PIL.Image.fromarray(image).convert("RGBA"),
    "palette.png": lambda image: PIL.Image.fromarray(image).convert("P"),
    "cmyk.TIFF": lambda image: PIL.Image.fromarray(image).convert("CMYK"),
    "turned.png": lying_on_its_side,
}


@pytest.fixture(scope="module")
def engine(tmp_path_factory, quick_engine):
    quick_engine.save(path := tmp_path_factory.mktemp("engine") / "布.engine")
    return path


@pytest.fixture(scope="module")
def roll(tmp_path_factory, quick_web):
    """Writes eleven frames among stray files. The tenth has a hole, and the lamp was off for the fourth."""
    frames = [quick_web().frame(index)[0] for index in range(11)]
    cv2.circle(frames[FLAWED], (384, 128), 12, 250, -1)
    frames[3] //= 20

    def written(form):
        folder = tmp_path_factory.mktemp("roll") / "Köper 布"
        folder.mkdir()
        for number, frame in enumerate(frames, 1):
            picture = FORMS[form](frame)
            options = {"exif": picture.getexif(), "compress_level": 0}
            picture.save(folder / f"frame{number}.{form.partition('.')[2]}", **options)
        for stray in ("Thumbs.db", ".DS_Store", "._frame1.png", "desktop.ini"):
            (folder / stray).write_bytes(b"\0\5\26\7")
        return folder

    return written


def findings(folder, engine):
    result = json.loads(rollsight("inspect", folder, "--engine", engine, "--mm-per-px", 0.25, "--json"))
    places = [(defect["along_m"], defect["across_mm"], defect["score"]) for defect in result["defects"]]
    return places, result["uninspected"], result["grade"]


@pytest.fixture(scope="module")
def plain_findings(roll, engine):
    return findings(roll("plain.png"), engine)


def test_the_plain_roll_shows_its_hole_and_its_dark_frame(plain_findings):
    places, [uninspected], _ = plain_findings
    assert [along_m // 0.064 for along_m, _, _ in places] == [FLAWED]
    assert (uninspected["from_m"], uninspected["to_m"]) == (0.192, 0.256)


@pytest.mark.parametrize("form", list(FORMS)[1:])
def test_inspect_finds_the_same_in_each_form(roll, engine, plain_findings, form):
    assert findings(roll(form), engine) == plain_findings


def test_predict_gives_each_form_one_answer_and_names_a_heic_photo(tmp_path, engine, quick_web):
    image = cv2.circle(quick_web().frame(0)[0], (384, 128), 12, 250, -1)
    for name, convert in FORMS.items():
        convert(image).save(tmp_path / name, exif=convert(image).getexif())
    (tmp_path / "z.HEIC").write_bytes(HEIC)
    *lines, heic = map(json.loads, rollsight("predict", engine, tmp_path).splitlines())
    assert len(lines) == len(FORMS)
    assert all(line["defects"] == lines[0]["defects"] != [] for line in lines)
    assert heic["defective"] is None
    assert "Export it as JPEG" in heic["reason"]


def test_evaluate_takes_every_form_and_names_a_heic_photo(tmp_path, engine, quick_web):
    good = quick_web().frame(0)[0]
    for kind, image in (("Good", good), ("Löcher", cv2.circle(good.copy(), (384, 128), 12, 250, -1))):
        (tmp_path / kind).mkdir()
        (tmp_path / kind / "Thumbs.db").touch()
        for name, convert in FORMS.items():
            convert(image).save(tmp_path / kind / name, exif=convert(image).getexif())
    flagged = json.loads(rollsight("evaluate", engine, tmp_path, "--json"))["classes"]["Löcher"][
        "images_flagged"
    ]
    assert flagged["count"] == flagged["total"] == len(FORMS)
    (tmp_path / "Good" / "z.HEIC").write_bytes(HEIC)
    assert "Export it as JPEG" in rollsight("evaluate", engine, tmp_path)


def huge_png(path):
    header = b"IHDR" + struct.pack(">IIBBBBB", 60_000, 60_000, 8, 2, 0, 0, 0)
    path.write_bytes(
        b"\x89PNG\r\n\x1a\n\0\0\0\r" + header + struct.pack(">I", zlib.crc32(header)) + b"\0\0\0\0IDAT"
    )


def huge_file(path):
    with path.open("wb") as file:
        file.truncate(50_000_000_000)


@pytest.mark.parametrize(
    ("name", "write", "command", "cause"),
    [
        ("a.png", huge_png, "inspect {} --mm-per-px 1", "over the limit of 150 megapixels"),
        ("a.tif", huge_file, "learn {} --out {}.engine", "over the limit of 1,000 MB"),
        ("a.csv", huge_file, "grade {} --length 9m --width 1m", "over the limit of 10 MB"),
        ("a.toml", huge_file, "jobs --config {}", "over the limit of 1 MB"),
    ],
    ids=["pixels", "image-bytes", "defect-list", "settings"],
)
def test_input_past_a_limit_is_refused_within_a_cap_on_memory(tmp_path, name, write, command, cause):
    write(tmp_path / name)
    ran = subprocess.run(
        [sys.executable, "-m", "rollsight", *(word.format(tmp_path / name) for word in command.split())],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (600 << 20, 600 << 20)),
        capture_output=True,
        text=True,
    )
    assert (ran.returncode, ran.stderr.count("\n")) == (2, 1)
    assert cause in ran.stderr
