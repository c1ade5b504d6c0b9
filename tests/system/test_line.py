"""A node, a worker and a hub as real processes, against the flaws that were planted."""

import shutil
import signal
from contextlib import closing

import cv2
import psutil
import pytest
from msgspec.structs import replace
from sqlalchemy import select

from engines.references import prove
from engines.vision.cascade import FirstStage
from hub.lines import line_states
from hub.store.tables.lines import NodeRow
from node.recipes import last_wanted
from node.settings import KEY_FILE, CameraSettings, Files
from node.sources.simulated import Simulation
from protocol.geometry import Placement
from protocol.recipe import Sensitivity
from protocol.roll.coverage import COUNT_LOST
from rollsight.demo.child import Child
from rollsight.demo.mill import Line, Mill
from tests.hub.playing import roll_summaries
from tests.waiting import PATIENCE_S, eventually

# So few frames fit in the node's backlog whole: none is shed, however slow the machine.
SIMULATION = Simulation(
    seed=7, width_px=768, flaws_per_frame=0.3, speed_m_per_min=40, frames_per_roll=30, rolls=2
)
ENDLESS = replace(SIMULATION, frames_per_roll=10**6, speed_m_per_min=15)
NEAR_UM = 4_000
LEAST_SHARE_FOUND = 0.75


@pytest.fixture
def line(quick_engine):
    return Line("loom", "Poplin", quick_engine, CameraSettings(0.25, SIMULATION))


class Tampered(Mill):
    """Each process named in `faults` runs that Python first, the first time that it starts."""

    faults = None
    timeout_s = 20

    def spawn(self, name, *arguments):
        if name not in (self.faults or {}):
            return super().spawn(name, *arguments)
        (folder := self.folder / f"{name}-fault").mkdir()
        prelude = "import os, sys, time\nos.remove(__file__)\nhang = lambda *_, **__: time.sleep(10**6)\n"
        (folder / "sitecustomize.py").write_text(prelude + self.faults.pop(name))
        return Child(name, *arguments, environment={"PYTHONPATH": str(folder)})

    def start(self, name, command, settings):
        if name in (self.faults or {}):
            settings = replace(settings, timeout_s=self.timeout_s)
        return super().start(name, command, settings)


@pytest.fixture
def mill(tmp_path, line):
    with closing(Tampered(tmp_path)) as mill:
        mill.enrol(line)
        mill.start_hub()
        mill.start_worker()
        yield mill


@pytest.fixture
def log(capfd):
    """All that the processes have logged so far."""
    parts = []
    return lambda: parts.append(capfd.readouterr().err) or "".join(parts)


def with_source(line, source, name="loom"):
    return Line(name, line.article, line.engine, CameraSettings(0.25, source))


def state_of(mill):
    with mill.office() as office, office.database.reading() as session:
        return line_states(session)[0]


def connections_to(mill, worker):
    port = int(mill.addresses[worker].rpartition(":")[2])
    connections = psutil.Process(mill.children[worker].process.pid).net_connections()
    return [each.raddr for each in connections if each.laddr.port == port and each.status == "ESTABLISHED"]


def stored(mill):
    with mill.office() as office:
        return roll_summaries(office)[::-1]


def has_run(mill, length_um):
    return any(roll.length_um >= length_um for roll in stored(mill))


def on_roll(index, box):
    return Placement(index % SIMULATION.frames_per_roll * 64_000, 0, 0.25).on_web(box)


def touch(one, other):
    return all(
        a.along_um < b.along_um + b.length_um + NEAR_UM and a.across_um < b.across_um + b.width_um + NEAR_UM
        for a, b in ((one, other), (other, one))
    )


