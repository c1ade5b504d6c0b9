"""Stage 2 as a service. It keeps nothing about nodes or rolls, so any worker can answer any request."""

from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait

import numpy as np

from engines.vision.cascade import Crop, SecondStage
from node.threads import usable_cores
from protocol.examining import Examine, Examined
from protocol.sockets import Listener, Received

# Beyond this, requests wait in the socket, where each node has a bounded queue and an equal turn.
MOST_REQUESTS_IN_HAND = 32
TICK_S = 0.5


class Worker:
    def __init__(
        self,
        listener: Listener[Examine],
        stage_for: Callable[[str], SecondStage],
        on_failure: Callable[[Exception], None],
    ) -> None:
        """`stage_for` takes an engine's id. It and `on_failure` are called from several threads."""
        self._listener = listener
        self._stage_for = stage_for
        self._on_failure = on_failure
        self._stopped = False

    def run(self) -> None:
        in_hand: dict[Future[Examined], Received[Examine]] = {}
        with ThreadPoolExecutor(usable_cores(), "examine") as pool:
            while not self._stopped:
                if len(in_hand) >= MOST_REQUESTS_IN_HAND:
                    wait(in_hand, TICK_S, FIRST_COMPLETED)
                elif request := self._listener.receive(TICK_S):
                    answer = pool.submit(self._examine, request.message, request.payload)
                    answer.add_done_callback(lambda _: self._listener.wake())
                    in_hand[answer] = request
                for answer in [answer for answer in in_hand if answer.done()]:
                    self._listener.reply(in_hand.pop(answer), answer.result())
            pool.shutdown(cancel_futures=True)

    def stop(self) -> None:
        self._stopped = True
        self._listener.wake()

    def _examine(self, request: Examine, pixels: memoryview) -> Examined:
        try:
            crop = Crop(
                np.frombuffer(pixels, np.uint8).reshape(request.shape), request.focus, request.least_oddness
            )
            [finding] = self._stage_for(request.engine_id).examine([crop])
        # Whatever went wrong with one crop, its node must hear of it and the rest must be served.
        except Exception as error:
            self._on_failure(error)
            return Examined(request.request_id, None, str(error) or type(error).__name__)
        return Examined(request.request_id, finding)
