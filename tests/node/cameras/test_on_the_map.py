"""What a camera's faults look like on the roll: real drivers, placing and engine."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from threading import Event
from types import SimpleNamespace

import numpy as np
import pytest
from msgspec.structs import replace

from benchmarks.rigs.rtsp import USER, RtspServer
from engines.data.web import GeneratedWeb
from node.line.position import Triggered
from node.settings import CameraSettings
from node.sources.camera import mounted, odometer_for, open_cameras
from node.standalone import inspect_roll
from protocol.calibration import Calibration
from protocol.geometry import Lens
from protocol.recipe import Recipe
from protocol.roll.summary import summarise
from tests.node.cameras.watching import feeding
from tests.waiting import eventually

SHAPE = (256, 768)
FRAME_MM = 64


@contextmanager
def inspecting(settings, engine, calibration=None):
    """Each frame is the next 64 mm. The roll is in `summary` afterwards."""
    camera, ended = CameraSettings(0.25, settings), Event()
    mounts = [mounted(camera, calibration)]
    live = open_cameras([camera], Triggered(), odometer_for(mounts), "R", mounts)
    source = SimpleNamespace(shape=SHAPE, live=False, simulated=True, rolls=lambda _: live.rolls(ended))
    run = SimpleNamespace(segments=[])

    def store(record, _):
        run.segments += [record] if hasattr(record, "to_um") else []

    def until(is_so):
        return eventually(lambda: running.result() if running.done() else is_so())

    run.until = until
    run.reaches = lambda mm: until(lambda: run.segments and run.segments[-1].to_um >= mm * 1000)
    with ThreadPoolExecutor(1) as thread:
        recipe = Recipe("poplin", 1, engine.id)
        running = thread.submit(inspect_roll, source, engine, recipe, 0.25, store=store, mounts=mounts)
        try:
            yield run
        finally:
            ended.set()
    roll = running.result()
    run.summary = summarise(roll.started, roll.ended, roll.segments)


def test_lost_frozen_and_black_frames_are_uninspected_and_the_lens_moves_a_flaw(rig, quick_engine, quick_web):
    frames = [quick_web().frame(index)[0].copy() for index in range(12)]
    frames[1][120:136, 632:648] = 15
    frames[7], frames[9] = frames[6], 0 * frames[9]
    camera = rig.camera("map", SHAPE, "Mono12")
    calibration = Calibration(SHAPE, 0.25, Lens(384, 128, 256, k2=0.1), across_mm=1000, along_mm=0)
    with inspecting(replace(camera.settings, trigger="line"), quick_engine, calibration) as run:
        run.until(lambda: camera.send(frames[0].astype("<u2") << 4, 1))
        for index in (1, 2, 4, 5, 6, 7, 8, 9, 10, 11):
            camera.send(frames[index].astype("<u2") << 4, index + 1, incomplete=index == 4)
        run.reaches(12 * FRAME_MM)
    stretches = [(each.from_um / 1000, each.to_um / 1000) for each in run.summary.uninspected]
    assert stretches == [
        (3 * FRAME_MM, 5 * FRAME_MM),
        (7 * FRAME_MM, 8 * FRAME_MM),
        (9 * FRAME_MM, 10 * FRAME_MM),
    ]
    for stretch, cause in zip(run.summary.uninspected, ("incomplete", "frozen", "dark"), strict=True):
        assert cause in stretch.description
    [flaw] = run.summary.defects
    # 256 px from the centre, this lens is out by a tenth.
    assert (flaw.place.across_um + flaw.place.width_um / 2) / 1000 == pytest.approx(1000 + 665.6 / 4, abs=1)
    assert run.summary.grade.verdict != "pass"


def test_a_hidden_edge_a_darker_frame_and_an_old_buffer_are_uninspected(rig, quick_engine, quick_web):
    frames = [quick_web().frame(index)[0].copy() for index in range(13)]
    frames[6][:, :60] = 20
    frames[8] = (frames[8] * 0.75).astype(np.uint8)
    frames[11] = frames[1]
    camera = rig.camera("sudden", SHAPE, "Mono8")
    with inspecting(replace(camera.settings, trigger="line"), quick_engine) as run:
        run.until(lambda: camera.send(frames[0], 1))
        for index in range(1, 13):
            camera.send(frames[index], index + 1)
        run.reaches(13 * FRAME_MM)
    found = [(each.from_um / 1000 / FRAME_MM, each.reason.split(":")[0]) for each in run.summary.uninspected]
    assert found == [(6, "sudden loss of width"), (8, "sudden change of shade"), (11, "frozen picture")]


@pytest.mark.parametrize(
    ("fault", "cause"), [(np.zeros_like, "dark"), (np.copy, "frozen")], ids=["black", "frozen"]
)
def test_a_stream_that_goes_black_or_freezes_is_not_clean_cloth(
    server, quick_engine, quick_web, fault, cause
):
    web, broken = quick_web(), Event()
    stuck = fault(web.frame(0)[0])
    with (
        server.publish(cause, SHAPE, 25) as feed,
        feeding(feed.send, lambda number: stuck if broken.is_set() else web.frame(number)[0]),
        inspecting(feed.settings, quick_engine) as run,
    ):
        run.until(lambda: any(each.uninspected_reason is None for each in run.segments))
        broken.set()
        first = run.until(
            lambda: next((s for s in run.segments if cause in (s.uninspected_reason or "")), None)
        )
        run.reaches(first.from_um / 1000 + 25 * FRAME_MM)
    assert all(each.uninspected_reason for each in run.segments if each.from_um >= first.from_um)
    assert run.summary.grade.verdict != "pass"


def test_inspect_takes_a_camera_and_never_shows_its_password(quick_engine, tmp_path):
    quick_engine.save(engine := tmp_path / "poplin.engine")
    cloth, password = GeneratedWeb(7, "plain", 768, 2600).frame(0)[0], "s3cret@:/#%"

    def draw(number):
        return np.take(cloth, range(number * 16, number * 16 + 256), axis=0, mode="wrap")

    with RtspServer(password) as server, server.publish("top", SHAPE, 25) as feed, feeding(feed.send, draw):
        address = f"rtsp://{USER}:{password}@127.0.0.1:{server.port}/top"
        options = ["--engine", engine, "--mm-per-px=0.25", "--metres=0.2", "--json"]
        command = [sys.executable, "-m", "rollsight", "inspect", address, *options]
        result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert json.loads(result.stdout)["length_m"] >= 0.2
    assert "s3cret" not in result.stdout + result.stderr