def assert_stored_as_planted(mill, engine):
    assert mill.children["loom"].process.wait(PATIENCE_S) == 0
    rolls = stored(mill)
    states = [(roll.has_ended, roll.started.simulated, roll.length_um, roll.uninspected) for roll in rolls]
    assert states == [(True, True, 1_920_000, ())] * 2
    # Proven, so that it runs in the same precision as on the node.
    web, stage = SIMULATION.web(), FirstStage(prove(engine), Sensitivity(), 0.25)
    outcomes, flagged = [], []
    for number, roll in enumerate(rolls):
        planted = []
        for index in range(number * SIMULATION.frames_per_roll, (number + 1) * SIMULATION.frames_per_roll):
            image, flaws = web.frame(index)
            planted += [on_roll(index, flaw.box) for flaw in flaws]
            flagged += [(f"simulated#{index}", region.box) for region in stage.screen(image).regions]
        found = [defect.place for defect in roll.defects]
        assert [place for place in found if not any(touch(flaw, place) for flaw in planted)] == []
        outcomes += [any(touch(flaw, place) for place in found) for flaw in planted]
    assert sum(outcomes) >= LEAST_SHARE_FOUND * len(outcomes) > 0
    # Whatever the screener's recall, the way to the hub may lose nothing and double nothing.
    sightings = [sighting for roll in rolls for defect in roll.defects for sighting in defect.sightings]
    assert sorted((sighting.frame, sighting.box) for sighting in sightings) == sorted(flagged)
    with mill.office() as office:
        assert all(office.photos.read(sighting.photo_sha256) for sighting in sightings)


def test_the_hub_stores_the_planted_flaws_and_no_secret_is_logged(log, mill, line):
    mill.start_node(line)
    assert_stored_as_planted(mill, line.engine)
    secrets = [file.read_text().strip() for file in mill.folder.rglob("*.key")]
    assert len(secrets) >= 3
    assert "Loaded the engine" in log()
    assert not any(secret in log() or str(bytes.fromhex(secret)) in log() for secret in secrets)


def test_a_worker_whose_detector_hangs_restarts_itself_and_costs_nothing(log, mill, line):
    mill.timeout_s = 2
    mill.faults = {"worker": "from engines.vision.cascade import SecondStage\nSecondStage.examine = hang"}
    mill.start_worker()
    mill.start_node(line)
    assert_stored_as_planted(mill, line.engine)
    eventually(lambda: "stage 2 has been stuck" in log())
    assert mill.children["worker"].announced("worker") == mill.addresses["worker"]


HANGS = {
    "capture": "from node.sources.simulated import SimulatedSource\nSimulatedSource._frames = hang",
    "screening": "from engines.vision.cascade import FirstStage\nFirstStage.screen = hang",
    "recording": "from node.recorder import Recorder\nRecorder.add = hang",
    "the link to the hub": "from node.uplink import Uplink\nUplink._handle = hang",
}


def test_a_node_that_is_stuck_anywhere_restarts_itself_and_finishes_its_roll(log, mill, line):
    mill.timeout_s = 2
    mill.faults = {f"loom-{number}": hang for number, hang in enumerate(HANGS.values())}
    nodes = [with_source(line, replace(SIMULATION, frames_per_roll=4, rolls=1), name) for name in mill.faults]
    for node in nodes:
        mill.enrol(node)
        mill.start_node(node)
    assert [mill.children[node.name].process.wait(PATIENCE_S) for node in nodes] == [0] * len(nodes)
    assert [job for job in HANGS if f"because {job} has been stuck" not in log()] == []
    assert [roll.has_ended for roll in stored(mill)] == [True] * len(nodes)


def test_rolls_run_with_every_peer_down_and_a_stop_keeps_them_on_disk(log, mill, line):
    mill.children["worker"].process.send_signal(signal.SIGSTOP)
    mill.start_node(line)
    eventually(lambda: last_wanted(mill.folder / "loom"))
    mill.children["hub"].kill()
    eventually(lambda: "All of the source is inspected" in log())
    mill.children["loom"].process.terminate()
    # Had it taken ten seconds, its watchdog would have ended it with another status.
    assert mill.children["loom"].process.wait(PATIENCE_S) == 0
    mill.children["worker"].kill()
    mill.start_node(line)
    mill.start_hub()
    assert_stored_as_planted(mill, line.engine)


def test_a_stopped_node_resumes_its_roll_and_marks_that_it_lost_count(mill, line):
    mill.start_node(line := with_source(line, ENDLESS))
    eventually(lambda: has_run(mill, 200_000))
    mill.children["loom"].process.send_signal(signal.SIGINT)
    assert mill.children["loom"].process.wait(PATIENCE_S) == 0
    [before] = stored(mill)
    mill.start_node(line)
    [roll] = eventually(
        lambda: [gap.reason for gap in stored(mill)[0].uninspected] == [COUNT_LOST] and stored(mill)
    )
    assert roll.uninspected[0].from_um == before.length_um
    assert roll.grade.verdict != "pass"


