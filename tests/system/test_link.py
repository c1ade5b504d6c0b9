"""From a node's outbox to the hub's store, through outages, restores, bad clocks and full disks."""

import shutil
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import pytest

from tests.protocol.roll.made import segment, started, um
from tests.system.linked import Cable, Hub, delivered, run_roll, running_node
from tests.waiting import PATIENCE_S, eventually

ROOT = Path(__file__).parents[2]
WRITING_FOR_EVER = """
import itertools, pathlib, sys
from node.outbox import Outbox
from tests.protocol.roll.made import segment, started
outbox = Outbox(pathlib.Path(sys.argv[1]), 10**8)
outbox.write(started(), {})
for at in itertools.count():
    outbox.write(segment(at, at + 1), {}, b"%d" % (at + 1))
    outbox.sync()
    print(at, flush=True)
"""


@pytest.fixture
def hub(tmp_path):
    with closing(Hub(tmp_path / "hub")) as hub:
        yield hub


@pytest.fixture
def state(tmp_path):
    return tmp_path / "node"


def test_rolls_run_and_the_node_restarts_without_the_hub_which_dies_again_while_it_catches_up(hub, state):
    hub.kill()
    for number in "AB":
        with running_node(state, hub) as outbox:
            run_roll(outbox, number, 2_000)
    with running_node(state, hub) as outbox:
        hub.start()
        eventually(hub.record_count)
        hub.kill()
        run_roll(outbox, "C", 5)
        hub.start()
        delivered(outbox)
    hub.assert_whole(A=2_000, B=2_000, C=5)
    assert hub.record_count() == 4_005 + 6


def test_a_hub_put_back_from_a_backup_gets_its_records_and_photos_again(hub, state, tmp_path):
    with running_node(state, hub) as outbox:
        run_roll(outbox, "A", 5)
        delivered(outbox)
        hub.close()
        shutil.copytree(hub.settings.folder, tmp_path / "backup")
        hub.start()
        run_roll(outbox, "B", 5)
        delivered(outbox)
    hub.close()
    shutil.rmtree(hub.settings.folder)
    (tmp_path / "backup").rename(hub.settings.folder)
    hub.start()
    with running_node(state, hub) as outbox:
        eventually(lambda: "B" in hub.rolls())
        delivered(outbox)
    hub.assert_whole(A=5, B=5)
    assert hub.record_count() == 14


def test_a_node_reinstalled_in_1970_neither_overlaps_nor_finishes_an_earlier_roll(hub, state, monkeypatch):
    monkeypatch.setattr(time, "time", lambda: 0.0)
    with running_node(state, hub) as outbox:
        run_roll(outbox, "A", 5)
        epoch = outbox.new_epoch()
        outbox.write(started(0, "cut short", epoch=epoch), {})
        outbox.write(segment(0, 2, epoch=epoch), {})
        delivered(outbox)
    shutil.rmtree(state)
    with running_node(state, hub) as outbox:
        run_roll(outbox, "B", 7)
        run_roll(outbox, "C", 9)
        delivered(outbox)
    states = [
        (name, roll.length_um, len(roll.defects), roll.grade.verdict) for name, roll in hub.rolls().items()
    ]
    assert sorted(states) == [
        ("A", um(5), 1, "pass"),
        ("B", um(7), 1, "pass"),
        ("C", um(9), 1, "pass"),
        ("cut short", um(2), 0, "incomplete"),
    ]


def test_steps_of_the_nodes_clock_change_neither_order_nor_delivery(hub, state, monkeypatch):
    for number, date_s in zip("ABC", (4e9, 0.0, 1.8e9), strict=True):
        with running_node(state, hub) as outbox:
            monkeypatch.setattr(time, "time", lambda date_s=date_s: date_s)
            run_roll(outbox, number, 3)
            delivered(outbox)
    monkeypatch.undo()
    hub.assert_whole(A=3, B=3, C=3)
    assert list(hub.rolls()) == ["C", "B", "A"]


def test_a_link_that_dies_silently_is_noticed_and_made_again(hub, state, monkeypatch):
    monkeypatch.setattr("protocol.sockets.end.HEARTBEAT_EVERY_MS", 200)
    monkeypatch.setattr("protocol.sockets.end.HEARTBEAT_TIMEOUT_MS", 1_500)
    with closing(Cable(hub.address)) as cable, running_node(state, hub, cable.address) as outbox:
        run_roll(outbox, "A", 3)
        delivered(outbox)
        cable.go_dead()
        run_roll(outbox, "B", 3)
        delivered(outbox)
        assert outbox.link.connections > 1
    hub.assert_whole(A=3, B=3)


def test_a_node_killed_while_writing_keeps_all_that_its_bookmark_says(hub, state):
    state.mkdir()
    command = [sys.executable, "-c", WRITING_FOR_EVER, state / "outbox.sqlite"]
    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE) as writer:
        eventually(lambda: int(writer.stdout.readline()) >= 20)
        writer.kill()
    with running_node(state, hub) as outbox:
        length_m = int(outbox.bookmark())
        delivered(outbox)
    roll = hub.rolls()["R-1"]
    assert (length_m > 20, roll.length_um, roll.uninspected) == (True, um(length_m), ())


@pytest.mark.parametrize("whose", ["node", "hub"])
def test_a_disk_that_is_really_full_loses_no_verdict(tmp_path, whose):
    """The scene plays in a mount namespace of its own, where it may make a small file system."""
    private = ["unshare", "--map-root-user", "--mount"]
    if not shutil.which("unshare") or subprocess.run([*private, "true"], check=False).returncode:
        pytest.skip("this system does not let a user make a mount namespace")
    scene = [*private, sys.executable, "-m", "tests.system.full_disk", whose, tmp_path]
    subprocess.run(scene, cwd=ROOT, check=True, timeout=2 * PATIENCE_S)
