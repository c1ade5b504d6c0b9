"""Messages waiting their turn. Senders are served in rotation, and one that is over its rate waits."""

from collections import deque
from dataclasses import dataclass, field

from protocol.messages import Batch, ToHub
from protocol.sockets import Received

# Work is counted in records. A message costs about as much as twenty, and so does each 20 kB.
MESSAGE_COST = 20
BYTES_PER_RECORD = 1_000
# For each sender. It may use a second's worth at once.
MOST_COST_PER_S = 5_000
# A node waits for its answers, and so never comes near these.
MOST_WAITING_MESSAGES = 256
MOST_WAITING_BYTES = 8 << 20


@dataclass
class _Queue:
    messages: deque[Received[ToHub]] = field(default_factory=deque)
    size_bytes: int = 0


class Turns:
    def __init__(self) -> None:
        # Only of senders with something waiting, the next to be served first.
        self._queues: dict[str, _Queue] = {}
        # When each sender will have paid for all that it has been served.
        self._paid_at_s: dict[str, float] = {}

    def __bool__(self) -> bool:
        return bool(self._queues)

    def add(self, received: Received[ToHub]) -> bool:
        """False if its sender has too much waiting already."""
        queue = self._queues.setdefault(received.sender, _Queue())
        if len(queue.messages) >= MOST_WAITING_MESSAGES or queue.size_bytes > MOST_WAITING_BYTES:
            return False
        queue.messages.append(received)
        queue.size_bytes += received.size_bytes
        return True

    def take(self, most_cost: float, now_s: float) -> list[Received[ToHub]]:
        taken = []
        rotation = deque(self._queues)
        while rotation and most_cost > 0:
            sender = rotation.popleft()
            paid_at_s = max(self._paid_at_s.get(sender, now_s), now_s)
            if paid_at_s > now_s + 1:
                continue
            queue = self._queues.pop(sender)
            received = queue.messages.popleft()
            queue.size_bytes -= received.size_bytes
            if queue.messages:
                self._queues[sender] = queue
                rotation.append(sender)
            cost = _cost(received)
            self._paid_at_s[sender] = paid_at_s + cost / MOST_COST_PER_S
            most_cost -= cost
            taken.append(received)
        return taken


def _cost(received: Received[ToHub]) -> float:
    records = len(received.message.entries) if isinstance(received.message, Batch) else 0
    return MESSAGE_COST + max(records, received.size_bytes / BYTES_PER_RECORD)
