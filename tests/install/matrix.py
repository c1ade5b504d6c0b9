"""`make test-install`: the docs' ways to install, with pip, on each Python in ROLLSIGHT_PYTHONS.

The git URL gives the last commit, and the wheel gives the files as they are now.
"""

import os
import shutil
import signal
import subprocess

import cv2
import pytest

from hub.office import Office
from hub.settings import HubSettings
from tests.hub.browsing import plain_client
from tests.hub.playing import roll_summaries
from tests.install.installed import CHECKOUT, Installed
from tests.waiting import eventually

PYTHONS = os.environ["ROLLSIGHT_PYTHONS"].split()
CASES = [(python, source) for python in PYTHONS for source in ("wheel", "git")]


@pytest.fixture(scope="module", params=CASES, ids=" from ".join)
def installed(request, wheel, tmp_path_factory):
    python, source = request.param
    assert shutil.which(python), f"There is no {python}. Name yours: make test-install PYTHONS='...'"
    installed = Installed(tmp_path_factory.mktemp("elsewhere"), python)
    wanted = {"wheel": f"{wheel}[deploy]", "git": f"rollsight[deploy] @ git+{CHECKOUT.as_uri()}"}
    installed.run("pip", "install", wanted[source])
    yield installed
    shutil.rmtree(installed.bin.parent)


def test_it_finds_its_files(installed):
    installed.assert_finds_its_files()


def test_it_learns_and_inspects(installed, quick_web):
    (good := installed.folder / "good").mkdir()
    for index in range(10_000, 10_800, 50):
        cv2.imwrite(str(good / f"{index}.png"), quick_web().frame(index)[0])
    said = installed.run("rollsight", "learn", "good", "--out=poplin.engine", "--mm-per-px=0.25")
    assert "no second look" not in said
    installed.assert_finds_a_hole("poplin.engine", quick_web())


def test_the_demo_runs(installed):
    with subprocess.Popen(
        [installed.bin / "rollsight", "demo", "--no-browser", "--port=0"],
        cwd=installed.folder,
        env=installed.environment | {"TMPDIR": str(installed.folder)},
        stdout=subprocess.PIPE,
        text=True,
    ) as demo:
        try:
            url, user, password = (demo.stdout.readline().split()[-1] for _ in range(3))
            [mill] = installed.folder.glob("rollsight-demo-*")
            with Office.open(HubSettings(mill / "hub")) as office:
                eventually(
                    lambda: any(roll.length_um and not roll.has_ended for roll in roll_summaries(office))
                )
            with plain_client(url) as client:
                client.post("/login", data={"name": user, "password": password})
                assert "simulated" in client.get("/").text.lower()
        finally:
            demo.send_signal(signal.SIGINT)
    assert demo.returncode == 0
