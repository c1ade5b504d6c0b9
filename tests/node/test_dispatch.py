"""Dispatchers and their workers, over real sockets, with a stage 2 that gives each crop's mean level."""

import math
from contextlib import ExitStack, closing, nullcontext
from functools import partial
from threading import Event

import numpy as np
import pytest

from engines.vision.cascade import Crop
from node.dispatch import Dispatcher, Lane
from node.lanes import NOT_ENROLLED, Courier, own_worker
from node.threads import in_background
from node.turns import MOST_WAITING_PER_NODE
from node.watches import Watches
from node.worker import MOST_BATCH, Worker
from protocol.examining import FIRST_ROOM, MOST_CROP_BYTES, Examine, Examined, Finding
from protocol.geometry import PixelBox
from protocol.keys import KeyPair
from protocol.sockets import Link, Listener
from protocol.watchdog import Watch
from tests.waiting import PATIENCE_S, eventually

WORKER = KeyPair.generate()
NODES = {name: KeyPair.generate() for name in ("node", "busy", "quiet")}
FOCUS = PixelBox(0, 0, 2, 2)


class MeanLevel:
    def __init__(self, name="", *, held=False, gain=1.0):
        self.name, self.gain, self.batches, self.released = name, gain, [], Event()
        if not held:
            self.released.set()

    def examine(self, crops):
        self.batches.append([int(crop.pixels.mean()) for crop in crops])
        self.released.wait()
        return [Finding(crop.pixels.mean().item() * self.gain, self.name) for crop in crops]


class Floor(ExitStack):
    def listen(self):
        names = {keys.public: name for name, keys in NODES.items()}
        listener = Listener.bind("tcp://127.0.0.1:*", Examine, WORKER, names.get, MOST_CROP_BYTES)
        return self.enter_context(closing(listener))

    def worker(self, stage, engine_id="known", gather_s=0.0):
        listener = self.listen()
        worker = Worker(listener, {engine_id: stage}.__getitem__, lambda _: None, Watch(), 1, gather_s)
        self.enter_context(in_background(worker, Event()))
        self.callback(stage.released.set)
        return listener.address

    def link(self, address, name="node"):
        link = self.enter_context(closing(Link.connect(address, Examined, NODES[name], WORKER.public)))
        eventually(lambda: link.receive(0.05) or not link.trouble)
        return link

    def node(self, *addresses, own=None, timeout_s=PATIENCE_S, is_enrolled=lambda: True):
        """Returns once each lane is connected."""
        dispatcher, own = Dispatcher(timeout_s), own or MeanLevel("own")
        stage_for = {"known": own}.__getitem__
        self.enter_context(own_worker(dispatcher, stage_for, lambda _: None, Event(), Watches(), 1))
        self.callback(own.released.set)
        dispatcher.couriers = []
        for address in addresses:
            link = self.link(address)
            dispatcher.couriers += [
                Courier(dispatcher, "it", partial(nullcontext, link), Watch(), is_enrolled)
            ]
            self.enter_context(in_background(dispatcher.couriers[-1], Event()))
        eventually(lambda: all(lane.connection for lane in dispatcher._lanes))
        return dispatcher


@pytest.fixture
def floor():
    with Floor() as floor:
        yield floor


@pytest.fixture
def never_late(monkeypatch):
    monkeypatch.setattr("node.dispatch.LATE_AFTER_S", PATIENCE_S)


def ask(dispatcher, level, engine_id="known"):
    return dispatcher.ask(engine_id, Crop(np.full((8, 6, 3), level, np.uint8), FOCUS))


def send(link, level, shape=(4, 4), focus=FOCUS, size_bytes=16):
    assert link.send(Examine(level, "known", shape, focus), bytes([level]) * size_bytes)


def answers_on(link, count):
    return [eventually(lambda: link.receive(0.1)) for _ in range(count)]


def findings(answers):
    return [answer.result(PATIENCE_S).finding for answer in answers]


def test_a_flood_is_shared_between_workers_and_each_request_gets_its_own_answer(floor, never_late):
    dispatcher = floor.node(floor.worker(MeanLevel("a")), floor.worker(MeanLevel("b")))
    found = findings([ask(dispatcher, level % 256) for level in range(600)])
    assert [finding.oddness for finding in found] == [level % 256 for level in range(600)]
    assert {finding.flaw_class for finding in found} == {"a", "b"}


def test_work_goes_where_there_is_most_room(never_late):
    dispatcher = Dispatcher(PATIENCE_S)
    lanes = {room: Lane("", reserve=room == 50, wake=lambda: None) for room in (3, 12, 50)}
    for room, lane in lanes.items():
        dispatcher.add(lane)
        dispatcher.exchange(lane, 1)
        dispatcher.exchange(lane, 1, Examined(-1, Finding(), room=room))
    for asked, given in ((9, [0, 9, 0]), (20, [3, 3, 0])):
        for level in range(asked):
            ask(dispatcher, level)
        assert [len(dispatcher.exchange(lane, 1)) for lane in lanes.values()] == given


