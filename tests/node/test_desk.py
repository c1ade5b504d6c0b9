"""An operator's commands, against the real pipeline with a stage 1 that flags whatever is white."""

import time
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager
from queue import SimpleQueue
from threading import Event, Thread
from types import SimpleNamespace

import pytest

from node.desk import OVERTAKEN, Desk
from node.marks import Marks
from node.mount import Mount
from node.pipeline import Pipeline
from node.recorder import BETWEEN_ROLLS, Recorder
from node.screening import BLIND, NO_ENGINE, Setup
from node.sources.frame import Roll
from node.threads import in_background
from node.watches import Watches
from protocol.commands import Command, NextRoll
from protocol.errors import InputError
from protocol.recipe import Recipe
from protocol.records import RollEnded, RollStarted, Segment, Ticket
from protocol.roll.summary import summarise
from tests.node.test_pipeline import FOUND, FRAME_UM, SHAPE, WhiteSpots, frame, setup
from tests.waiting import eventually

TWILL = Recipe("twill", 1, "another engine")


class Line:
    """A camera that knows nothing of rolls, and gives a frame only when told to."""

    def __init__(self):
        self.records, self.bookmark, self.loaded = [], None, Event()
        self.loaded.set()

    def store(self, record, _photos, bookmark):
        self.records.append(record)
        self.bookmark = bookmark

    def set_up(self, recipe, dye=None, signature=None, any_colour=False):
        if not self.loaded.is_set():
            raise InputError("The engine is on its way.")
        return Setup(recipe, WhiteSpots(), dye)

    @contextmanager
    def running(self, first_setup=None):
        self.frames, stopping, answered = SimpleQueue(), Event(), Future()
        answered.set_result(FOUND)
        rolls = [Roll("", iter(self.frames.get, None))]
        source = SimpleNamespace(shape=SHAPE, live=False, rolls=lambda _: rolls)
        marks = Marks(self.store, lambda: 1, self.bookmark, keeps_count=True)
        self.recorder = Recorder([Mount("top", 1.0)], marks)
        dispatcher = SimpleNamespace(ask=lambda *_: answered)
        pipeline = Pipeline(
            source, lambda: first_setup or setup(), dispatcher, self.recorder, stopping, Watches()
        )
        recipes = SimpleNamespace(set_up=self.set_up, for_next_roll=lambda: None)
        self.desk = Desk(pipeline.conductor, recipes, marks.now.applied_ids)
        with ExitStack() as stack:
            (thread := Thread(target=pipeline.run)).start()
            stack.callback(thread.join)
            stack.callback(self.frames.put, None)
            stack.callback(stopping.set)
            stack.enter_context(in_background(self.desk, stopping))
            eventually(lambda: pipeline.conductor.running.setup)
            yield self

    def run_cloth(self, count, spot_row=None):
        until = self.recorder.frames + count
        for index in range(self.recorder.frames, until):
            self.frames.put(frame(index, spot_row))
        eventually(lambda: self.recorder.frames == until)

    def command(self, command_id, ends=None, starts=None, lasts_s=600):
        self.desk.take(Command(command_id, time.monotonic() + lasts_s, ends, starts))

    def obeyed(self, command_id, ends=None, starts=None):
        self.command(command_id, ends, starts)
        eventually(lambda: self.marked(RollStarted, command_id) if starts else self.marked(RollEnded, ends))

    def marked(self, kind, roll_id):
        return next(
            (each for each in self.records if isinstance(each, kind) and each.roll_id == roll_id), None
        )

    def refusal(self, command_id):
        return eventually(lambda: {each.command_id: each.refusal for each in self.desk.receipts}[command_id])

    def rolls(self):
        segments = [each for each in self.records if isinstance(each, Segment)]
        starts = [each for each in self.records if isinstance(each, RollStarted)]
        return [summarise(each, self.marked(RollEnded, each.roll_id), segments) for each in starts]


@pytest.fixture
def line():
    return Line()


def test_start_split_and_end_share_out_every_frame_while_the_cloth_stands(line):
    with line.running():
        line.obeyed("a", starts=NextRoll("A", Ticket(lot="7")))
        line.run_cloth(3)
        line.obeyed("b", "a", NextRoll("B"))
        line.run_cloth(2)
        line.obeyed("end", "b")
    assert [(r.started.number, r.started.ticket.lot, r.length_um, r.grade.verdict) for r in line.rolls()] == [
        ("A", "7", 3 * FRAME_UM, "pass"),
        ("B", "", 2 * FRAME_UM, "pass"),
    ]


@pytest.mark.parametrize(
    ("first_setup", "reason", "flaws"),
    [(None, BETWEEN_ROLLS, 1), (BLIND, NO_ENGINE, 0)],
    ids=["idle", "blind"],
)
def test_cloth_between_rolls_is_kept_and_never_passes(line, first_setup, reason, flaws):
    with line.running(first_setup):
        line.run_cloth(1, spot_row=9)
        line.run_cloth(3)
        line.obeyed("a", starts=NextRoll("A", recipe=TWILL))
    stray, _ = line.rolls()
    assert (stray.started.unnumbered, stray.has_ended, len(stray.defects)) == (True, True, flaws)
    assert [(each.from_um, each.to_um, each.reason) for each in stray.uninspected] == [
        (0, 4 * FRAME_UM, reason)
    ]
    assert stray.grade.verdict != "pass"


def test_the_old_engine_inspects_until_the_new_one_is_ready(line):
    with line.running():
        line.obeyed("a", starts=NextRoll("A"))
        line.loaded.clear()
        line.command("b", "a", NextRoll("B", recipe=TWILL))
        line.run_cloth(4)
        line.loaded.set()
        eventually(lambda: line.marked(RollStarted, "b"))
        line.run_cloth(2)
    assert [(r.started.recipe.article, r.length_um, r.uninspected_um) for r in line.rolls()] == [
        ("article", 4 * FRAME_UM, 0),
        ("twill", 2 * FRAME_UM, 0),
    ]
    assert line.records[-1].engine_id == TWILL.engine_id


def test_late_stale_and_unrunnable_commands_change_nothing(line):
    with line.running():
        line.obeyed("a", starts=NextRoll("A"))
        line.command("late", "a", lasts_s=-1)
        line.command("stale", None, NextRoll("B"))
        assert (line.refusal("late"), line.refusal("stale")) == ("It reached the line too late.", OVERTAKEN)
        line.loaded.clear()
        line.command("slow", "a", NextRoll("C", recipe=TWILL), lasts_s=1)
        assert line.refusal("slow")
    assert [type(each) for each in line.records] == [RollStarted]


def test_a_command_is_applied_once_even_across_a_restart(line):
    with line.running():
        line.obeyed("a", starts=NextRoll("A"))
        line.obeyed("end", "a")
        line.command("a", starts=NextRoll("A"))
    with line.running():
        assert [receipt.command_id for receipt in line.desk.receipts] == ["a", "end"]
        line.command("a", starts=NextRoll("A"))
        line.obeyed("b", starts=NextRoll("B"))
    with line.running():
        line.run_cloth(1)
        line.obeyed("end b", "b")
    assert [(roll.started.number, roll.length_um) for roll in line.rolls()] == [("A", 0), ("B", FRAME_UM)]
