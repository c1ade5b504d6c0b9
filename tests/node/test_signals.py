"""Outputs and inputs, against pymodbus's own server and a fake of the kernel's GPIO device."""

import socket
from contextlib import ExitStack, contextmanager
from itertools import count
from threading import Event
from types import SimpleNamespace

import msgspec
import pytest

from benchmarks.rigs.plc import Plc
from node.signals.latch import Latch
from node.signals.marking import Marking
from node.signals.rules import StopJudge
from node.signals.settings import Marker, SignalSettings
from node.signals.signals import Line, Signals
from node.threads import in_background
from protocol.geometry import PixelBox, WebBox
from protocol.recipe import Recipe, StopRules
from protocol.records import SEAM, RollStarted, Segment, Sighting
from protocol.roll.profile import Profile
from tests.node.fake_gpio import FakeChip
from tests.waiting import eventually

MM = 1_000
STOP, LAMP, BEAT, MARK = range(4)


def roll_with(profile=None, **rules):
    return RollStarted(
        "id",
        "R1",
        0,
        0,
        ("a",),
        Recipe("Denim", 1, "e", profile=profile or Profile(), stops=StopRules(**rules)),
    )


def flaw(along_mm, name="hole", length_mm=4, across_mm=500, counts=True):
    place = WebBox(along_mm * MM, across_mm * MM, length_mm * MM, 4 * MM)
    return Sighting(name, 1.0, "f", PixelBox(0, 0, 4, 4), place, counts)


def frame(from_mm, *flaws, reason=None, camera="a", epoch=0):
    return Segment(camera, epoch, from_mm * MM, (from_mm + 100) * MM, reason, 0, 1_500 * MM, sightings=flaws)


def streak(frames):
    return [flaw(100 * index, "end", 100) for index in range(frames)]


