import os
import signal
import socket
import subprocess
import sys
import threading
from contextlib import closing

import psutil
import pytest

from engines.bundle import Engine
from hub.backup.save import back_up
from hub.ingest_process import HubFailedError
from hub.retention import retention_state
from hub.service import run_hub
from protocol.errors import InputError
from protocol.keys import KeyPair
from protocol.messages import Committed, Hello, Holdings, Status
from protocol.signing import check_engine_signature
from tests.hub.browsing import plain_client
from tests.hub.playing import PASSWORD, PlayedNode, a_photo, batch, roll_summaries
from tests.protocol.roll.made import ended, segment, started
from tests.waiting import PATIENCE_S, eventually

HUB = [sys.executable, "-m", "rollsight", "hub"]
# The hub, looking for old photos more often, and with a wall clock that is off by the seconds in a file.
_HURRIED = """
import os, pathlib, time
from hub import chores
from rollsight.cli import main
true_time, offset = time.time, pathlib.Path(os.environ.get("CLOCK_OFFSET_FILE", os.devnull))
time.time = lambda: true_time() + float(offset.read_text() or 0)
chores.RETENTION_EVERY_S = 0.05
main()
"""
HURRIED_HUB = [sys.executable, "-c", _HURRIED, "hub"]


@pytest.fixture
def config(tmp_path, database_url):
    path = tmp_path / "hub.toml"
    database = f"database_url = '{database_url}'\n" if database_url else ""
    path.write_text(f'folder = "hub"\nnodes_address = "tcp://127.0.0.1:*"\nconsole_port = 0\n{database}')
    return path


@pytest.fixture
def start(config):
    hubs = []

    def start(command=HUB, **environment):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        hub = psutil.Popen(
            [*command, "--config", config], env=os.environ | environment, start_new_session=True, **pipes
        )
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


@pytest.mark.parametrize("backend", ["postgresql"])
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
        answer = node.ask(Status(False, 30))
        node.ask(batch(started(), segment(0, 10), ended(10)))
    wanted = answer.recipe
    check_engine_signature(hub_key, engine.id, answer.engine_signature)
    assert (wanted.engine_id, wanted.sensitivity.false_alarms_per_100_m2) == (engine.id, 5)
    assert wanted.profile.every_hole_scores_4
    assert console_url.startswith("http://127.0.0.1:")
    with plain_client(console_url) as client:
        client.post("/login", data={"name": "ada", "password": PASSWORD})
        eventually(lambda: ">Pass<" in client.get("/").text)
        assert [kept["id"] for kept in client.get("/api/engines").json()["items"]] == [engine.id]

    children = hub.children()
    os.killpg(hub.pid, signal.SIGINT)
    assert "Traceback" not in hub.communicate(timeout=30)[1]
    assert hub.returncode == 0
    eventually(lambda: all_gone(children))


@pytest.mark.parametrize("backend", ["sqlite", pytest.param("postgresql", marks=pytest.mark.slow)])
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


def enrolled(office, address):
    keys = KeyPair(b"n" * 32)
    office.enrol("loom-pc", "Line 1", keys.public)
    return closing(PlayedNode(address, keys, office.public_key))


def send_until_stored(node, message):
    """As a node does: what is not answered is sent again."""
    eventually(lambda: node.send(message) or isinstance(node.link.receive(1), Committed))


def test_backup_and_restore_work_while_the_hub_runs(office, config, start, tmp_path):
    office.add_user("ada", PASSWORD)
    hub, console_url, address = start()
    with enrolled(office, address) as node:
        node.ask(batch(started(), segment(0, 1)))
        assert hub_command("--config", config, "backup", tmp_path / "hub.tar").returncode == 0
        node.ask(batch(segment(1, 2), first=2))

    restored = hub_command("--config", config, "restore", tmp_path / "hub.tar", "--replace")
    assert restored.returncode == 0, restored.stderr
    assert [hub.stdout.readline().split()[1] for _ in range(2)] == [console_url, address]
    with enrolled(office, address) as node:
        assert node.ask(Hello(("s",))) == Holdings({"s": [(0, 1)]})
        node.ask(batch(segment(1, 2), ended(2), first=2))
    with plain_client(console_url) as client:
        client.post("/login", data={"name": "ada", "password": PASSWORD})
        eventually(lambda: ">Pass<" in client.get("/").text)


@pytest.mark.parametrize("backend", ["postgresql"])
def test_the_hub_outlives_a_crash_of_postgresql_and_logs_no_password(office, postgres, start):
    office.add_user("ada", PASSWORD)
    hub, console_url, address = start()
    with enrolled(office, address) as node, plain_client(console_url) as client:
        client.post("/login", data={"name": "ada", "password": PASSWORD})
        node.ask(batch(started(), segment(0, 5)))
        postgres.stop()
        try:
            node.send(batch(segment(5, 10), ended(10), first=2))
            assert [client.get(path).status_code for path in ("/", "/api/me")] == [503, 503]
        finally:
            postgres.start()
        send_until_stored(node, batch(segment(5, 10), ended(10), first=2))
        eventually(lambda: ">Pass<" in client.get("/").text)
    hub.terminate()
    log = hub.communicate(timeout=60)[1]
    assert ("cannot use the database" in log, "s3cret" in log, hub.returncode) == (True, False, 0)


