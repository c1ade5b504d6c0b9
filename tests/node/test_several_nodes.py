"""A lead and a follower on real sockets, each with a live camera that shows whatever it is handed."""

import math
import time
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager
from queue import Empty, SimpleQueue
from threading import Event, Thread
from types import SimpleNamespace

import pytest

from node.line.follower import Follower, Obedience
from node.line.lead import Lead
from node.line.odometer import Odometer
from node.line.position import Led
from node.marks import Marks
from node.mount import Mount
from node.pipeline import Pipeline
from node.recorder import Recorder
from node.screening import Setup
from node.settings import Follower as Enrolled
from node.settings import Leading
from node.sources.cameras.capture import Capture, Quiet
from node.sources.live import LiveSource
from node.threads import in_background
from node.watches import Watches
from protocol.commands import Command, NextRoll
from protocol.keys import KeyPair
from protocol.recipe import Recipe
from protocol.records import RollEnded, RollStarted, Segment
from protocol.roll.summary import summarise
from tests.node.machine import ENCODER
from tests.node.test_pipeline import FOUND, FRAME_UM, SHAPE, WhiteSpots, picture
from tests.waiting import eventually

TWILL = Setup(Recipe("twill", 1, "twill's"), WhiteSpots())


class Box:
    """The parts of a node that place and record."""

    def __init__(self, mount, odometer, store, stack, other_cameras=()):
        self.captures, self.odometer, stopping, answered = SimpleQueue(), odometer, Event(), Future()
        answered.set_result(FOUND)
        source = LiveSource([SimpleNamespace(shape=SHAPE, reports=self.reports)], [mount], ENCODER, odometer)
        self.recorder = Recorder([mount], Marks(store, lambda: 1), other_cameras=other_cameras)
        first, dispatcher = (
            Setup(Recipe("poplin", 1, "poplin's"), WhiteSpots()),
            SimpleNamespace(ask=lambda *_: answered),
        )
        pipeline = Pipeline(source, lambda: first, dispatcher, self.recorder, stopping, Watches())
        self.conductor = pipeline.conductor
        (thread := Thread(target=pipeline.run)).start()
        stack.callback(thread.join)
        stack.callback(stopping.set)
        eventually(lambda: self.conductor.running.setup)

    def reports(self, stopping):
        while not stopping.is_set():
            try:
                yield self.captures.get(timeout=0.05)
            except Empty:
                yield Quiet(0)

    def show(self, at_s, image):
        frames = self.recorder.frames
        self.captures.put(Capture(lambda: image, SHAPE, at_s, frames))
        eventually(lambda: self.recorder.frames > frames)


@contextmanager
def leading(keys, follower_key, address):
    with ExitStack() as stack:
        records = []
        box = Box(Mount("left", 1.0), Odometer(), lambda record, *_: records.append(record), stack, ["right"])
        settings = Leading(address, (Enrolled(follower_key, ("right",)),))
        box.lead = Lead(settings, keys, box.odometer, box.conductor, box.recorder, lambda _: "signed")
        box.records = records
        stack.enter_context(in_background(box.lead, Event()))
        yield box


def run_roll(lead, other, first_picture):
    lead.conductor.obey(Command(f"roll {first_picture}", math.inf, None, NextRoll("R")), TWILL)
    eventually(lambda: getattr(other.conductor.running.roll, "roll_id", "") == f"roll {first_picture}")
    for index in range(3):
        # The cloth stands for each picture, so that no difference between the clocks can move it.
        lead.odometer.note(time.monotonic(), index * FRAME_UM)
        time.sleep(0.2)
        at_s = time.monotonic()
        time.sleep(0.2)
        lead.odometer.note(time.monotonic(), index * FRAME_UM)
        eventually(lambda at_s=at_s: other.odometer.read_at_s > at_s)
        left, right = picture(first_picture + index), picture(first_picture + index + 10)
        left[40, 290] = right[40, 10] = 255 if index == 1 else 0
        lead.show(at_s, left)
        other.show(at_s, right)
    lead.conductor.obey(Command("end", math.inf, f"roll {first_picture}"), TWILL)

    def roll():
        records = lead.records.copy()
        started, ended = (
            next((each for each in records if isinstance(each, kind)), None)
            for kind in (RollStarted, RollEnded)
        )
        summary = summarise(started, ended, [each for each in records if isinstance(each, Segment)])
        return ended and not summary.cloth.awaited_cameras and summary

    return eventually(roll)


def test_two_nodes_give_one_map_also_after_the_lead_has_restarted(tmp_path):
    keys, own_keys = (KeyPair.load_or_create(tmp_path / name) for name in "ab")
    with ExitStack() as stack:
        with leading(keys, own_keys.public, "tcp://127.0.0.1:*") as lead:
            assert lead.lead.trouble == "camera right: its node is silent"
            address, odometer = lead.lead.address, Odometer()
            follower = Follower(
                Led(address=address, public_key=keys.public), own_keys, odometer, lambda: None
            )
            other = Box(Mount("right", 1.0, 280_000), odometer, follower.store, stack)
            recipes = SimpleNamespace(set_up=lambda recipe, *_, **__: Setup(recipe, WhiteSpots()))
            for service in (follower, Obedience(follower, other.conductor, recipes)):
                stack.enter_context(in_background(service, Event()))
            rolls = [run_roll(lead, other, 0)]
        eventually(lambda: follower.trouble)
        with leading(keys, own_keys.public, address) as lead:
            rolls.append(run_roll(lead, other, 20))
    for roll in rolls:
        [defect] = roll.defects
        assert (len(defect.sightings), defect.place.along_um, defect.place.across_um) == (2, 140_000, 290_000)
        assert (roll.length_um, roll.width_um, roll.uninspected) == (3 * FRAME_UM, 580_000, ())


@pytest.mark.parametrize(("camera", "cause"), [(None, "no results"), ("rihgt", "calls a camera 'rihgt'")])
def test_a_follower_that_answers_but_inspects_nothing_is_an_alarm(tmp_path, monkeypatch, camera, cause):
    monkeypatch.setattr("node.line.lead.LATEST_RESULT_S", 0)
    keys, own_keys = (KeyPair.load_or_create(tmp_path / name) for name in "ab")
    with leading(keys, own_keys.public, "tcp://127.0.0.1:*") as lead:
        led, odometer = Led(address=lead.lead.address, public_key=keys.public), Odometer()
        with in_background(follower := Follower(led, own_keys, odometer, lambda: None), Event()):
            eventually(lambda: lead.lead.trouble is None and odometer.run is not None)
            if camera:
                follower.store(Segment(camera, odometer.run, 0, FRAME_UM, None), {}, b"")
            lead.odometer.note(time.monotonic(), 1_000_000)
            eventually(lambda: cause in (lead.lead.trouble or ""))
            follower.store(Segment("right", odometer.run, 0, FRAME_UM, None), {}, b"")
            eventually(lambda: any(isinstance(each, Segment) for each in lead.records))
            assert bool(lead.lead.trouble) == bool(camera)
