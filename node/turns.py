"""A worker's waiting requests. Nodes take turns, so a busy one delays only itself."""

import time
from collections import deque

from protocol.examining import MOST_ROOM, Examine
from protocol.sockets import Received

# A node that keeps to its room stays under this, even just after it has reconnected.
MOST_WAITING_PER_NODE = 2 * MOST_ROOM


class Turns:
    def __init__(self) -> None:
        # The node whose turn is next comes first. Each request is kept with its time of arrival.
        self._queues: dict[str, deque[tuple[float, Received[Examine]]]] = {}
        self._count = 0

    def __len__(self) -> int:
        return self._count

    def add(self, request: Received[Examine]) -> bool:
        """False if its node has too many waiting."""
        queue = self._queues.setdefault(request.sender, deque())
        if len(queue) >= MOST_WAITING_PER_NODE:
            return False
        queue.append((time.monotonic(), request))
        self._count += 1
        return True

    def longest_wait_s(self) -> float:
        return time.monotonic() - min(queue[0][0] for queue in self._queues.values())

    def take(self, most: int) -> list[Received[Examine]]:
        """A batch for the engine of the node whose turn it is. Those who share it give one each in turn."""
        engine_id = self._next_engine(next(iter(self._queues)))
        nodes = deque(node for node in self._queues if self._next_engine(node) == engine_id)
        batch: list[Received[Examine]] = []
        while nodes and len(batch) < most:
            queue = self._queues.pop(node := nodes.popleft())
            batch.append(queue.popleft()[1])
            if queue:
                self._queues[node] = queue
                if self._next_engine(node) == engine_id:
                    nodes.append(node)
        self._count -= len(batch)
        return batch

    def _next_engine(self, node: str) -> str:
        return self._queues[node][0][1].message.engine_id