@pytest.mark.parametrize(
    ("roll", "flaws", "stops"),
    [
        pytest.param(roll_with(), [flaw(0)], [], id="no-rules"),
        pytest.param(
            roll_with(classes=("Hole",)), [flaw(0, "oil"), flaw(900)], ["hole at 0.90 m"], id="class"
        ),
        pytest.param(roll_with(classes=("hole",)), [flaw(0, counts=False)], [], id="rejected-by-stage-2"),
        pytest.param(roll_with(any_flaw=True), [flaw(0, SEAM)], [], id="a-seam-is-no-flaw"),
        pytest.param(roll_with(classes=(SEAM,)), [flaw(0, SEAM)], [SEAM], id="unless-it-is-named"),
        pytest.param(
            roll_with(Profile(ignored_classes=("hole",)), any_flaw=True), [flaw(0)], [], id="ignored"
        ),
        pytest.param(roll_with(any_flaw=True), streak(30), ["end"], id="one-flaw-stops-once"),
        pytest.param(roll_with(running_m=1), streak(9), [], id="short-run"),
        pytest.param(
            roll_with(running_m=1), streak(25), ["running for 1.00 m"] * 2, id="runs-on-after-a-stop"
        ),
        pytest.param(roll_with(running_m=1), [flaw(200 * n) for n in range(30)], [], id="spots-are-no-run"),
        pytest.param(roll_with(repeats=8), [flaw(314 * n) for n in range(7)], [], id="few-repeats"),
        pytest.param(
            roll_with(repeats=8), [flaw(314 * n) for n in range(12)], ["every 314 mm, 8"], id="roller"
        ),
        pytest.param(
            roll_with(repeats=5),
            [flaw(37 * n * n, across_mm=n * 617 % 1_400) for n in range(30)],
            [],
            id="scatter",
        ),
    ],
)
def test_stop_rules(roll, flaws, stops):
    judge, reasons = StopJudge(roll), []
    for each in flaws:
        reasons += filter(None, [*judge.reasons_in(frame(each.place.along_um // MM, each)), judge.repeat()])
    assert len(reasons) == len(stops), reasons
    assert all(stop in reason for stop, reason in zip(stops, reasons, strict=True)), reasons


def fired_mm(frames, lag_mm=100, path=range(3_000), **settings):
    """Where on the cloth a device 500 mm downstream was on, at 1 mm a millisecond, and its alarm."""
    at = SimpleNamespace(mm=0, s=0.0)
    marking = Marking(
        Marker(coil=0, downstream_mm=500, pulse_ms=19.5, **settings), lambda: at.mm * MM, lambda: at.s
    )
    waiting, spans, was_on = list(frames), [], False
    for at.s, at.mm in zip(count(0, 0.001), path):
        while waiting and waiting[0].from_um <= (at.mm - lag_mm) * MM:
            stretch = waiting.pop(0)
            marking.note(stretch, stretch.sightings, ("a",))
        if is_on := marking.is_on():
            spans[len(spans) - was_on :] = [(spans[-1][0] if was_on else at.mm - 500, at.mm - 500)]
        was_on = is_on
    return spans, marking.alarm


def cloth(*odd, frames=30):
    by_start = {each.from_um: each for each in odd}
    return [by_start.get(100 * MM * index, frame(100 * index)) for index in range(frames)]


SPOILT = cloth(frame(700, flaw(730, length_mm=60)), frame(1_500, reason="dark"))
UNKNOWN_AT_THE_START = (-499, 4)


@pytest.mark.parametrize(
    ("frames", "settings", "expected"),
    [
        pytest.param(SPOILT, {}, [(730, 749)], id="marker"),
        pytest.param(
            SPOILT, {"uninspected": True}, [(-499, -480), (730, 749), (1_500, 1_519)], id="marks-gaps"
        ),
        pytest.param(SPOILT, {"gate": True}, [UNKNOWN_AT_THE_START, (730, 794), (1_500, 1_604)], id="gate"),
        pytest.param(SPOILT, {"gate": True, "uninspected": False}, [(730, 794)], id="lenient-gate"),
        pytest.param(
            cloth(frames=10), {"gate": True}, [UNKNOWN_AT_THE_START, (1_001, 2_499)], id="no-verdicts"
        ),
        pytest.param(
            SPOILT,
            {"path": [*range(1_400), *range(1_400, 900, -1), *range(900, 2_000)]},
            [(730, 749)],
            id="run-again",
        ),
        pytest.param(
            cloth(*(frame(100 * n, each) for n, each in enumerate(streak(9)))), {}, [(0, 19)], id="streak"
        ),
    ],
)
def test_it_fires_where_the_cloth_needs_it(frames, settings, expected):
    assert fired_mm(frames, **settings) == (expected, None)


def test_a_verdict_that_comes_too_late_is_an_alarm_and_marks_no_good_cloth():
    spans, alarm = fired_mm(SPOILT, lag_mm=800)
    assert spans == []
    assert "had passed the marker" in alarm


def test_losing_count_with_a_flaw_on_its_way_is_an_alarm():
    spans, alarm = fired_mm([frame(0, flaw(50)), frame(100, epoch=1)])
    assert spans == []
    assert alarm


def test_only_the_stop_that_was_seen_is_cleared(tmp_path):
    latch = Latch(tmp_path, is_real=True)
    latch.trip("a hole")
    first = latch.held
    assert latch.clear(first.id, "Ann")
    latch.trip("another")
    assert not latch.clear(first.id, "Ann")
    assert Latch(tmp_path, is_real=True).held.reason == "another"
    assert Latch(tmp_path, is_real=False).held is None
    (tmp_path / "stop.json").write_text("{")
    assert "cannot be read" in Latch(tmp_path, is_real=True).held.reason


@contextmanager
def running(state, port=None, **tables):
    if port:
        tables["plc"] = {"host": "127.0.0.1", "port": port, "timeout_s": 2}
    settings = msgspec.convert(
        {"patience_s": 0.5} | tables, SignalSettings, dec_hook=lambda kind, text: kind(text)
    )
    line = SimpleNamespace(um=0, is_inspecting=True, held_up_s=0.0, rolls=[], running=[])
    line.signals = Signals(
        settings,
        state,
        Line(
            lambda: line.um,
            lambda: line.is_inspecting,
            lambda: line.held_up_s,
            lambda: line.rolls.append(1),
            line.running.append,
        ),
    )
    line.see_hole = lambda: line.signals.note(frame(0, flaw(50)), roll_with(any_flaw=True))
    with ExitStack() as stack:
        for service in line.signals.services:
            stack.enter_context(in_background(service, Event()))
        yield line


@pytest.fixture
def plc():
    with Plc() as plc:
        yield plc


def test_a_stop_holds_across_a_restart_until_it_is_cleared(tmp_path, plc):
    tables = {
        "stop": {"coil": STOP},
        "lamps": [{"register": LAMP, "when": ["stop"]}],
        "clear_stop": {"discrete_input": 0},
        "running": {"discrete_input": 1},
    }
    with running(tmp_path, plc.port, **tables) as line:
        line.see_hole()
        eventually(lambda: plc.coil(STOP) and plc.register(LAMP))
        assert line.signals.alarms == ["stopped the line for hole at 0.05 m of roll R1"]
    # A button that is stuck down clears nothing.
    plc.set_input(0, True)
    with running(tmp_path, plc.port, **tables) as line:
        eventually(lambda: len(line.running) > 2)
        plc.set_input(0, False)
        line.running.clear()
        eventually(lambda: len(line.running) > 2)
        assert [is_on for _, _, is_on in plc.changes] == [True]
        plc.set_input(0, True)
        eventually(lambda: not plc.coil(STOP) and not plc.register(LAMP))


@pytest.mark.parametrize(
    "fault", [{"is_inspecting": False}, {"held_up_s": 1.0}], ids=["uninspected", "stuck"]
)
def test_the_heartbeat_drops_when_inspection_does(tmp_path, plc, fault):
    heartbeat, lamp = {"coil": BEAT, "toggle_s": 0.05}, {"coil": LAMP, "when": ["fault"]}
    with running(tmp_path, plc.port, heartbeat=heartbeat, lamps=[lamp]) as line:
        eventually(lambda: len(plc.changes) > 5 and not plc.coil(LAMP))
        vars(line).update(fault)
        eventually(lambda: plc.coil(LAMP) and not plc.coil(BEAT))
        changes, writes = len(plc.changes), plc.writes
        eventually(lambda: plc.writes > writes + 2)
        assert len(plc.changes) == changes
        vars(line).update(is_inspecting=True, held_up_s=0)
        eventually(lambda: len(plc.changes) > changes + 4)
    assert plc.coil(LAMP)
    assert not plc.coil(BEAT)


def test_a_marker_fires_by_the_odometer(tmp_path, plc):
    with running(tmp_path, plc.port, markers=[{"coil": MARK, "downstream_mm": 500}]) as line:
        line.see_hole()
        line.um = 549 * MM
        eventually(lambda: plc.writes > 1)
        assert plc.changes == []
        line.um = 550 * MM
        eventually(lambda: len(plc.changes) == 2)


def test_a_plc_that_is_away_is_one_alarm_and_gets_the_stop_on_its_return(tmp_path):
    with Plc() as plc:
        pass
    with running(
        tmp_path, plc.port, stop={"coil": STOP}, lamps=[{"coil": LAMP}], running={"coil": 9}
    ) as line:
        eventually(lambda: line.running == [None] * 2 or len(line.running) > 2)
        [alarm] = line.signals.alarms
        assert "does not answer" in alarm
        line.see_hole()
        for _ in range(2):
            with plc:
                eventually(lambda: plc.coil(STOP) and len(line.signals.alarms) == 1)


def test_a_silent_plc_or_a_wrong_address_holds_up_no_other_signal(tmp_path, plc, monkeypatch):
    with running(tmp_path, plc.port, stop={"coil": STOP}, lamps=[{"coil": 5_000}]) as line:
        eventually(lambda: line.signals.alarms)
        assert "refuses address 5000" in line.signals.alarms[0]
        line.see_hole()
        eventually(lambda: plc.coil(STOP))
    chip = FakeChip(tmp_path, monkeypatch)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        tables = {"stop": {"gpio": 3, "chip": chip.path}, "lamps": [{"coil": LAMP}]}
        with running(tmp_path, silent.getsockname()[1], **tables) as line:
            eventually(lambda: chip.levels.get(3))
            silent.close()


def test_a_dry_run_writes_nothing(tmp_path, plc):
    with running(
        tmp_path,
        plc.port,
        dry_run=True,
        stop={"coil": STOP},
        next_roll={"discrete_input": 0},
        running={"coil": 9},
    ) as line:
        line.see_hole()
        eventually(lambda: line.signals.alarms and len(line.running) > 2)
        plc.set_input(0, True)
        eventually(lambda: line.rolls)
        assert line.signals.alarms[0].startswith("would have stopped")
    assert (plc.writes, line.rolls) == (0, [1])


def test_gpio_lines(tmp_path, monkeypatch):
    chip = FakeChip(tmp_path, monkeypatch)
    tables = {
        "stop": {"gpio": 3, "chip": chip.path, "inverted": True},
        "running": {"gpio": 4, "chip": chip.path},
        "lamps": [{"gpio": 99, "chip": chip.path}],
    }
    with running(tmp_path, **tables) as line:
        chip.levels[4] = True
        eventually(lambda: chip.levels.get(3) and True in line.running and line.signals.alarms)
        assert "line 99" in line.signals.alarms[0]
        line.see_hole()
        eventually(lambda: not chip.levels[3])
    chip.driven.clear()
    with running(tmp_path, **tables):
        eventually(lambda: chip.driven)
    assert set(chip.driven) == {(3, False)}


@pytest.mark.parametrize(
    ("toml", "cause"),
    [
        ("stop = {coil = 1}", "needs .signals.plc"),
        ("stop = {coil = 1, gpio = 2}", "exactly one"),
        ("stop = {gpio = 1}\nheartbeat = {gpio = 1}", "Two signals are wired to line 1"),
        ("plc = {host = 'plc'}\nstop = {discrete_input = 1}", "cannot be written"),
        ("plc = {host = 'tcp://plc:502'}", "plc.host"),
    ],
)
def test_bad_wiring_is_refused(toml, cause):
    with pytest.raises(msgspec.ValidationError, match=cause):
        msgspec.toml.decode(toml, type=SignalSettings)