@pytest.mark.parametrize("backend", ["sqlite"])
def test_no_verdict_is_lost_to_readers_backups_and_clean_up_under_a_small_quota(
    office, config, start, tmp_path
):
    config.write_text(config.read_text() + "photo_quota_gb = 0.000002")
    for grey in range(30):
        office.photos.store(*a_photo(grey))
    hub, _, address = start(HURRIED_HUB)
    sent_m = 0

    def send_more():
        nonlocal sent_m
        assert isinstance(node.ask(batch(segment(sent_m, sent_m + 1), first=sent_m + 1)), Committed)
        sent_m += 1
        if sent_m % 20 == 1:
            back_up(office.settings, tmp_path / "hub.tar", replace=True)
        with office.database.reading() as session:
            return 0 < retention_state(session).photo_bytes <= 2000

    with enrolled(office, address) as node, office.database.reading() as long_read:
        retention_state(long_read)
        node.ask(batch(started()))
        eventually(send_more)
        node.ask(batch(ended(sent_m), first=sent_m + 1))
    [roll] = roll_summaries(office)
    assert (roll.length_um, roll.uninspected_um) == (sent_m * 1_000_000, 0)
    hub.terminate()
    assert "of their quota" in hub.communicate(timeout=60)[1]


@pytest.mark.parametrize("backend", ["sqlite"])
def test_systemd_hears_that_the_hub_is_ready_alive_and_stopping(office, start, tmp_path):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(f"\0{tmp_path.name}-{os.getpid()}")
        systemd.settimeout(PATIENCE_S)
        heard = set()

        def listen():
            """From the start, as systemd does: the socket holds only ten messages."""
            while b"STOPPING=1" not in heard:
                heard.add(systemd.recv(100))

        threading.Thread(target=listen, daemon=True).start()
        hub, _, _ = start(NOTIFY_SOCKET=f"@{tmp_path.name}-{os.getpid()}")
        eventually(lambda: heard >= {b"READY=1", b"WATCHDOG=1"})
        with pytest.raises(InputError, match="Another hub"):
            run_hub(office.settings, threading.Event(), print)
        hub.terminate()
        eventually(lambda: b"STOPPING=1" in heard)
    assert hub.wait(30) == 0


@pytest.mark.parametrize("backend", ["sqlite"])
def test_a_hub_whose_ingest_is_stuck_ends_it_and_stops(settings, monkeypatch):
    monkeypatch.setattr("hub.service.collect_garbage_less_often", lambda: None)
    monkeypatch.setattr("hub.service.INGEST_IS_STUCK_AFTER_S", 0.5)
    monkeypatch.setattr("hub.ingest_process.LONGEST_STOP_S", 0.1)
    before, frozen = set(psutil.Process().children()), []

    def freeze_ingest(*_):
        new = set(psutil.Process().children()) - before
        frozen.extend(child for child in new if "--multiprocessing-fork" in child.cmdline())
        frozen[0].suspend()

    with pytest.raises(HubFailedError, match="ingest was stuck"):
        run_hub(settings, threading.Event(), freeze_ingest)
    assert all_gone(frozen)


@pytest.mark.parametrize("backend", ["sqlite"])
def test_stepping_the_clock_either_way_removes_no_photo_and_keeps_changes_in_order(office, start, tmp_path):
    def running_s():
        with office.database.reading() as session:
            return retention_state(session).running_s

    office.add_user("ada", PASSWORD)
    offset = tmp_path / "offset"
    offset.write_text("0")
    _, console_url, _ = start(HURRIED_HUB, CLOCK_OFFSET_FILE=str(offset))
    with plain_client(console_url) as client:
        for grey, years in enumerate((-50, 10, 0)):
            offset.write_text(str(years * 365 * 86_400))
            office.photos.store(*a_photo(grey))
            client.post("/login", data={"name": "ada", "password": PASSWORD})
            client.post("/api/machines", json={"name": f"at {years}", "key": KeyPair.generate().public})
            eventually(lambda count=grey + 1: client.get("/api/storage").json()["photos"] == count)
        for _ in range(2):
            eventually(lambda before=running_s(): running_s() > before)  # noqa: B008
        changes = client.get("/api/changes", params={"find": "worker"}).json()["items"]
    assert [change["subject"] for change in changes] == ["worker at 0", "worker at 10", "worker at -50"]
    assert all(office.photos.read(a_photo(grey)[0]) for grey in range(3))
