"""A node, a worker and a hub as real processes, against the flaws that were planted."""

import signal
from contextlib import closing

import pytest
from msgspec.structs import replace

from engines.vision.cascade import FirstStage
from node.settings import KEY_FILE, CameraSettings
from node.sources.simulated import Simulation
from protocol.geometry import Placement
from protocol.recipe import Sensitivity
from protocol.roll.coverage import COUNT_LOST
from rollsight.demo.mill import Line, Mill
from tests.waiting import PATIENCE_S, eventually

# So few frames fit in the node's backlog whole: none is shed, however slow the machine.
SIMULATION = Simulation(
    seed=7, width_px=768, flaws_per_frame=0.3, speed_m_per_min=40, frames_per_roll=30, rolls=2
)
NEAR_UM = 4_000
LEAST_SHARE_FOUND = 0.75


@pytest.fixture
def line(quick_engine):
    return Line("loom", "Poplin", quick_engine, CameraSettings(0.25, SIMULATION))


@pytest.fixture
def mill(tmp_path, line):
    with closing(Mill(tmp_path)) as mill:
        mill.enrol(line)
        mill.start_worker()
        mill.start_hub()
        yield mill


def stored(mill):
    with mill.office() as office:
        return office.roll_summaries()[::-1]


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
    web, stage = SIMULATION.web(), FirstStage(engine, Sensitivity(), 0.25)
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


def test_the_hub_stores_the_planted_flaws(mill, line):
    mill.start_node(line)
    assert_stored_as_planted(mill, line.engine)


def test_killing_the_hub_and_the_worker_mid_roll_loses_nothing(mill, line):
    mill.start_node(line)
    eventually(lambda: has_run(mill, 200_000))
    for service in ("worker", "hub"):
        mill.children[service].process.kill()
    mill.start_worker()
    mill.start_hub()
    assert_stored_as_planted(mill, line.engine)


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL], ids=["ctrl-c", "killed"])
def test_a_roll_that_a_stopped_node_cut_short_never_passes(mill, line, how):
    endless = replace(SIMULATION, flaws_per_frame=0, frames_per_roll=10**6)
    line = Line(line.name, line.article, line.engine, CameraSettings(0.25, endless))
    mill.start_node(line)
    eventually(lambda: has_run(mill, 200_000))
    mill.children["loom"].process.send_signal(how)
    assert mill.children["loom"].process.wait(PATIENCE_S) == (0 if how == signal.SIGINT else -how)
    mill.start_node(line)
    cut, following = eventually(lambda: len(rolls := stored(mill)) == 2 and rolls[0].has_ended and rolls)
    assert (cut.uninspected[-1].reason, cut.grade.verdict) == (COUNT_LOST, "incomplete")
    assert following.started.epoch > cut.started.epoch


def test_a_node_with_a_strangers_key_stores_nothing(mill, line, tmp_path, capfd):
    (tmp_path / "loom" / KEY_FILE).unlink()
    mill.start_node(line)
    eventually(lambda: "does not know this key" in capfd.readouterr().err)
    assert stored(mill) == []
