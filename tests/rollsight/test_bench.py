import json
import subprocess
import sys

import cv2
import pytest

from protocol.errors import InputError
from rollsight.bench import ours
from rollsight.bench.material import Case, Form, Material


def bench(*arguments):
    command = [sys.executable, "-m", "rollsight", "bench", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=False)


@pytest.mark.slow
def test_every_contender_is_timed_on_the_users_cloth(tmp_path, quick_web):
    for index in range(10):
        cv2.imwrite(str(tmp_path / f"{index}.png"), quick_web().frame(index)[0])
    done = bench(tmp_path, "--size", "320x288", "--colour", "--rounds", 1, "--seconds", 0.02, "--json")
    assert done.returncode == 0, done.stderr
    result = json.loads(done.stdout)
    entries = {(entry["contender"], entry["frames_from"]): entry for entry in result["entries"]}
    assert entries.keys() >= {
        *(("rollsight", form) for form in ("memory", "JPEG", "PNG")),
        *(("decoding alone", form) for form in ("JPEG", "PNG")),
        ("YOLOv5n, threaded", "memory"),
        ("YOLOv5n, sequential", "JPEG"),
        ("the paper's cascade", "memory"),
    }
    own, peer = entries["rollsight", "memory"], entries["YOLOv5n, threaded", "memory"]
    ratio = own["mpx_per_s"]["median"] / peer["mpx_per_s"]["median"]
    assert peer["ours_over_this"]["median"] == pytest.approx(ratio, rel=0.1)
    assert result["frames"] == "320 x 288, colour"
    assert sum(result["stage_shares"].values()) == pytest.approx(1)


def test_no_speed_is_stated_for_cloth_that_was_not_inspected(tmp_path, quick_web, quick_engine):
    material = Material(tmp_path, Case(768, 256, colour=False))
    quick_engine.save(material.engine_path)
    for index, path in enumerate(material.files(Form.PNG)):
        cv2.imwrite(str(path), quick_web().frame(index)[0] * (index != 7))
    with pytest.raises(InputError, match="uninspected: dark"):
        ours.whole_pipeline(material, Form.PNG, 0.01)


@pytest.mark.parametrize(("size", "cause"), [("wide", "a width and a height"), ("99999x99999", "megapixels")])
def test_a_bad_size_is_refused(size, cause):
    done = bench("--size", size)
    assert done.returncode == 2
    assert cause in done.stderr