def test_files_resume_where_they_were_and_are_never_inspected_twice(mill, line, tmp_path):
    (folder := tmp_path / "frames").mkdir()
    for index in range(SIMULATION.frames_per_roll):
        cv2.imwrite(str(folder / f"{index}.png"), SIMULATION.web().frame(index)[0])
    dies = """
from node.recorder import Recorder
add = Recorder.add
Recorder.add = lambda self, *rest: hang(self.flush()) if self.frames == 12 else add(self, *rest)
"""
    mill.timeout_s, mill.faults = 3_600, {"loom": dies}
    mill.start_node(line := with_source(line, Files(folder)))
    eventually(lambda: has_run(mill, 12 * 64_000))
    mill.children["loom"].kill()
    for _ in range(2):
        mill.start_node(line)
        assert mill.children["loom"].process.wait(PATIENCE_S) == 0
        [roll] = stored(mill)
        assert (roll.has_ended, roll.length_um, roll.uninspected) == (True, 1_920_000, ())
    sightings = [sighting for defect in roll.defects for sighting in defect.sightings]
    frames = [int(sighting.frame.removesuffix(".png")) for sighting in sightings]
    assert frames == [sighting.place.along_um // 64_000 for sighting in sightings]
    assert min(frames) < 12 < max(frames)


def test_a_node_reinstalled_with_a_clock_in_1970_does_not_write_over_its_old_roll(mill, line):
    for frames in (6, 3):
        mill.faults = {"loom": "time.time = lambda: 60.0"}
        mill.start_node(with_source(line, replace(SIMULATION, frames_per_roll=frames, rolls=1)))
        assert mill.children["loom"].process.wait(PATIENCE_S) == 0
        for folder in ("loom", "loom-fault"):
            shutil.rmtree(mill.folder / folder)
        mill.enrol(line)
    first, second = stored(mill)
    assert [(roll.length_um, roll.uninspected) for roll in (first, second)] == [(384_000, ()), (192_000, ())]
    assert second.started.epoch > first.started.epoch


def test_the_hub_hears_of_the_device_of_heat_and_of_a_lost_worker(mill, line):
    mill.faults = {
        "loom": "import node.heat\nnode.heat.HeatWatch.look = lambda it: setattr(it, 'alarm', 'hot')"
    }
    mill.children["worker"].kill()
    mill.start_node(with_source(line, ENDLESS))

    def heard():
        with mill.office() as office, office.database.reading() as session:
            return session.execute(
                select(NodeRow.device, NodeRow.alarms).where(NodeRow.device.is_not(None))
            ).first()

    node = eventually(heard)
    assert node.device.startswith("cpu")
    assert node.alarms[0] == "hot"
    assert mill.addresses["worker"] in node.alarms[1]


def test_a_silenced_node_is_shown_as_silent_and_comes_back(mill, line):
    mill.start_node(with_source(line, ENDLESS))
    eventually(lambda: state_of(mill).condition == "running" and connections_to(mill, "worker"))
    mill.children["loom"].process.send_signal(signal.SIGSTOP)
    eventually(lambda: state_of(mill).condition == "silent" and not connections_to(mill, "worker"))
    mill.children["loom"].process.send_signal(signal.SIGCONT)
    eventually(lambda: state_of(mill).condition == "running" and connections_to(mill, "worker"))


def test_revoking_at_the_hub_ends_live_connections_between_node_and_worker(log, mill, line):
    mill.start_node(with_source(line, ENDLESS))
    eventually(lambda: connections_to(mill, "worker"))
    worker_key = mill.peer("loom", "worker").public_key
    with mill.office() as office:
        office.revoke("worker")
        eventually(lambda: not connections_to(mill, "worker"))
        office.enrol_worker("worker", worker_key)
        [held] = eventually(lambda: connections_to(mill, "worker"))
        office.revoke("loom")
    eventually(lambda: held not in connections_to(mill, "worker"))


def test_a_node_with_a_strangers_key_gets_nothing_and_stores_nothing(log, mill, line):
    (mill.folder / "loom" / KEY_FILE).unlink()
    mill.start_node(line)
    eventually(lambda: "does not know this key" in log())
    assert (stored(mill), last_wanted(mill.folder / "loom")) == ([], None)
