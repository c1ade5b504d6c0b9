"""Something else fills the node's or the hub's disk to the last byte, and later frees it."""

import subprocess
import sys
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from tests.system.linked import Hub, delivered, run_roll, running_node
from tests.waiting import eventually


@contextmanager
def filled(path):
    with suppress(OSError), path.open("wb", buffering=0) as filler:
        while True:
            filler.write(bytes(1 << 20))
    yield
    path.unlink()


def mount(disk, size, *options):
    disk.mkdir(exist_ok=True)
    subprocess.run(
        ["mount", "-t", "tmpfs", "-o", ",".join([f"size={size}", *options]), "small", disk], check=True
    )


def node(folder):
    mount(disk := folder / "node", "16m")
    with closing(Hub(folder / "hub")) as hub:
        with running_node(disk, hub) as outbox:
            run_roll(outbox, "A", 5)
            delivered(outbox)
        # It starts on a full disk, and its reserve keeps it going.
        with filled(disk / "filler"), running_node(disk, hub) as outbox:
            run_roll(outbox, "B", 500)
            delivered(outbox)
            eventually(lambda: "MB free" in hub.problems())
        with running_node(disk, hub) as outbox:
            eventually(lambda: outbox.link.connections)
            (disk / "outbox.reserve").unlink(missing_ok=True)
            with filled(disk / "filler"):
                run_roll(outbox, "C", 500)
                eventually(lambda: "only in memory" in hub.problems())
                assert not ("C" in hub.rolls() and hub.rolls()["C"].has_ended)
            delivered(outbox)
            eventually(lambda: "only in memory" not in hub.problems())
        hub.assert_whole(A=5, B=500, C=500)


def hub(folder):
    mount(folder / "hub", "1g")
    with closing(Hub(folder / "hub")) as hub, running_node(folder / "node", hub) as outbox:
        run_roll(outbox, "A", 5)
        delivered(outbox)
        mount(folder / "hub", "8m", "remount")
        with filled(folder / "hub" / "filler"):
            run_roll(outbox, "B", 2_000)
            eventually(lambda: any("disk is full" in (lane.deferral or "") for lane in outbox.uplink._lanes))
        eventually(lambda: hub.record_count() == 2_009)
        eventually(lambda: "disk is nearly full" in hub.problems())
        mount(folder / "hub", "1g", "remount")
        delivered(outbox)
        hub.assert_whole(A=5, B=2_000)


if __name__ == "__main__":
    {"node": node, "hub": hub}[sys.argv[1]](Path(sys.argv[2]))
