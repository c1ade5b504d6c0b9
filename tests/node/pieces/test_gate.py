import math
from contextlib import ExitStack
from threading import Event

import pytest

from benchmarks.rigs.plc import Plc
from node.line.odometer import Odometer
from node.pieces.triggers import Sensor
from node.signals import settings
from node.signals.gate import CROWDED, MISSED, Gate
from node.signals.settings import PieceGate, Point, SignalSettings
from node.signals.signals import Line, Signals
from node.sources.cameras.capture import Quiet
from node.threads import in_background
from tests.waiting import eventually

TIMED = PieceGate(coil=0, after_ms=1_000, pulse_ms=100)
COUNTED = PieceGate(coil=0, downstream_mm=500, pulse_ms=100)


class Belt:
    """Its time is made up, in hundredths of a second."""

    def __init__(self, point=TIMED, *, is_for_good=True):
        self.ticks, self.is_blind, self.odometer = 0, False, Odometer()
        self.odometer.note(0, 0)
        self.gate = Gate(
            point,
            self.odometer,
            lambda: self.is_blind,
            is_for_good=is_for_good,
            now_s=lambda: self.ticks / 100,
        )

    def piece(self, *, is_good=False):
        passage = self.gate.expect(self.ticks / 100)
        assert not is_good or self.gate.let_pass(passage)
        return passage

    def run(self, ticks, mm_per_tick=0):
        """Gives the ticks in which the output was on."""
        on = []
        for _ in range(ticks):
            self.ticks += 1
            self.odometer.advance(self.ticks / 100, mm_per_tick * 1_000)
            on += [self.ticks] * self.gate.is_on()
        return on


def near(ticks, first, last):
    return bool(ticks) and abs(ticks[0] - first) <= 1 and abs(ticks[-1] - last) <= 1


def test_accept_is_on_only_as_a_good_piece_reaches_the_gate():
    belt = Belt()
    belt.piece()
    assert belt.run(50) == []
    belt.piece(is_good=True)
    assert near(belt.run(200), 150, 160)
    assert belt.gate.alarm is None


def test_reject_fires_with_no_verdict_and_for_what_lay_there_at_the_start():
    belt = Belt(is_for_good=False)
    assert near(belt.run(200), 1, 100)
    belt.piece(is_good=True)
    belt.run(50)
    belt.piece()
    assert near(belt.run(200), 350, 360)


@pytest.mark.parametrize("is_for_good", [True, False])
def test_a_late_verdict_lets_nothing_pass(is_for_good):
    belt = Belt(is_for_good=is_for_good)
    belt.run(200)
    passage = belt.piece()
    belt.run(102)
    assert not belt.gate.let_pass(passage)
    assert belt.gate.is_too_late(passage)
    assert bool(belt.run(5)) != is_for_good


def test_reject_stays_on_until_all_that_passed_unseen_is_through():
    belt = Belt(is_for_good=False)
    belt.run(200)
    passage, belt.is_blind = belt.piece(), True
    assert near(belt.run(30), 201, 230)
    belt.is_blind = False
    assert not belt.gate.let_pass(passage)
    assert near(belt.run(200), 231, 330)


@pytest.mark.parametrize("good_first", [True, False])
def test_a_good_piece_never_holds_the_gate_open_for_its_neighbour(good_first):
    belt = Belt()
    belt.piece(is_good=good_first)
    belt.run(4)
    belt.piece(is_good=not good_first)
    on = belt.run(200)
    bad_at_the_gate = range(105, 114) if good_first else range(101, 110)
    assert not set(on) & set(bad_at_the_gate)
    assert belt.gate.alarm == CROWDED


def test_a_pulse_that_is_overdue_is_not_given_to_the_next_piece():
    belt = Belt()
    belt.piece(is_good=True)
    belt.ticks += 150
    assert (belt.run(50), belt.gate.alarm) == ([], MISSED)


def test_with_an_encoder_the_gate_waits_for_a_belt_that_stops():
    belt = Belt(COUNTED)
    belt.piece(is_good=True)
    assert belt.run(30, 10) + belt.run(500) == []
    assert near(belt.run(100, 10), 550, 560)


@pytest.mark.parametrize("is_for_good", [True, False])
def test_a_lost_count_rejects_all_that_is_on_its_way(is_for_good):
    belt = Belt(COUNTED, is_for_good=is_for_good)
    belt.run(100, 10)
    belt.piece(is_good=True)
    belt.run(20, 10)
    belt.odometer.lose_count("reset")
    on = belt.run(100, 10)
    assert on == [] if is_for_good else near(on, 121, 171)


def test_a_plc_announces_a_piece_and_is_left_rejecting(tmp_path):
    sensor, point = Sensor(0), PieceGate(coil=0, after_ms=10)
    readings = []

    def note_sensor(is_on):
        sensor.hear(is_on)
        readings.append(is_on)

    gate = Gate(point, Odometer(), lambda: False, is_for_good=False)
    line = Line(lambda: 0, lambda: True, lambda: 0.0, print, print, gate, note_sensor)
    with Plc() as plc:
        address = settings.Plc("127.0.0.1", plc.port, timeout_s=5)
        wired = SignalSettings(plc=address, reject=point, piece_sensor=Point(discrete_input=1))
        with ExitStack() as running:
            for service in Signals(wired, tmp_path, line).services:
                running.enter_context(in_background(service, Event()))
            eventually(lambda: readings.count(False) > 10 and not plc.coil(0))
            plc.set_input(1, True)
            eventually(lambda: readings.count(True) > 3)
        assert plc.coil(0)
    assert len([*sensor.pieces_in([Quiet(math.inf)])]) == 1
