"""Judges a feed's newest picture, again and again, and says whether that verdict still holds."""

import itertools
import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from threading import Condition, Event, Thread

from rollsight.view.feeds import Feed, Shot
from rollsight.view.judging import Judge, Reading, Result

LOOK_EVERY_S = 0.01
LONGEST_STOP_S = 3.0

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Sight:
    """A picture, and the reading of that very picture."""

    number: int
    shot: Shot
    reading: Reading
    judged_at: datetime
    judging_s: float


class Watcher:
    def __init__(self, feed: Feed, judge: Judge) -> None:
        self.feed, self.classes = feed, judge.classes
        self._judge = judge
        self._sight: Sight | None = None
        self._failure: str | None = None
        self._changed = Condition()

    @contextmanager
    def running(self) -> Iterator["Watcher"]:
        stopping = Event()
        threads = [
            Thread(target=self._run, args=(work, stopping), name=name, daemon=True)
            for name, work in (("feed", self.feed.run), ("judge", self._judge_newest))
        ]
        for thread in threads:
            thread.start()
        try:
            yield self
        finally:
            stopping.set()
            for thread in threads:
                thread.join(LONGEST_STOP_S)

    def now(self) -> Sight | Result:
        """The sight whose verdict holds at this moment, or else why there is none."""
        sight, newest = self._sight, self.feed.newest
        if self._failure or sight is None:
            return Result("uninspected", self._failure or (newest if isinstance(newest, str) else "judging"))
        objection = self.feed.objection_to(sight.shot)
        return Result("uninspected", objection) if objection else sight

    def wait_for_other_than(self, number: int, most_s: float) -> None:
        def has_news() -> bool:
            return (now.number if isinstance(now := self.now(), Sight) else 0) != number

        with self._changed:
            self._changed.wait_for(has_news, most_s)

    def _run(self, work: Callable[[Event], None], stopping: Event) -> None:
        try:
            work(stopping)
        except Exception as error:
            # Whatever it was, the last verdict must not stay up.
            log.exception("The view has stopped")
            self._failure = f"the view has stopped ({type(error).__name__}). Start it again"

    def _judge_newest(self, stopping: Event) -> None:
        numbers = itertools.count(1)
        while not stopping.wait(LOOK_EVERY_S):
            shot = self.feed.newest
            if isinstance(shot, Shot) and not (self._sight and self._sight.shot is shot):
                began_s = time.monotonic()
                reading = self._read(shot)
                sight = Sight(
                    next(numbers), shot, reading, datetime.now().astimezone(), time.monotonic() - began_s
                )
                with self._changed:
                    self._sight = sight
                    self._changed.notify_all()

    def _read(self, shot: Shot) -> Reading:
        try:
            return self._judge.read(shot.image)
        except Exception as error:
            # One odd frame must not end the view.
            log.exception("Could not judge %s", shot.name)
            return Reading.uninspected(shot.image, f"it could not be judged ({type(error).__name__})")
