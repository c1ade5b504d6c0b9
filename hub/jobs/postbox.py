"""How a job's files and events lie in Redis, from the hub's side and from a runner's.

Each attempt has a ticket. Its files are one hash, and when that is gone the attempt is over.
"""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from redis import Redis
from rq import Queue
from rq.serializers import JSONSerializer

from hub.jobs.words import Event, Failed, Order

QUEUE_NAME = "rollsight"
JOB_FUNCTION = "hub.jobs.runner.perform"
# What a hub left behind goes by itself. A job that has waited this long is sent again.
KEPT_S = 24 * 3600
# RQ's own time-out is only a backstop: the runner keeps the order's.
RQ_TIMEOUT_LATER_S = 600
RUNNER_IS_GONE_AFTER_S = 15
LARGEST_RESULT_BYTES = 500_000_000
_ORDER, _CLAIMED, _PULSE, _RESULT = "order", "claimed", "pulse", "result"
_RUNNERS = "rollsight:runner:"


class News(NamedTuple):
    events: list[Event]
    # Changes for as long as a runner works on the job.
    pulse: int
    is_in_queue: bool


class Postbox:
    """Any method may raise RedisError."""

    def __init__(self, redis: Redis) -> None:
        # Its annotations cover the asynchronous client too.
        self._redis: Any = redis
        self.queue = Queue(QUEUE_NAME, redis, serializer=JSONSerializer)

    def send(self, ticket: str, order: Order, files: Iterable[tuple[str, Path]]) -> None:
        self._redis.pipeline().hset(_files(ticket), _ORDER, msgspec.json.encode(order)).expire(
            _files(ticket), KEPT_S
        ).execute()
        for name, path in files:
            self._redis.hset(_files(ticket), name, path.read_bytes())
        self.queue.enqueue_call(
            JOB_FUNCTION,
            (ticket,),
            job_id=ticket,
            description=order.kind,
            timeout=order.timeout_s + RQ_TIMEOUT_LATER_S,
            ttl=KEPT_S,
            result_ttl=0,
            failure_ttl=KEPT_S,
        )

    def news(self, ticket: str, events_read: int) -> News | None:
        """None if Redis has forgotten the job."""
        asking = (
            self._redis.pipeline().hexists(_files(ticket), _ORDER).lrange(_events(ticket), events_read, -1)
        )
        is_known, events, pulse, place = (
            asking.hget(_files(ticket), _PULSE).lpos(self.queue.key, ticket).execute()
        )
        return (
            News([_event(each) for each in events], int(pulse or 0), place is not None) if is_known else None
        )

    def result(self, ticket: str) -> bytes:
        fits = self._redis.hstrlen(_files(ticket), _RESULT) <= LARGEST_RESULT_BYTES
        return (self.file(ticket, _RESULT) or b"") if fits else b""

    def withdraw(self, ticket: str) -> None:
        self._redis.unlink(_files(ticket), _events(ticket))
        self.queue.remove(ticket)

    def runners(self) -> list[str]:
        keys = self._redis.scan_iter(f"{_RUNNERS}*", count=1000)
        return sorted(key.decode(errors="replace").removeprefix(_RUNNERS) for key in keys)

    def announce(self, runner: str) -> None:
        self._redis.set(_RUNNERS + runner, b"", ex=RUNNER_IS_GONE_AFTER_S)

    def claim(self, ticket: str) -> bytes | None:
        """The order, for the first that asks, however often the ticket was queued."""
        order: bytes | None = self._redis.hget(_files(ticket), _ORDER)
        return order if order and self._redis.hsetnx(_files(ticket), _CLAIMED, 1) else None

    def file(self, ticket: str, name: str) -> bytes | None:
        content: bytes | None = self._redis.hget(_files(ticket), name)
        return content

    def report(self, ticket: str, events: Sequence[Event], result: bytes | None = None) -> bool:
        """False if the job is no longer wanted."""
        if not self._redis.hexists(_files(ticket), _ORDER):
            return False
        telling = self._redis.pipeline().hincrby(_files(ticket), _PULSE)
        if result is not None:
            telling.hset(_files(ticket), _RESULT, result)
        for event in events:
            telling.rpush(_events(ticket), msgspec.json.encode(event))
        telling.expire(_files(ticket), KEPT_S).expire(_events(ticket), KEPT_S).execute()
        return True


def _files(ticket: str) -> str:
    return f"rollsight:{ticket}:files"


def _events(ticket: str) -> str:
    return f"rollsight:{ticket}:events"


def _event(encoded: bytes) -> Event:
    try:
        event: Event = msgspec.json.decode(encoded, type=Event)
    except msgspec.DecodeError:
        return Failed("The runner sent what this hub cannot read. Give both the same version of rollsight.")
    return event
