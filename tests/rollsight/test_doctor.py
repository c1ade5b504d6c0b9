import json
from contextlib import closing
from threading import Event, Thread

import cv2
import numpy as np
import pytest
import typer
from typer.testing import CliRunner

from engines.models.detector.infer import with_starter_detector
from engines.references import with_references
from node.recipes import Recipes
from node.settings import KEY_FILE
from protocol.errors import InputError
from protocol.keys import KeyPair
from protocol.messages import ToHub, Wanted
from protocol.recipe import Recipe
from protocol.sockets import Listener
from rollsight.commands.doctor import doctor
from rollsight.doctor import links, soak
from tests.gpu.fake_gpu import FakeGpu


class Site:
    """A node's or a worker's folder, and a hub that knows the keys in `enrolled`."""

    def __init__(self, folder):
        self.folder, self.hub_keys = folder, KeyPair.generate()
        self.enrolled = {KeyPair.load_or_create(folder / "state" / KEY_FILE).public: "loom"}
        self.hub = Listener.bind("tcp://127.0.0.1:*", ToHub, self.hub_keys, self.enrolled.get)

    def film(self, images):
        for index, image in enumerate(images):
            cv2.imwrite(str(self.folder / "frames" / f"{index}.png"), image)

    def examine(self, *options, top="", source='{kind = "files", path = "frames"}'):
        camera = f"camera = {{mm_per_px = 0.25, source = {source}}}" if source else ""
        hub = f'hub = {{address = "{self.hub.address}", public_key = "{self.hub_keys.public}"}}'
        settings = self.folder / "settings.toml"
        settings.write_text("\n".join(['state = "state"', 'engines = "engines"', top, hub, camera]))
        return examine("--config", settings, *options)


def examine(*options):
    app = typer.Typer()
    app.command()(doctor)
    arguments = ["--json", "--soak-seconds=0.3", *map(str, options)]
    return json.loads(CliRunner().invoke(app, arguments, catch_exceptions=False).stdout)


def faults(report):
    # Whether the machine that runs the tests is hot is not their business.
    checks = (check for check in report["checks"] if check["subject"] != "heat")
    return {check["subject"]: check["detail"] for check in checks if check["verdict"] == "fault"}


@pytest.fixture
def site(tmp_path, quick_engine, quick_web, monkeypatch):
    monkeypatch.setattr(links, "PATIENCE_S", 120)
    site, stopping = Site(tmp_path), Event()
    quick_engine.save(tmp_path / "engines" / "plain.engine")
    (tmp_path / "frames").mkdir()
    site.film(quick_web().frame(index)[0] for index in range(6))

    def answer_handshakes():
        with closing(site.hub):
            while not stopping.is_set():
                assert site.hub.receive(0.05) is None

    hub = Thread(target=answer_handshakes)
    hub.start()
    yield site
    stopping.set()
    hub.join()


def test_a_sound_node_is_given_a_safe_speed_below_what_it_reached(site):
    report = site.examine()
    assert faults(report) == {}
    reached_m_per_min = report["mpx_per_s"] * 1e6 / 768 * 0.25 / 1000 * 60
    assert 0 < report["safe_m_per_min"] < reached_m_per_min


def test_every_fault_is_named_in_one_run_and_no_speed_is_given(site):
    site.enrolled.clear()
    site.film([np.zeros((256, 768), np.uint8)] * 6)
    (site.folder / "engines" / "cut.engine").write_bytes(b"PK")
    report = site.examine()
    found = faults(report)
    assert set(found) == {"hub", "engine cut.engine", "pictures"}
    assert "does not know this key" in found["hub"]
    assert "6 of 6" in found["pictures"]
    assert (report["ok"], report["safe_m_per_min"]) == (False, None)


