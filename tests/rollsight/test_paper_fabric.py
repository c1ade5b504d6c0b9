import json
import shutil

import cv2
import pytest
from typer.testing import CliRunner

from engines.data.web import GeneratedWeb
from engines.evaluate.statistics import share
from protocol.errors import InputError
from rollsight.cli import app
from rollsight.papers.fabric.data import read_parts
from rollsight.papers.fabric.screening import two_proportions_p

SIDE_PX = 128
DATA_YAML = """train: ../train/images
val: ../valid/images
test: ../test/images

nc: 4
names: ['fly yarn', 'hole', 'oil spot', 'thread error']
"""


@pytest.fixture(scope="module")
def dfab(tmp_path_factory):
    """As Roboflow exports a set. Every other photograph has a hole, and the first four have two copies."""
    folder = tmp_path_factory.mktemp("dfab-7")
    (folder / "data.yaml").write_text(DATA_YAML)
    web = GeneratedWeb(3, "plain", 2 * SIDE_PX, SIDE_PX, colour=True)
    for index in range(26):
        part, image = folder / ("train" if index < 22 else "valid"), web.frame(index)[0][:, 64:192].copy()
        if index % 2:
            cv2.circle(image, (64, 64), 24, (255, 255, 255), -1)
        for kind in ("images", "labels"):
            (part / kind).mkdir(parents=True, exist_ok=True)
        for copy in range(1 + (index < 4)):
            name = f"knit{index}_jpg.rf.{copy:032x}"
            cv2.imwrite(part / "images" / f"{name}.jpg", image)
            (part / "labels" / f"{name}.txt").write_text("1 0.5 0.5 0.375 0.375" * (index % 2))
    return folder


@pytest.mark.parametrize("seed", range(4))
def test_no_copy_of_a_benchmark_photograph_is_trained_on(dfab, seed):
    parts = read_parts(dfab, seed)
    assert [bool(image.labels) for image in parts.benchmark] == [True] * 3 + [False] * 3
    assert not {image.photograph for image in parts.benchmark} & {one.photograph for one in parts.training}
    assert "drawn from train/" in parts.notes[0]


def test_a_test_part_is_the_benchmark(dfab, tmp_path):
    shutil.copytree(dfab, tmp_path, dirs_exist_ok=True)
    shutil.copytree(dfab / "valid", tmp_path / "test")
    parts = read_parts(tmp_path, 0)
    assert ({image.part for image in parts.benchmark}, len(parts.training), parts.notes) == ({"test"}, 26, [])


def test_another_layout_is_named(dfab):
    with pytest.raises(InputError, match="train/ and valid/"):
        read_parts(dfab / "train", 0)


def test_the_papers_own_counts_give_its_p_value():
    assert two_proportions_p(share(140, 229), share(113, 229)) == pytest.approx(0.011, abs=0.0005)


def test_the_whole_protocol_runs_and_says_how_it_differed(dfab, tmp_path):
    arguments = f"--detector-epochs 1 --autoencoder-epochs 2 --json --out {tmp_path}/yolo.engine"
    ran = CliRunner().invoke(app, ["paper", "fabric", str(dfab), *arguments.split()], catch_exceptions=False)
    result = json.loads(ran.stdout)
    here = {figure["name"]: figure["here"] for figure in result["figures"]}
    alarms = here["Modified autoencoder: false positives"]
    assert here["Modified autoencoder: recall"]["count"] == alarms["total"] == 3
    assert here["Modified autoencoder: AUROC"]["value"] == 1
    assert here["Forwarded to stage 2"]["count"] == 3 + alarms["count"]
    assert here["Modified autoencoder: weights"] == pytest.approx(41_441, rel=0.02)
    assert here["Detector: accuracy on images"]["total"] == 4
    assert "YOLOv5n's epochs: 1, where the paper has 120." in result["notes"]
    assert (tmp_path / "yolo.engine").is_file()
