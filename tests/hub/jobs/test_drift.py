import uuid

import cv2
import numpy as np
import pytest

from engines.vision.cascade import FirstStage
from engines.vision.light import to_levels
from hub.jobs.drift import Reading, diagnose, measure_signs
from protocol.recipe import Sensitivity
from protocol.records import RollEnded, RollStarted, Segment
from tests.hub.jobs.mill import FRAME_UM, MM_PER_PX, web
from tests.hub.playing import report

FRAMES = 8


def hairier(image):
    """As from another lot of yarn."""
    specks = np.random.default_rng(int(image.sum())).random(image.shape) < 2e-4
    return to_levels(image * (1 - 6 * cv2.GaussianBlur(specks.astype(np.float32), (0, 0), 1.8)))


@pytest.fixture
def run(office, mill, quick_engine, client):
    """Screens a roll whose pictures are changed so, and gives the hub's advice."""
    stage, rolls = FirstStage(quick_engine, Sensitivity(), MM_PER_PX), iter(range(100))

    def run(change=lambda image: image, flaws=0.0):
        first, roll_id, segments = next(rolls) * FRAMES, uuid.uuid4().hex, []
        for index in range(first, first + FRAMES):
            seen = stage.screen(change(web(flaws).frame(index)[0]))
            assert seen.uninspected_reason is None
            along_um = (index * FRAME_UM, (index + 1) * FRAME_UM)
            segments.append(Segment("top", 0, *along_um, None, 0, 180_000, seen.shade, signs=seen.signs))
        started = RollStarted(roll_id, roll_id, 0, first * FRAME_UM, ("top",), mill.recipe)
        report(office, started, *segments, RollEnded(roll_id, 0, along_um[1]))
        measure_signs(office.database)
        (drift,) = client.get("/api/drift").json()
        return drift

    return run


def test_the_hub_tells_a_dirty_lens_from_cloth_that_has_changed(run, client):
    assert run()["usual"] is None
    assert run()["cure"] is None
    assert run(flaws=0.2)["cure"] is None
    assert run(lambda image: cv2.GaussianBlur(image, (0, 0), 0.7))["cure"] == "clean the lens"
    assert run(hairier)["cure"] == "retrain"
    darker = run(lambda image: to_levels(image * 0.6))
    assert darker["cure"] == "clean the lens"
    assert "darker" in client.get("/retraining").text
    assert "Line 1: clean the lens." in client.get("/").text

    assert client.post(f"/api/drift/{darker['id']}/accept").status_code == 204
    assert run(lambda image: to_levels(image * 0.6))["cure"] is None
    assert run()["cure"] == "check the lamps"


def test_more_cloth_in_doubt_calls_for_retraining():
    usual = Reading(score=-1, forwarded_percent=0.03, brightness=120, focus=1)
    assert diagnose(usual._replace(forwarded_percent=0.1), usual)[0] is None
    assert diagnose(usual._replace(forwarded_percent=0.5), usual)[0] == "retrain"
