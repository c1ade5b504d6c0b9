"""Pieces that something else announces: a triggered camera's frames, or a sensor's signals."""

import math
import time
from collections import deque
from collections.abc import Iterable, Iterator
from typing import NoReturn

from engines.vision.images import ImageError
from node.sources.cameras.capture import Capture, Lost, Report
from node.sources.frame import CountLost, Frame
from node.sources.live import DROPPED, INCOMPLETE

NO_SENSOR = "the piece sensor cannot be read"
NO_FRAME_IN_TIME = "the camera gave no frame when the sensor signalled"

# A greater jump in a camera's count is taken for a fault in the count.
MOST_LOST_AT_ONCE = 100
# A frame that was taken longer than this after its signal shows something else.
LATEST_FRAME_S = 0.25
# How long such a frame may take to arrive.
FRAME_WAIT_S = 0.5
# A sensor that goes off for less than this has flickered, as between a zipper's teeth.
LEAST_GAP_S = 0.03


def unseen(reason: str, at_s: float | None, name: str = "") -> Frame:
    """A piece of which there is no picture."""

    def load() -> NoReturn:
        raise ImageError(reason)

    return Frame(name, load, doubt=reason, shape=(), at_s=at_s)


def by_frame(reports: Iterable[Report]) -> Iterator[Frame | CountLost]:
    for report in reports:
        if isinstance(report, Lost):
            yield CountLost(report.reason)
        elif isinstance(report, Capture):
            if (lost := report.frames_lost or 0) > MOST_LOST_AT_ONCE:
                yield CountLost(DROPPED)
            else:
                yield from (unseen(DROPPED, None) for _ in range(lost))
            yield _pictured(report, report.at_s)


def _pictured(capture: Capture, at_s: float) -> Frame:
    if capture.rows_lost:
        return unseen(INCOMPLETE, at_s, capture.name)
    return Frame(capture.name, capture.load, shape=capture.shape, at_s=at_s)


class Sensor:
    """The wiring's thread tells it each reading, and the thread that captures takes the pieces."""

    def __init__(self, delay_s: float) -> None:
        self._delay_s = delay_s
        self._signals_s = deque[float]()
        # A piece that is there at the start may have been counted by the last run.
        self._off_since_s = math.inf
        self.trouble: str | None = None

    def hear(self, is_on: bool | None, now_s: float | None = None) -> None:
        now_s = time.monotonic() if now_s is None else now_s
        self.trouble = NO_SENSOR if is_on is None else None
        if is_on and now_s - self._off_since_s >= LEAST_GAP_S:
            self._signals_s.append(now_s)
        self._off_since_s = min(self._off_since_s, now_s) if is_on is False else math.inf

    def pieces_in(self, reports: Iterable[Report]) -> Iterator[Frame | CountLost]:
        """A lost camera loses no count, since the sensor still tells of each piece."""
        for report in reports:
            if self.trouble:
                yield CountLost(self.trouble)
            while self._signals_s and (after_s := report.at_s - self._signals_s[0] - self._delay_s) >= 0:
                if isinstance(report, Capture) and after_s <= LATEST_FRAME_S:
                    yield _pictured(report, self._signals_s.popleft())
                    break
                if isinstance(report, Lost):
                    yield unseen(report.reason, self._signals_s.popleft())
                elif isinstance(report, Capture) or after_s > FRAME_WAIT_S:
                    yield unseen(NO_FRAME_IN_TIME, self._signals_s.popleft())
                else:
                    break
