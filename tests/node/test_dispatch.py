from contextlib import ExitStack, closing, contextmanager
from threading import Event

import numpy as np
import pytest

from engines.vision.cascade import Crop
from node.dispatch import WINDOW, Dispatcher
from node.threads import in_background
from node.worker import Worker
from protocol.examining import Examine, Examined, Finding
from protocol.geometry import PixelBox
from protocol.keys import KeyPair
from protocol.sockets import Link, Listener
from tests.waiting import PATIENCE_S, eventually

WORKER, NODE = KeyPair.generate(), KeyPair.generate()


class MeanLevel:
    def examine(self, crops):
        return [Finding(oddness=float(crop.pixels.mean())) for crop in crops]


def listen(address="tcp://127.0.0.1:*"):
    return closing(Listener.bind(address, Examine, WORKER, {NODE.public: "node"}.get))


def serve(listener):
    return in_background(Worker(listener, {"known": MeanLevel()}.__getitem__, lambda error: None), Event())


@contextmanager
def dispatching(address, keys=NODE):
    with closing(Link.connect(address, Examined, keys, WORKER.public)) as link:
        dispatcher = Dispatcher(link, PATIENCE_S)
        with in_background(dispatcher, Event()):
            yield dispatcher


def ask(dispatcher, level, engine_id="known"):
    return dispatcher.ask(engine_id, Crop(np.full((8, 6, 3), level, np.uint8), PixelBox(0, 0, 2, 2)))


def test_a_flood_of_requests_each_get_their_own_answer():
    with listen() as listener, serve(listener), dispatching(listener.address) as dispatcher:
        answers = [ask(dispatcher, level % 256) for level in range(600)]
        assert [answer.result().finding.oddness for answer in answers] == [n % 256 for n in range(600)]


def test_what_a_dead_worker_held_goes_to_the_next():
    with ExitStack() as stack:
        with listen() as doomed:
            dispatcher = stack.enter_context(dispatching(doomed.address))
            answers = [ask(dispatcher, level) for level in range(WINDOW + 5)]
            for _ in range(WINDOW):
                eventually(lambda: doomed.receive(0.1))
            assert doomed.receive(0.1) is None
        stack.enter_context(serve(stack.enter_context(listen(doomed.address))))
        assert [answer.result().finding.oddness for answer in answers] == list(range(WINDOW + 5))


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        pytest.param(NODE, "none came in", id="hung-worker"),
        pytest.param(KeyPair.generate(), "does not know this key", id="stranger"),
    ],
)
def test_no_answer_is_never_a_finding(keys, cause):
    with listen() as listener, dispatching(listener.address, keys) as dispatcher:
        answers = [ask(dispatcher, level) for level in range(3 * WINDOW)]
        eventually(lambda: listener.receive(0.1) or cause in (dispatcher.trouble or ""))
        dispatcher.hurry(0)
        assert all(answer.result().finding is None and cause in answer.result().error for answer in answers)


def test_a_request_that_fails_does_not_stop_the_worker():
    with listen() as listener, serve(listener), dispatching(listener.address) as dispatcher:
        failed = ask(dispatcher, 1, "unknown").result()
        assert failed.finding is None
        assert "unknown" in failed.error
        assert ask(dispatcher, 2).result().finding == Finding(oddness=2.0)


def test_a_stopped_dispatcher_leaves_nobody_waiting():
    with listen() as listener, dispatching(listener.address) as dispatcher:
        before = ask(dispatcher, 1)
    assert [answer.result().error for answer in (before, ask(dispatcher, 2))] == ["the node stopped"] * 2
