"""Live cameras across one web, as one source. Each is placed on its own thread, and holds up no other."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from queue import Empty, SimpleQueue
from threading import Event

from engines.vision.images import ImageError
from node.line.odometer import Odometer
from node.line.position import Position
from node.mount import Mount
from node.sources.cameras.camera import Camera
from node.sources.cameras.capture import Capture, Lost, Quiet
from node.sources.frame import CountLost, Frame, Jump, Passing, Roll, Stopping, unreadable
from node.sources.locating import locator
from node.sources.placing import Placer
from protocol.geometry import UM_PER_M

DROPPED = "the camera dropped frames"
INCOMPLETE = "a frame arrived incomplete"
UNPLACED = "frames came while the odometer had no reading"
NO_FRAMES = "the camera gave no frames"

TICK_S = 0.1
# A frame that is later than this finds its cloth already marked as missed.
LATEST_FRAME_S = 1.0
# A triggered camera's first frame may take this much cloth.
LONGEST_FIRST_FRAME_UM = 2 * UM_PER_M


class Feed:
    """One camera's reports, turned into frames and gaps on the odometer."""

    def __init__(self, index: int, mount: Mount, position: Position, odometer: Odometer) -> None:
        self._index = index
        self._mount = mount
        self._locator = locator(position, odometer, mount.mm_per_px, mount.rows_reversed)
        self._odometer, self._run = odometer, odometer.run
        self._placer: Placer | None = None
        self._taken_at_s = time.monotonic()
        # Since when its frames have been of no use, and the trouble that lasts until one is.
        self._spoilt_from_s = math.inf
        self._spoilt: str | None = None
        # The least that the odometer has read, while there has been no frame.
        self._unseen_from_um = math.inf
        self.trouble: str | None = None

    def take(self, capture: Capture) -> Iterator[Passing]:
        self.trouble, self._taken_at_s = self._spoilt, capture.at_s
        self._starts_afresh()
        if capture.frames_lost:
            self._blame(DROPPED)
        try:
            at_um = (
                None
                if capture.rows_lost and not self._locator.counts_frames
                else self._locator.locate(capture)
            )
        except ImageError as error:
            yield from self._discard(capture, unreadable(error))
            return
        if capture.rows_lost:
            yield from self._discard(capture, INCOMPLETE)
            return
        self.trouble, self._spoilt, self._spoilt_from_s = None, None, math.inf
        if self._starts_afresh() or at_um is None:
            self._blame(UNPLACED)
            return
        mount, at_px = self._mount, self._place_of(at_um)
        if self._placer is None:
            self._placer = Placer(capture.shape[0], at_px, self._index)
            yield Jump(at_px, self._index, self._run)
        name = capture.name or f"{mount.name}#{capture.number}"
        picture = Frame(
            name,
            capture.load,
            0,
            mount.rows_reversed,
            self._locator.doubt,
            self._index,
            capture.shape,
            capture.at_s,
        )
        yield from self._placer.place(picture, at_px)

    def wait(self, report: Quiet | Lost) -> Iterator[Passing]:
        self.trouble = report.reason if isinstance(report, Lost) else self._spoilt
        until_s = report.at_s - LATEST_FRAME_S
        if self.trouble:
            self._blame(self.trouble)
        if self._placer:
            yield from self._placer.release()
        if until_s > self._taken_at_s:
            yield from self._miss(until_s, is_lost=isinstance(report, Lost))

    def _discard(self, capture: Capture, reason: str) -> Iterator[Passing]:
        """A camera that gives only such frames is as good as lost."""
        self._blame(reason)
        self._spoilt_from_s = min(self._spoilt_from_s, capture.at_s)
        if (until_s := capture.at_s - LATEST_FRAME_S) > self._spoilt_from_s:
            self.trouble = self._spoilt = reason
            yield from self._miss(until_s, is_lost=not self._locator.counts_frames)

    def _miss(self, until_s: float, *, is_lost: bool) -> Iterator[Passing]:
        self._blame(self.trouble or NO_FRAMES)
        at_um = self._locator.without_frames(until_s, is_lost)
        if self._starts_afresh() or at_um is None:
            return
        if self._placer:
            yield from self._placer.miss(self._place_of(at_um))
        else:
            self._unseen_from_um = min(self._unseen_from_um, at_um)
            if at_um > self._unseen_from_um + LONGEST_FIRST_FRAME_UM:
                self.trouble = self._spoilt = self._spoilt or NO_FRAMES

    def _starts_afresh(self) -> bool:
        """It does if the lead node has, since it was last asked. A place from before then means nothing."""
        was, self._run = self._run, self._odometer.run
        if was != self._run:
            self._placer, self._unseen_from_um = None, math.inf
        return was != self._run

    def _blame(self, reason: str) -> None:
        if self._placer:
            self._placer.gap_reason = reason

    def _place_of(self, odometer_um: float) -> int:
        return self._mount.rows_px(odometer_um + self._mount.along_um)


class LiveSource:
    live = True
    simulated = False

    def __init__(
        self,
        cameras: Sequence[Camera],
        mounts: Sequence[Mount],
        position: Position,
        odometer: Odometer,
        number: str = "",
    ) -> None:
        """With no `number`, the operator starts each roll."""
        self.cameras, self._mounts, self._position, self._odometer = cameras, mounts, position, odometer
        self._number = number
        # Asked between frames. Once it says so, the roll has ended.
        self.has_ended: Callable[[], bool] = lambda: False
        self._feeds = [Feed(index, mount, position, odometer) for index, mount in enumerate(mounts)]
        self.shape: tuple[int, ...] = cameras[0].shape or (0, 0)

    @property
    def trouble(self) -> str | None:
        """Also while the cloth stands, when no frame is there to show it."""
        for mount, feed in zip(self._mounts, self._feeds, strict=True):
            if trouble := feed.trouble:
                return f"{trouble} (camera {mount.name})" if len(self._feeds) > 1 else trouble
        return self._odometer.alarm

    def rolls(self, stopping: Stopping) -> Iterator[Roll]:
        yield Roll(self._number, self._merged(stopping), self._position.length_from)

    def _merged(self, stopping: Stopping) -> Iterator[Passing]:
        placed, closed, ask_at_s = SimpleQueue[Passing](), Event(), 0.0
        with ThreadPoolExecutor(len(self._feeds), "placing") as threads:
            running = [
                threads.submit(_follow, camera, feed, placed, closed)
                for camera, feed in zip(self.cameras, self._feeds, strict=True)
            ]
            try:
                while not (stopping.is_set() or self.has_ended() or any(each.done() for each in running)):
                    if (now_s := time.monotonic()) >= ask_at_s:
                        ask_at_s = now_s + TICK_S
                        if reason := self._odometer.take_loss(now_s):
                            placed.put(CountLost(reason))
                    try:
                        passing = placed.get(timeout=TICK_S)
                    except Empty:
                        continue
                    if isinstance(passing, Frame) and passing.camera == 0:
                        self.shape = passing.shape or self.shape
                    yield passing
            finally:
                closed.set()
        for each in running:
            each.result()
        # The odometer has counted these, so a roll that ended without them would be short.
        while not (stopping.is_set() or placed.empty()):
            yield placed.get()


def _follow(camera: Camera, feed: Feed, placed: SimpleQueue[Passing], closed: Event) -> None:
    with closing(camera.reports(closed)) as reports:
        for report in reports:
            for passing in feed.take(report) if isinstance(report, Capture) else feed.wait(report):
                placed.put(passing)
