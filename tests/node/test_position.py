"""Where the cloth is, by each way of knowing, and what happens when that way fails."""

import time

import numpy as np
import pytest

from benchmarks.rigs.cloth import Spot, spotted
from node.line.odometer import PAST_THE_START, STANDS_WHILE_RUNNING, Odometer
from node.line.position import SetSpeed, Triggered
from node.mount import Mount
from node.sources.cameras.capture import Quiet
from node.sources.frame import Frame, Missed
from node.sources.live import DROPPED, INCOMPLETE, NO_FRAMES
from node.sources.locating import UNCOUNTED
from node.sources.stillness import MOVES_UNCOUNTED
from node.sources.tracking import FROZE, UNMEASURED
from tests.node.machine import (
    ENCODER,
    LEAD_IN_PX,
    MM_PER_PX,
    MOTION,
    PERIOD_S,
    ROWS_PX,
    THREE,
    UM_PER_PX,
    Machine,
    cloth,
    ramp,
    ride,
)

# It runs, stands, backs up, and runs further.
ERRATIC = ride(ramp(31.3, 30), np.zeros(20), -ramp(17.7, 20), np.zeros(3), ramp(42.1, 32), np.zeros(3))
# One lies in cloth that runs twice, and two where cameras overlap.
SPOTS = [Spot(400, 150), Spot(800, 270), Spot(1200, 500), Spot(1500, 640)]
EITHER = pytest.mark.parametrize("position", [ENCODER, MOTION], ids=["encoder", "motion"])


def length_px(machine):
    frames = sum(
        ROWS_PX - each.overlap_px for each in machine.passing if isinstance(each, Frame) and not each.camera
    )
    return frames + sum(rows_px for rows_px, _ in gaps(machine))


def gaps(machine):
    return [
        (each.rows_px, each.reason)
        for each in machine.passing
        if isinstance(each, Missed) and not each.camera
    ]


def worst_miss_mm(spots, defects):
    on_roll = (Spot(spot.row_px - LEAD_IN_PX, spot.column_px) for spot in spots)
    return max(spot.miss_mm(defect, MM_PER_PX) for spot, defect in zip(on_roll, defects, strict=True))


@EITHER
def test_three_cameras_on_an_erratic_machine_give_one_map(quick_engine, position):
    machine = Machine(position, THREE, spotted(cloth(), SPOTS)).run(ERRATIC, dropped={9, 10, 80})
    roll = machine.inspected(quick_engine)
    assert machine.alarms == set()
    # The last few rows before a stop wait for the next picture that is screened.
    assert roll.length_um == pytest.approx((ERRATIC.max() + ROWS_PX - 4) * UM_PER_PX, rel=0.005)
    assert worst_miss_mm(SPOTS, roll.defects) < 3
    assert roll.width_um == pytest.approx(0.92 * 768 * UM_PER_PX, abs=2_000)
    assert roll.started.length_from == position.length_from
    # The last of the cloth has not reached the cameras downstream.
    [unreached] = roll.uninspected
    assert (unreached.cameras, unreached.to_um) == (("left", "right"), roll.length_um)


def test_a_bar_across_every_camera_is_one_defect(quick_engine):
    web = cloth().copy()
    web[500:506, 31:737] //= 3
    [bar] = Machine(ENCODER, THREE, web).run(ride(ramp(40, 24))).inspected(quick_engine).defects
    assert bar.place.width_um > 160_000


@EITHER
def test_a_stalled_camera_costs_only_its_own_part(quick_engine, position):
    machine = Machine(position, THREE, spotted(cloth(), SPOTS[2:3]))
    places_px = ride(ramp(25, 70))
    machine.run(places_px[:15]).run(places_px[15:55], lost={0}).run(places_px[55:])
    roll = machine.inspected(quick_engine)
    assert machine.alarms == set()
    assert roll.length_um == pytest.approx((places_px[-1] + ROWS_PX) * UM_PER_PX, rel=0.005)
    assert roll.uninspected[0].description == "camera lost: unplugged (camera left)"
    assert worst_miss_mm(SPOTS[2:3], roll.defects) < 3


def test_cloth_that_runs_down_the_picture(quick_engine):
    mounts = [Mount("top", MM_PER_PX, rows_reversed=True)]
    machine = Machine(MOTION, mounts, spotted(cloth(), SPOTS[:1])).run(ride(ramp(30, 20)))
    assert worst_miss_mm(SPOTS[:1], machine.inspected(quick_engine).defects) < 3


@EITHER
def test_a_stopped_line_adds_no_length_and_raises_no_alarm(quick_engine, position):
    machine = Machine(position).run(places_px := ride(ramp(30, 16), np.zeros(60)))
    roll = machine.inspected(quick_engine)
    assert (machine.alarms, roll.uninspected, roll.grade.verdict) == (set(), (), "pass")
    assert roll.length_um == pytest.approx((places_px[-1] + ROWS_PX) * UM_PER_PX, abs=2_000)


