import os
import signal
import socket
import subprocess
import sys
from contextlib import suppress

import httpx
import psutil
import pytest

from hub.office import Office
from hub.settings import HubSettings
from tests.hub.playing import roll_summaries
from tests.waiting import PATIENCE_S, eventually

DEMO = [sys.executable, "-m", "rollsight", "demo", "--no-browser"]


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


@pytest.mark.parametrize(
    "how",
    [
        pytest.param(signal.SIGINT, id="ctrl-c"),
        pytest.param(signal.SIGKILL, id="killed", marks=pytest.mark.slow),
    ],
)
def test_the_demo_runs_its_lines_and_stations_and_leaves_no_process(tmp_path, how):
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    with subprocess.Popen([*DEMO, "--port", "0"], stdout=subprocess.PIPE, text=True, env=environment) as demo:
        try:
            url, user, password = (demo.stdout.readline().split()[-1] for _ in range(3))
            [folder] = tmp_path.glob("rollsight-demo-*")
            with Office.open(HubSettings(folder / "hub")) as office:
                eventually(lambda: sum(roll.length_um > 0 for roll in roll_summaries(office)) >= 2)
            with httpx.Client(
                base_url=url, follow_redirects=True, trust_env=False, timeout=PATIENCE_S
            ) as browser:
                page = browser.post("/login", data={"name": user, "password": password}).text
            family = psutil.Process(demo.pid).children(recursive=True)
        finally:
            demo.send_signal(how)
    assert all(word in page.lower() for word in ("simulated", "poplin", "drill", "nappa", "brass zipper"))
    assert len(family) >= 6
    assert eventually(lambda: not any(map(is_alive, family)))
    if how == signal.SIGINT:
        assert (demo.returncode, folder.exists()) == (0, False)


def test_a_taken_port_is_named():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        result = subprocess.run([*DEMO, "--port", str(port)], capture_output=True, text=True)
    [line] = result.stderr.splitlines()
    assert result.returncode == 2
    assert f"Port {port} is taken" in line
