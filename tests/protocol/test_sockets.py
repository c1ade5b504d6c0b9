import time
from contextlib import closing

import pytest

from protocol import codec
from protocol.errors import InputError
from protocol.keys import KeyPair
from protocol.messages import Committed, FromHub, Photo, ToHub
from protocol.sockets import Link, Listener, in_process
from protocol.sockets.end import MOST_FRAME_BYTES
from tests.waiting import eventually

HUB, NODE = KeyPair.generate(), KeyPair.generate()


@pytest.fixture
def enrolled():
    return {NODE.public: "loom-1"}


@pytest.fixture
def listener(enrolled):
    with closing(Listener.bind("tcp://127.0.0.1:*", ToHub, HUB, enrolled.get)) as listener:
        yield listener


@pytest.fixture
def link(listener):
    with closing(Link.connect(listener.address, FromHub, NODE, HUB.public)) as link:
        yield link


def pump(listener, link, until):
    """Turns both ends until the condition holds, and returns what the listener received."""
    received = []
    give_up_s = time.monotonic() + 60
    while not until(received):
        assert time.monotonic() < give_up_s, link.trouble
        link.receive(0.01)
        if message := listener.receive(0.01):
            received.append(message)
    return received


def deliver(listener, link, message, payload=None):
    pump(listener, link, lambda _: link.send(message, payload))
    return pump(listener, link, bool)[0]


def test_the_sender_is_named_by_its_key_and_gets_the_reply(listener, link):
    received = deliver(listener, link, Photo("abc"), b"jpeg")
    assert (received.sender, received.message, received.payload) == ("loom-1", Photo("abc"), b"jpeg")
    listener.reply(received, Committed("abc", ()))
    assert next(filter(None, (link.receive(1) for _ in range(60)))) == Committed("abc", ())


def test_a_stranger_is_refused_until_enrolled(listener, enrolled):
    stranger = KeyPair.generate()
    with closing(Link.connect(listener.address, FromHub, stranger, HUB.public)) as link:
        assert pump(listener, link, lambda _: "does not know this key" in link.trouble) == []
        assert not link.send(Photo("abc"))
        enrolled[stranger.public] = "loom-2"
        assert deliver(listener, link, Photo("abc")).sender == "loom-2"


def test_a_listener_with_another_key_is_not_trusted(listener):
    with closing(Link.connect(listener.address, FromHub, NODE, KeyPair.generate().public)) as link:
        pump(listener, link, lambda _: "public key" in link.trouble)
        assert link.connections == 0


def test_a_bad_message_is_dropped_and_the_next_gets_through(listener, link):
    pump(listener, link, lambda _: link.send(Committed("wrong way", ())))
    assert deliver(listener, link, Photo("abc")).message == Photo("abc")


def test_an_oversized_frame_costs_only_that_connection(listener, link):
    pump(listener, link, lambda _: link.send(Photo("huge"), bytes(MOST_FRAME_BYTES + 1)))
    assert pump(listener, link, lambda _: link.connections == 2) == []
    assert deliver(listener, link, Photo("abc")).message == Photo("abc")


def test_a_link_finds_a_restarted_listener(enrolled):
    first = Listener.bind("tcp://127.0.0.1:*", ToHub, HUB, enrolled.get)
    with closing(Link.connect(first.address, FromHub, NODE, HUB.public)) as link:
        deliver(first, link, Photo("before"))
        first.close()
        with closing(Listener.bind(first.address, ToHub, HUB, enrolled.get)) as second:
            pump(second, link, lambda _: link.connections == 2)
            assert deliver(second, link, Photo("after")).message == Photo("after")


def test_a_taken_port_is_named(listener):
    with pytest.raises(InputError, match=f"{listener.address}: Address already in use"):
        Listener.bind(listener.address, ToHub, HUB, {}.get)


def test_threads_need_no_keys_and_can_wake_each_other():
    listener, link = in_process(ToHub, FromHub)
    with closing(listener), closing(link):
        assert deliver(listener, link, Photo("abc")).message == Photo("abc")
        link.wake()
        assert link.receive(3600) is None


def test_revoking_a_key_ends_its_connection_though_it_is_silent(listener, link, enrolled):
    deliver(listener, link, Photo("abc"))
    enrolled.clear()
    assert pump(listener, link, lambda _: "does not know this key" in (link.trouble or "")) == []


def test_a_message_of_too_many_frames_costs_only_that_connection(listener, link):
    deliver(listener, link, Photo("abc"))
    link._socket.send_multipart([b""] * 1_000)
    assert pump(listener, link, lambda _: link.connections == 2) == []
    assert deliver(listener, link, Photo("abc")).message == Photo("abc")


def test_a_peer_is_cut_off_once_it_has_sent_more_than_is_held_for_it(enrolled):
    """ZeroMQ shows no part of a message until its last frame, so nothing is received here at all."""
    with (
        closing(
            Listener.bind("tcp://127.0.0.1:*", ToHub, HUB, enrolled.get, most_frame_bytes=1 << 16)
        ) as listener,
        closing(Link.connect(listener.address, FromHub, NODE, HUB.public)) as link,
        closing(Link.connect(listener.address, FromHub, NODE, HUB.public)) as other,
    ):
        deliver(listener, other, Photo("abc"))
        deliver(listener, link, Photo("abc"))
        link._socket.send_multipart([bytes(60_000)] * 100)
        eventually(lambda: link.receive(0.05) or link.trouble)
        for _ in range(40):
            assert deliver(listener, other, Photo("abc"), bytes(60_000)).payload.nbytes == 60_000
        assert other.connections == 1


@pytest.mark.parametrize(("node_version", "advice"), [(3, None), (2, None), (1, "this end"), (4, "the peer")])
def test_a_listener_answers_its_own_version_and_the_one_before(enrolled, monkeypatch, node_version, advice):
    monkeypatch.setattr(codec, "VERSION", 3)
    with closing(Listener.bind("tcp://127.0.0.1:*", ToHub, HUB, enrolled.get)) as listener:
        monkeypatch.setattr(codec, "VERSION", node_version)
        with closing(Link.connect(listener.address, FromHub, NODE, HUB.public)) as link:
            if advice:
                pump(listener, link, lambda _: link.send(Photo("abc")))
                assert pump(listener, link, lambda _: f"upgrade {advice}" in (link.trouble or "")) == []
            else:
                listener.reply(deliver(listener, link, Photo("abc")), Committed("abc", ()))
                assert eventually(lambda: link.receive(0.1)) == Committed("abc", ())
