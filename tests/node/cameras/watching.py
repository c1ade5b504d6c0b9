"""Reads a camera on a thread, as a node does, and keeps all that it reports."""

import itertools
import time
from contextlib import contextmanager
from threading import Event, Thread

import cv2
import numpy as np

from node.sources.cameras.capture import Capture, Lost
from node.sources.cameras.drivers import live_camera
from tests.waiting import eventually

SHAPE = (96, 128)
FRAMES_PER_S = 25


def picture(number, shape=SHAPE):
    noise = np.random.default_rng(number).normal(128, 120, shape)
    return cv2.GaussianBlur(noise, (0, 0), 1.5).clip(0, 255).astype(np.uint8)


class Watcher:
    def __init__(self):
        self.reports = []

    @property
    def captures(self):
        return [each for each in self.reports if isinstance(each, Capture)]

    def next(self, kind, matching=lambda _: True):
        """The first such report from now on."""
        start = len(self.reports)

        def found():
            return next((r for r in self.reports[start:] if isinstance(r, kind) and matching(r)), None)

        return eventually(found)

    def lost(self, cause=""):
        return self.next(Lost, lambda report: cause in report.reason).reason

    def have(self, count):
        eventually(lambda: len(self.captures) >= count)
        return self.captures


@contextmanager
def running(job):
    stopping = Event()
    thread = Thread(target=job, args=[stopping])
    thread.start()
    try:
        yield
    finally:
        stopping.set()
        thread.join()


@contextmanager
def watching(settings):
    watcher, camera = Watcher(), live_camera(settings)

    def read(stopping):
        for report in camera.reports(stopping):
            watcher.reports.append(report)

    with running(read):
        yield watcher


def feeding(send, draw=picture, keeps=lambda number: True):
    def feed(stopping):
        start_s = time.monotonic()
        for number in itertools.count():
            if stopping.wait(start_s + number / FRAMES_PER_S - time.monotonic()):
                return
            if keeps(number):
                send(draw(number), number)

    return running(feed)
