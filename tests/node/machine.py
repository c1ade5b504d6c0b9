"""A machine whose time is made up: cameras' reports go through the real placing, and then a real engine."""

from functools import cache
from types import SimpleNamespace

import numpy as np

from benchmarks.rigs.cloth import Lens
from engines.data.web import GeneratedWeb
from node.line.position import OwnMotion, SerialCounter
from node.mount import Mount
from node.sources.camera import odometer_for
from node.sources.cameras.capture import Capture, Lost
from node.sources.frame import CountLost, Roll
from node.sources.live import Feed
from node.standalone import inspect_roll
from protocol.recipe import Recipe
from protocol.roll.summary import summarise

MM_PER_PX, UM_PER_PX = 0.25, 250
PERIOD_S = 0.04
ROWS_PX = 192
ENCODER, MOTION = SerialCounter(port="unused", mm_per_count=0.1), OwnMotion()
ONE = [Mount("top", MM_PER_PX)]
# The middle one lies upstream of the others.
THREE = [
    Mount(name, MM_PER_PX, left_px * UM_PER_PX, along_px * UM_PER_PX)
    for name, left_px, along_px in (("left", 0, -100), ("middle", 224, 0), ("right", 448, -100))
]
LEAD_IN_PX = 100


@cache
def cloth():
    """Of the article that `quick_engine` knows."""
    return GeneratedWeb(7, "plain", 768, 2600).frame(0)[0]


def ride(*steps_px):
    return np.cumsum([0, *np.concatenate(steps_px)])


def ramp(top_px, frames):
    """Speeds up, runs and slows to a stop."""
    return np.minimum(top_px, top_px / 6 * np.minimum(np.arange(frames), np.arange(frames)[::-1]))


class Machine:
    def __init__(self, position, mounts=ONE, web=None):
        self.position, self.mounts, self.odometer = position, mounts, odometer_for(mounts)
        shape = (ROWS_PX, 768 if len(mounts) == 1 else 320)
        self.lenses = [Lens(cloth() if web is None else web, mount, shape) for mount in mounts]
        self.feeds = [Feed(index, mount, position, self.odometer) for index, mount in enumerate(mounts)]
        self.passing, self.number, self.at_px, self.alarms = [], 0, 0, set()
        self.taken, self.were_lost = [None for _ in mounts], set()

    def run(self, places_px, *, counted=True, dropped=(), lost=(), frozen=(), incomplete=()):
        """A picture at each place. `dropped` and `incomplete` are steps; `lost` and `frozen`, cameras."""
        self.were_lost |= {*lost}
        for step, at_px in enumerate(places_px):
            self.number += 1
            at_s = self.number * PERIOD_S
            if self.position == ENCODER:
                self.odometer.advance(at_s, (at_px - self.at_px) * UM_PER_PX * counted)
            self.at_px = at_px
            # In a node each has a thread, and the others wait for the one that feeds the odometer.
            for camera, feed in sorted(enumerate(self.feeds), key=lambda each: each[0] in self.were_lost):
                if camera in lost:
                    self.passing += feed.wait(Lost(at_s, "camera lost: unplugged"))
                elif step not in dropped:
                    self.passing += feed.take(self._capture(camera, camera in frozen, step in incomplete))
            if reason := self.odometer.take_loss(at_s):
                self.alarms.add(reason)
                self.passing.append(CountLost(reason))
        return self

    def _capture(self, camera, is_frozen, is_incomplete):
        last = self.taken[camera]
        image = (
            last.load() if is_frozen else self.lenses[camera].picture((self.at_px + LEAD_IN_PX) * UM_PER_PX)
        )
        lost = last and self.number - last.number - 1
        at_s = self.number * PERIOD_S
        self.taken[camera] = Capture(lambda: image, image.shape, at_s, self.number, lost, 9 * is_incomplete)
        return self.taken[camera]

    def source(self):
        roll = Roll("R", iter(self.passing), self.position.length_from)
        return SimpleNamespace(shape=(0, 0), live=False, simulated=True, rolls=lambda _: [roll])

    def inspected(self, engine):
        return summary_of(self.source(), engine, self.mounts)


def summary_of(source, engine, mounts=()):
    roll = inspect_roll(source, engine, Recipe("poplin", 1, engine.id), MM_PER_PX, mounts=mounts)
    return summarise(roll.started, roll.ended, roll.segments)
