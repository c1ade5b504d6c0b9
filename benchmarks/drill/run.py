"""One drill, from an empty folder to its audit."""

import math
import subprocess
import time
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import msgspec

from benchmarks.drill.audit import Audit, LineAudit
from benchmarks.drill.floor import Floor
from benchmarks.drill.plan import NODES, WORKERS, Size, plan
from node.recipes import last_wanted
from node.settings import CameraSettings
from node.sources.simulated import Simulation
from rollsight.demo.mill import Line
from rollsight.demo.show import learn_article

MM_PER_PX = 0.5
# Five small frames a second, which leaves the cores to the processes that are starting.
CLOTH = Simulation(
    width_px=512, rows_px=128, flaws_per_frame=0, spot_every=3, speed_m_per_min=19.2, frames_per_roll=25
)
ARTICLES = (7, 9)
ROLL_S = 5.0
# Nodes need the hub once, for their recipe, and the last of them must be back before its cloth ends.
CALM_AT_FIRST_S = 3.0
CALM_AT_LAST_S = 1.0
LONGEST_CATCH_UP_S = 60.0


def run_drill(folder: Path, size: Size, seed: int, *, second_look: bool = False) -> Audit:
    cloths = {
        name: msgspec.structs.replace(CLOTH, seed=article)
        for name, article in zip(NODES, ARTICLES, strict=True)
    }
    lines = [
        Line(
            name,
            name,
            learn_article(cloth, MM_PER_PX, second_look=second_look),
            CameraSettings(MM_PER_PX, cloth),
        )
        for name, cloth in cloths.items()
    ]
    audit = Audit()
    with closing(Floor(folder)) as floor:
        for line in lines:
            floor.enrol(line)
        floor.start_hub()
        for worker in WORKERS:
            floor.start_worker(worker)
        lines = [_set_running(line, size) for line in lines]
        for line in lines:
            floor.start_node(line)
        _await_recipes(folder)
        floor.suffer(plan(size, seed), time.monotonic())
        audit.failures += [failure for line in lines if (failure := _finish(floor, line.name))]
    audit.failures += floor.crashes
    audit.counts.update({f"{kind}s": count for kind, count in floor.struck.items()})
    audit.counts["kills of a process that was still starting"] = floor.kills_while_starting
    for box in floor.boxes.values():
        audit.counts["files that lost unsynced writes"] += box.files_rolled_back
        audit.counts["writes refused for want of room"] += box.panel.writes_refused
    with floor.office() as office:
        for line in lines:
            LineAudit(line, audit).check(office, floor.systemds[line.name].outages_s)
    return audit


def _set_running(line: Line, size: Size) -> Line:
    rolls = math.ceil((CALM_AT_FIRST_S + size.seconds + CALM_AT_LAST_S) / ROLL_S)
    cloth = msgspec.structs.replace(line.camera.source, rolls=rolls, running_since_s=time.monotonic())
    return replace(line, camera=CameraSettings(MM_PER_PX, cloth))


def _await_recipes(folder: Path) -> None:
    give_up_at_s = time.monotonic() + LONGEST_CATCH_UP_S
    while not all(last_wanted(folder / node) for node in NODES):
        if time.monotonic() > give_up_at_s:
            raise TimeoutError(f"The nodes got no recipe. The logs are in {folder}.")
        time.sleep(0.05)


def _finish(floor: Floor, node: str) -> str | None:
    try:
        status = floor.children[node].process.wait(LONGEST_CATCH_UP_S)
    except subprocess.TimeoutExpired:
        return f"{node} never finished delivering its results"
    return f"{node} ended with status {status}" if status else None
