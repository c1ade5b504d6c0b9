from contextlib import ExitStack, closing
from threading import Event

import pytest

from node import uplink
from node.outbox import Outbox
from node.threads import in_background
from node.uplink import Uplink
from protocol.keys import KeyPair
from protocol.messages import (
    Batch,
    Committed,
    Deferred,
    FromHub,
    Hello,
    Holdings,
    Photo,
    Status,
    ToHub,
    Wanted,
)
from protocol.recipe import Recipe
from protocol.records import Segment
from protocol.sockets import Link, Listener
from tests.waiting import eventually

HUB, NODE = KeyPair.generate(), KeyPair.generate()


class Hub:
    """The hub's end of the link, answered by hand."""

    def __init__(self):
        self.listener = Listener.bind("tcp://127.0.0.1:*", ToHub, HUB, {NODE.public: "node"}.get)

    def restart(self):
        self.listener.close()
        self.listener = Listener.bind(self.listener.address, ToHub, HUB, {NODE.public: "node"}.get)

    def next(self, kind, reply=None):
        received = eventually(
            lambda: (each := self.listener.receive(0.1)) and isinstance(each.message, kind) and each
        )
        if reply:
            self.listener.reply(received, reply)
        return received


@pytest.fixture
def line(tmp_path):
    hub, wanted = Hub(), []
    with ExitStack() as stack:
        outbox = stack.enter_context(closing(Outbox(tmp_path / "outbox.sqlite", 10**9)))
        for index in range(3):
            outbox.write(Segment("top", 1, index, index + 1, None), {})
        outbox.sync()
        link = stack.enter_context(closing(Link.connect(hub.listener.address, FromHub, NODE, HUB.public)))
        sender = Uplink(link, outbox, lambda: Status(False, 0), wanted.append)
        stack.enter_context(in_background(sender, Event()))
        yield hub, outbox, wanted
    hub.listener.close()


def sequences(received):
    return [entry.sequence for entry in received.message.entries]


def test_after_a_hub_restart_only_what_it_lacks_is_sent(line):
    hub, outbox, _ = line
    stream, _ = hub.next(Hello, Holdings({})).message.streams
    assert sequences(hub.next(Batch)) == [1, 2, 3]
    hub.restart()
    hub.next(Hello, Holdings({stream: [(1, 2)]}))
    assert sequences(hub.next(Batch, Committed(stream, (3,)))) == [3]
    assert eventually(outbox.all_delivered)


def test_an_unanswered_batch_is_sent_again(line, monkeypatch):
    hub, _, _ = line
    hub.next(Hello, Holdings({}))
    hub.next(Batch)
    monkeypatch.setattr(uplink, "ANSWER_TIMEOUT_S", 0.5)
    while isinstance((received := hub.next(Hello | Batch)).message, Hello):
        hub.listener.reply(received, Holdings({}))
    assert sequences(received) == [1, 2, 3]


def test_live_results_do_not_wait_for_an_unanswered_backlog(line):
    hub, outbox, _ = line
    hub.next(Hello, Holdings({}))
    assert hub.next(Batch).message.backlog
    outbox.write(Segment("top", 1, 3, 4, None), {})
    live = hub.next(Batch).message
    assert (live.sequences, live.backlog) == ((4,), False)


def test_what_the_hub_puts_off_raises_an_alarm_and_comes_again(line):
    hub, outbox, _ = line
    stream, _ = hub.next(Hello, Holdings({})).message.streams
    hub.next(Batch, Deferred(stream, (1, 2, 3), "disk full"))
    again = hub.next(Batch)
    assert sequences(again) == [1, 2, 3]
    assert "the hub cannot store results: disk full" in hub.next(Status).message.alarms
    hub.listener.reply(again, Committed(stream, (1, 2, 3)))
    assert eventually(outbox.all_delivered)
    eventually(lambda: not hub.next(Status).message.alarms)


def test_photos_go_up_and_recipes_come_down(line):
    hub, outbox, wanted = line
    outbox.write(Segment("top", 1, 3, 4, None), {"hash": b"jpeg"})
    _, photos = hub.next(Hello, Holdings({})).message.streams
    assert hub.next(Photo, Committed(photos, (1,))).payload == b"jpeg"
    hub.next(Status, Wanted(Recipe("twill", 2, "id")))
    assert eventually(lambda: wanted) == [Wanted(Recipe("twill", 2, "id"))]
    assert outbox.next_photos() == []


def test_a_hub_that_forgets_without_hanging_up_is_found_out(line, monkeypatch):
    hub, outbox, _ = line
    stream, _ = hub.next(Hello, Holdings({})).message.streams
    hub.next(Batch, Committed(stream, (1, 2, 3)))
    eventually(outbox.all_delivered)
    monkeypatch.setattr(uplink, "HELLO_EVERY_S", 0.5)
    hub.next(Hello, Holdings({stream: [(1, 1)]}))
    assert sequences(hub.next(Batch)) == [2, 3]
