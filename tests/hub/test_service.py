import os
import signal
import socket
import subprocess
import sys
from contextlib import closing

import httpx
import psutil
import pytest

from engines.bundle import Engine
from protocol.keys import KeyPair
from protocol.messages import Hello, Holdings, Status
from tests.hub.playing import PASSWORD, PlayedNode, batch
from tests.protocol.roll.made import ended, segment, started
from tests.waiting import eventually

HUB = [sys.executable, "-m", "rollsight", "hub"]


@pytest.fixture
def config(tmp_path, database_url):
    path = tmp_path / "hub.toml"
    database = f"database_url = '{database_url}'\n" if database_url else ""
    path.write_text(f'folder = "hub"\nnodes_address = "tcp://127.0.0.1:*"\nconsole_port = 0\n{database}')
    return path


@pytest.fixture
def start(config):
    hubs = []

    def start():
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        hub = psutil.Popen([*HUB, "--config", config], start_new_session=True, **pipes)
        hubs.append(hub)
        return hub, *(hub.stdout.readline().split()[1] for _ in range(2))

    yield start
    for hub in hubs:
        if hub.poll() is None:
            hub.kill()
        hub.communicate()


def hub_command(*arguments, stdin=""):
    return subprocess.run([*HUB, *arguments], input=stdin, capture_output=True, text=True, timeout=60)


def all_gone(processes):
    try:
        return all(not each.is_running() or each.status() == psutil.STATUS_ZOMBIE for each in processes)
    except psutil.NoSuchProcess:
        return False


def test_a_hub_set_up_from_the_terminal_serves_a_line_and_stops_cleanly(config, start, tmp_path):
    keys, engine = KeyPair.generate(), Engine.empty()
    engine.save(tmp_path / "twill.engine")
    (tmp_path / "buyer.toml").write_text("every_hole_scores_4 = true")
    hub_key = hub_command("key", "--config", config).stdout.strip()
    hub, console_url, address = start()
    recipe = [
        "--article",
        "Twill",
        "--engine",
        tmp_path / "twill.engine",
        "--profile",
        tmp_path / "buyer.toml",
    ]
    for arguments in (
        ["add-user", "ada"],
        ["enrol", "loom-pc", "--line", "Line 1", "--key", keys.public],
        ["set-recipe", "Line 1", *recipe, "--false-alarms", "5"],
    ):
        assert hub_command("--config", config, *arguments, stdin=f"{PASSWORD}\n").stderr == ""

    with closing(PlayedNode(address, keys, hub_key)) as node:
        wanted = node.ask(Status(False, 30)).recipe
        node.ask(batch(started(), segment(0, 10), ended(10)))
    assert (wanted.engine_id, wanted.sensitivity.false_alarms_per_100_m2) == (engine.id, 5)
    assert wanted.profile.every_hole_scores_4
    assert console_url.startswith("http://127.0.0.1:")
    with httpx.Client(base_url=console_url, trust_env=False) as client:
        client.post("/login", data={"name": "ada", "password": PASSWORD})
        eventually(lambda: ">Pass<" in client.get("/").text)

    children = hub.children()
    os.killpg(hub.pid, signal.SIGINT)
    assert "Traceback" not in hub.communicate(timeout=30)[1]
    assert hub.returncode == 0
    eventually(lambda: all_gone(children))


def test_a_killed_hub_takes_ingest_with_it_and_keeps_what_it_acknowledged(office, start):
    keys = KeyPair.generate()
    office.enrol("loom-pc", "Line 1", keys.public)
    hub, _, address = start()
    with closing(PlayedNode(address, keys, office.public_key)) as node:
        node.ask(batch(started(), segment(0, 1)))
    children = hub.children()
    hub.kill()
    eventually(lambda: all_gone(children))

    hub, _, address = start()
    with closing(PlayedNode(address, keys, office.public_key)) as node:
        assert node.ask(Hello(("s",))) == Holdings({"s": [(0, 1)]})
    hub.terminate()
    assert hub.wait(30) == 0


@pytest.mark.parametrize("backend", ["sqlite"])
def test_a_hub_whose_ingest_dies_stops_and_says_so(start):
    hub, _, _ = start()
    [ingest] = [child for child in hub.children() if "--multiprocessing-fork" in child.cmdline()]
    ingest.kill()
    assert "ingest died" in hub.communicate(timeout=30)[1]
    assert hub.returncode == 1


@pytest.mark.parametrize(
    "setting", ["console_port = {}", 'console_port = 0\nnodes_address = "tcp://127.0.0.1:{}"']
)
@pytest.mark.parametrize("backend", ["sqlite"])
def test_a_port_in_use_is_named(config, setting):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        config.write_text('folder = "hub"\n' + setting.format(port))
        result = hub_command("--config", config)
    [line] = result.stderr.splitlines()
    assert (result.returncode, str(port) in line, "in use" in line) == (2, True, True)
