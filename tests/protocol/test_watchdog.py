import os
import socket
import subprocess
import sys
import uuid

import pytest

from protocol.watchdog import STUCK_EXIT_STATUS, TICK_S, Watch
from tests.waiting import PATIENCE_S

SERVICE = """
import os, sys, time
from threading import Event
from protocol import watchdog
watchdog.LONGEST_STOP_S = 0.5
stopping = Event()
with watchdog.Watchdog(stopping) as dog:
    capture = dog.watch("capture", 0.5)
    dog.ready()
    print(os.getpid(), flush=True)
    order = input()
    if order == "hang":
        capture.beat()
    elif order == "hang while stopping":
        stopping.set()
    time.sleep(0 if order == "stop" else 1000)
"""


def start(**environment):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    return subprocess.Popen([sys.executable, "-c", SERVICE], text=True, env=os.environ | environment, **pipes)


def test_only_a_thread_that_began_and_fell_silent_is_stuck():
    watch = Watch("capture", 2 * TICK_S)
    assert [watch.tick() for _ in range(5)] == [None] * 5
    for _ in range(5):
        watch.beat()
        assert watch.tick() is None
    assert [bool(watch.tick()) for _ in range(2)] == [False, True]
    watch.rest()
    assert watch.tick() is None


@pytest.mark.parametrize(
    ("abstract", "order", "last_word", "status"),
    [
        pytest.param(False, "stop", "STOPPING=1", 0, id="stopped"),
        pytest.param(True, "hang", "STATUS=capture has been stuck for 0.5 s", STUCK_EXIT_STATUS, id="stuck"),
        pytest.param(True, "hang while stopping", "STOPPING=1", STUCK_EXIT_STATUS, id="stuck-stopping"),
    ],
)
def test_what_systemd_hears(tmp_path, abstract, order, last_word, status):
    address = f"@{uuid.uuid4()}" if abstract else str(tmp_path / "notify")
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(address.replace("@", "\0"))
        systemd.settimeout(PATIENCE_S)
        heard = iter(lambda: systemd.recv(256).decode(), None)
        with start(NOTIFY_SOCKET=address) as service:
            assert "READY=1" in heard
            assert next(heard) == "WATCHDOG=1"
            print(order, file=service.stdin, flush=True)
            assert last_word in heard
            assert service.wait(PATIENCE_S) == status


def test_without_systemd_a_stuck_process_starts_itself_again():
    with start(NOTIFY_SOCKET="") as service:
        print("hang", file=service.stdin, flush=True)
        assert [int(service.stdout.readline()) for _ in range(2)] == [service.pid] * 2
        _, said = service.communicate("stop\n", PATIENCE_S)
    assert service.returncode == 0
    assert "capture has been stuck" in said