def test_the_recipes_engine_must_be_there(site):
    recipes = Recipes(site.folder / "state", None, site.hub_keys.public, [0.25])
    recipes.want(Wanted(Recipe("poplin", 3, "f" * 64)))
    report = site.examine()
    assert "poplin, version 3, has no working engine ffff" in faults(report)["recipe"]
    assert report["safe_m_per_min"] is None


def test_an_engine_that_was_fetched_from_the_hub_is_checked(site, quick_engine):
    (site.folder / "engines" / "plain.engine").unlink()
    assert "none has been fetched" in faults(site.examine("--soak-seconds=0"))["engines"]

    fetched = site.folder / "state" / "fetched"
    quick_engine.save(fetched / f"{quick_engine.id}.engine")
    (fetched / f"{'f' * 64}.engine").write_bytes(b"a newer one, of another article")
    recipes = Recipes(site.folder / "state", None, site.hub_keys.public, [0.25])
    recipes.want(Wanted(Recipe("poplin", 3, quick_engine.id)))
    assert faults(site.examine("--soak-seconds=0")) == {}


def test_a_frozen_camera_is_given_no_speed(site, quick_web):
    site.film([quick_web().frame(0)[0]] * 4)
    report = site.examine("--soak-seconds=1")
    assert "frozen" in faults(report)["soak"]
    assert report["safe_m_per_min"] is None


def test_a_line_that_runs_too_fast_is_a_fault(site):
    source = '{kind = "simulated", seed = 7, width_px = 768, flaws_per_frame = 0, speed_m_per_min = 1e7}'
    assert "but the line runs at" in faults(site.examine(source=source))["speed"]


def test_a_missing_key_camera_and_gpu_are_named_and_no_key_is_made(site):
    (site.folder / "state" / KEY_FILE).unlink()
    report = site.examine(
        top='device = "tensorrt"\ntensorrt_python = "absent"', source='{kind = "files", path = "nowhere"}'
    )
    assert set(faults(report)) == {"key", "device", "camera"}
    assert not list((site.folder / "state").iterdir())


def test_a_workers_plans_are_built_and_its_stage_2_is_soaked(site, quick_engine):
    with_references(with_starter_detector(quick_engine)).save(site.folder / "engines" / "plain.engine")
    gpu = FakeGpu(site.folder)
    top = f'device = "tensorrt"\ntensorrt_python = "{gpu.python}"\nlisten = "tcp://127.0.0.1:*"'
    report = site.examine(top=top, source=None)
    assert faults(report) == {}
    assert report["regions_per_s"] > 0
    assert len(list((site.folder / "state" / "plans").iterdir())) == 2


def test_with_no_settings_it_takes_the_gpu_that_it_finds(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    report = examine("--tensorrt-python", FakeGpu(tmp_path).python)
    assert faults(report) == {}
    assert report["device"] == "TensorRT 8.2.1.8 on Fake GPU, FP16"
    assert report["mpx_per_s"] > 0


def test_a_misspelt_setting_is_named(site):
    with pytest.raises(InputError, match="devise"):
        site.examine(top='devise = "cuda"')


@pytest.mark.parametrize(
    ("readings", "rate"),
    [
        pytest.param([(0, 0), (2, 6)], 3, id="shorter-than-a-window"),
        pytest.param([(0, 0), (10, 100), (15, 120)], 4, id="throttled-at-the-end"),
        pytest.param([(0, 0), (5, 50), (10, 50), (15, 100)], 0, id="stalled"),
    ],
)
def test_the_slowest_stretch_sets_the_speed(readings, rate):
    assert soak.slowest_rate(readings) == pytest.approx(rate)


def test_a_live_camera_is_read_at_a_standstill_or_its_fault_is_named(site):
    report = site.examine(source='{kind = "gstreamer", pipeline = "videotestsrc is-live=true pattern=snow"}')
    assert "camera" not in faults(report)
    assert any(check["detail"] == "320 x 240 px, 80 mm across" for check in report["checks"])
    assert "Is it plugged in?" in faults(site.examine(source='{kind = "usb", device = "none"}'))["camera"]