@pytest.mark.parametrize("survivor", ["b", "own"])
def test_what_a_dead_worker_held_goes_to_another_or_to_the_nodes_own(floor, never_late, survivor):
    doomed = floor.listen()
    others = [floor.worker(MeanLevel("b"))] if survivor == "b" else []
    with in_background(Admitting(doomed), Event()):
        dispatcher = floor.node(doomed.address, *others)
    answers = [ask(dispatcher, level) for level in range(3 * FIRST_ROOM)]
    eventually(lambda: doomed.receive(0.1))
    doomed.close()
    assert findings(answers) == [Finding(level, survivor) for level in range(3 * FIRST_ROOM)]


class Admitting:
    def __init__(self, listener):
        self.listener, self.stopped = listener, Event()
        self.stop = self.stopped.set

    def run(self):
        while not self.stopped.is_set():
            self.listener.receive(0.02)


@pytest.mark.parametrize(
    ("stage", "engine_id", "fault"),
    [
        pytest.param({"held": True}, "known", "late with its answers", id="hung"),
        pytest.param({}, "another", "known", id="lacks-the-engine"),
        pytest.param({"gain": math.nan}, "known", "not finite", id="not-finite"),
    ],
)
def test_a_faulty_worker_costs_no_answer_and_is_named(floor, stage, engine_id, fault):
    dispatcher = floor.node(floor.worker(MeanLevel(**stage), engine_id))
    assert findings([ask(dispatcher, n) for n in range(20)]) == [Finding(n, "own") for n in range(20)]
    eventually(lambda: fault in (dispatcher.couriers[0].trouble or ""))


def test_a_revoked_worker_is_dropped_with_what_it_held(floor, never_late):
    revoked, stage = Event(), MeanLevel("revoked", held=True)
    dispatcher = floor.node(floor.worker(stage), is_enrolled=lambda: not revoked.is_set())
    answer = ask(dispatcher, 1)
    eventually(lambda: stage.batches)
    revoked.set()
    assert findings([answer]) == [Finding(1, "own")]
    assert dispatcher.couriers[0].trouble == f"it: {NOT_ENROLLED}"


def test_no_answer_from_anyone_is_never_a_finding(floor):
    dispatcher = floor.node(floor.worker(MeanLevel(held=True)), own=MeanLevel(held=True), timeout_s=1)
    answers = [ask(dispatcher, level) for level in range(5 * FIRST_ROOM)]
    assert {(a.result().finding, a.result().error) for a in answers} == {(None, "none came in 1 s")}


def test_a_request_that_every_worker_refuses_gives_the_cause(floor):
    dispatcher = floor.node(floor.worker(MeanLevel()))
    failed = ask(dispatcher, 1, "unknown").result()
    assert (failed.finding, failed.error) == (None, "'unknown'")
    assert ask(dispatcher, 2).result().finding.oddness == 2


def test_a_busy_node_cannot_starve_a_quiet_one_and_they_share_batches(floor):
    stage = MeanLevel(held=True)
    address = floor.worker(stage)
    busy, quiet = floor.link(address, "busy"), floor.link(address, "quiet")
    send(busy, 1)
    eventually(lambda: stage.batches)
    # Each node's refusal shows that the worker has read all that the node sent before.
    for link, level in ((busy, 1), (quiet, 2)):
        for _ in range(MOST_WAITING_PER_NODE + 1):
            send(link, level)
        assert "too many" in answers_on(link, 1)[0].error
    stage.released.set()
    assert answers_on(quiet, 1)[0].finding.oddness == 2
    assert stage.batches[1] == [1, 2] * (MOST_BATCH // 2)


def test_a_full_batch_does_not_wait_and_a_bad_crop_spoils_only_itself(floor):
    link = floor.link(floor.worker(MeanLevel(), gather_s=10 * PATIENCE_S))
    send(link, 0, shape=(10**9, 10**9))
    send(link, 1, focus=PixelBox(0, 0, 9, 9))
    send(link, 2, shape=(16,))
    for level in range(3, MOST_BATCH):
        send(link, level)
    found = [answer.finding and answer.finding.oddness for answer in answers_on(link, MOST_BATCH)]
    assert found == [None, None, None, *range(3, MOST_BATCH)]


def test_an_oversized_request_ends_only_its_own_connection(floor):
    stage = MeanLevel()
    address = floor.worker(stage)
    greedy, quiet = floor.link(address, "busy"), floor.link(address, "quiet")
    send(greedy, 1, shape=(2048, 1024), size_bytes=2 * MOST_CROP_BYTES)
    eventually(lambda: greedy.receive(0.05) or greedy.trouble or greedy.connections > 1)
    send(quiet, 2)
    assert (answers_on(quiet, 1)[0].finding.oddness, stage.batches) == (2, [[2]])