@pytest.mark.parametrize("speed_px", [8, 70], ids=["slow", "too-fast-to-match"])
def test_a_moving_picture_with_a_still_encoder_makes_the_roll_incomplete(quick_engine, speed_px):
    machine = Machine(ENCODER).run(range(0, 100, 20))
    machine.run(100 + speed_px * np.arange(20), counted=False)
    machine.run(machine.at_px + 20 * np.arange(1, 4))
    roll = machine.inspected(quick_engine)
    assert (machine.alarms, machine.odometer.alarm) == ({MOVES_UNCOUNTED}, None)
    assert (roll.grade.verdict, roll.cloth.lost_count) == ("incomplete", True)
    assert roll.uninspected[0].reason.startswith(MOVES_UNCOUNTED)


@pytest.mark.parametrize(
    "position",
    [ENCODER, MOTION, SetSpeed(m_per_min=30 * MM_PER_PX / PERIOD_S * 0.06)],
    ids=["encoder", "motion", "speed"],
)
def test_a_frozen_picture_with_no_sign_of_a_stop_makes_the_roll_incomplete(quick_engine, position):
    machine = Machine(position).run(range(0, 300, 30)).run(range(300, 600, 30), frozen={0})
    roll = machine.inspected(quick_engine)
    assert roll.grade.verdict == "incomplete"
    assert [stretch.reason.partition(":")[0] for stretch in roll.uninspected] == ["frozen picture"]


@pytest.mark.parametrize("position", [MOTION, SetSpeed(m_per_min=11.25)], ids=["motion", "speed"])
def test_the_machines_own_signal_tells_a_dead_stop_from_a_freeze(position):
    machine = Machine(position).run(range(0, 301, 30))
    machine.odometer.is_running = False
    machine.run([300] * 20)
    assert (machine.alarms, length_px(machine)) == (set(), pytest.approx(300 + ROWS_PX, abs=1))


@pytest.mark.parametrize(("fault", "reason"), [("dropped", DROPPED), ("incomplete", INCOMPLETE)])
@pytest.mark.parametrize("position", [ENCODER, Triggered()], ids=["encoder", "triggered"])
def test_a_gap_between_frames_is_uninspected(position, fault, reason):
    machine = Machine(position).run(ROWS_PX * np.arange(8), **{fault: {3, 4}})
    assert (gaps(machine), length_px(machine)) == ([(2 * ROWS_PX, reason)], 8 * ROWS_PX)


@pytest.mark.parametrize(
    ("position", "fault", "alarms"),
    [
        pytest.param(MOTION, {"lost": {0}}, {UNCOUNTED}, id="motion-camera-lost"),
        pytest.param(Triggered(), {"lost": {0}}, {UNCOUNTED}, id="triggered-camera-lost"),
        pytest.param(MOTION, {"frozen": {0}}, {FROZE}, id="motion-frozen"),
        pytest.param(ENCODER, {"lost": {0}}, set(), id="an-encoder-counts-on"),
    ],
)
def test_the_count_is_lost_with_the_camera_that_keeps_it(position, fault, alarms):
    assert Machine(position).run(range(0, 200, 20)).run(range(200, 1000, 20), **fault).alarms == alarms


@pytest.mark.parametrize("position", [ENCODER, Triggered(), MOTION], ids=["encoder", "triggered", "motion"])
def test_a_camera_that_gives_only_incomplete_frames_is_an_alarm_and_no_clean_cloth(position):
    machine = Machine(position).run([0, 20]).run(20 * np.arange(2, 60), incomplete=range(60))
    [feed] = machine.feeds
    list(feed.wait(Quiet(machine.number * PERIOD_S)))
    assert feed.trouble == INCOMPLETE
    if position == MOTION:
        assert machine.alarms == {UNCOUNTED}
    else:
        assert (machine.alarms, {reason for _, reason in gaps(machine)}) == (set(), {INCOMPLETE})
    machine.run([1200])
    assert feed.trouble is None


@pytest.mark.parametrize(("um_per_s", "trouble"), [(0, None), (500_000, NO_FRAMES)])
def test_a_camera_may_wait_for_its_first_trigger_only_while_the_cloth_stands(um_per_s, trouble):
    machine, start_s = Machine(ENCODER), time.monotonic()
    for at_s in start_s + np.arange(1, 9):
        machine.odometer.advance(at_s, um_per_s)
        list(machine.feeds[0].wait(Quiet(at_s)))
    assert machine.feeds[0].trouble == trouble


def test_motion_that_outruns_the_picture_loses_count():
    assert Machine(MOTION).run([*range(0, 200, 20), *range(900, 1000, 20)]).alarms == {UNMEASURED}


def test_a_new_roll_is_inspected_however_far_the_last_was_wound_back():
    machine = Machine(ENCODER).run([*range(0, 900, 50), *range(900, -1, -50)])
    machine.odometer.start_roll()
    assert length_px(machine.run(range(0, 301, 50))) == 1200 + ROWS_PX


def test_an_encoder_that_counts_the_wrong_way_raises_an_alarm():
    odometer = Odometer()
    odometer.advance(0, -2_500_000)
    assert odometer.take_loss(0) == PAST_THE_START


def test_a_machine_that_runs_with_no_count_raises_an_alarm():
    odometer = Odometer()
    odometer.is_running = True
    assert [odometer.take_loss(now_s) for now_s in (0, 4, 6)] == [None, None, STANDS_WHILE_RUNNING]


def test_a_late_frame_is_placed_where_it_was_taken():
    odometer = Odometer()
    for at_s in range(10):
        odometer.advance(at_s, 1_000 * at_s)
    assert (odometer.at(2.5), odometer.at(9.5)) == (4_500, None)
