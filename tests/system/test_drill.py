import os
import subprocess
import sys
from collections import Counter

import pytest

from benchmarks.drill.box import Box, build_shim
from benchmarks.drill.plan import FULL, SHORT, plan
from benchmarks.drill.run import run_drill


def test_the_short_drill(tmp_path):
    # How much a death costs is a matter of speed, so only `make drill` holds it to its bound.
    audit = run_drill(tmp_path, SHORT, seed=1)
    assert audit.failures == []
    assert audit.counts["kills"] == SHORT.kills
    for evidence in ("flaws stored once", "frames uninspected"):
        assert audit.counts[evidence] > 0


def test_a_seed_settles_the_plan():
    assert plan(FULL, 1) == plan(FULL, 1) != plan(FULL, 2)
    assert Counter(fault.kind for fault in plan(FULL, 1))["kill"] == 200


@pytest.fixture
def box(tmp_path):
    (tmp_path / "disk").mkdir()
    (tmp_path / "disk" / "old").write_text("old")
    return Box(tmp_path / "disk", tmp_path / "workshop", build_shim(tmp_path))


def run_on(box, disk, code):
    command = [sys.executable, "-c", f"import os, sqlite3, time\n{code}"]
    return subprocess.run(command, cwd=disk, env=os.environ | box.environment, capture_output=True, text=True)


def test_a_power_cut_takes_just_what_was_not_synced(box, tmp_path):
    writes = """
with open("old", "a") as file:
    file.write(" lost")
with open("never", "w") as file:
    file.write("lost")
with open("partial", "w") as file:
    file.write("kept"); file.flush(); os.fsync(file.fileno()); file.write(" lost")
os.rename("partial", "renamed")
database = sqlite3.connect("db")
database.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL")
database.executescript("CREATE TABLE t (x); INSERT INTO t VALUES ('kept')")
database.executescript("PRAGMA synchronous = OFF; INSERT INTO t VALUES ('lost')")
os._exit(0)
"""
    disk = tmp_path / "disk"
    assert run_on(box, disk, writes).returncode == 0
    box.lose_unsynced_writes()
    assert [(disk / name).read_text() for name in ("old", "never", "renamed")] == ["old", "", "kept"]
    assert (
        run_on(box, disk, "print(*sqlite3.connect('db').execute('SELECT x FROM t'))").stdout == "('kept',)\n"
    )


def test_a_box_has_its_own_clock_and_its_own_full_disk(box, tmp_path):
    box.panel.clock_offset_s, box.panel.disk_is_full = 100 * 365 * 86_400, True
    result = run_on(box, tmp_path / "disk", "print(time.time()); os.write(os.open('old', os.O_WRONLY), b'x')")
    assert float(result.stdout) > box.panel.clock_offset_s
    assert "No space left" in result.stderr
