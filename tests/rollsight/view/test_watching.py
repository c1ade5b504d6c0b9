"""A verdict is on the newest frame, and is taken down when it may no longer hold."""

import itertools
import time
from contextlib import contextmanager
from threading import Event

import av
import cv2
import numpy as np
import pytest

from node.sources.cameras.camera import Camera
from node.sources.cameras.capture import CameraError, Capture
from node.sources.cameras.settings import Usb
from protocol.errors import InputError
from rollsight.view import feeds
from rollsight.view.feeds import LiveFeed, Shot, open_feed
from rollsight.view.judging import Reading, Result
from rollsight.view.watcher import Sight, Watcher
from tests.waiting import eventually


class PassesAll:
    """Only the feed can take its verdict down. It can be held up, or made to fail."""

    classes = ()

    def __init__(self):
        self.may_go_on, self.seen, self.error = Event(), [], None
        self.may_go_on.set()

    def read(self, image):
        self.seen.append(image)
        self.may_go_on.wait()
        if self.error:
            raise self.error
        return Reading(Result("good", "no flaw found"), np.zeros(image.shape[:2], np.uint8))


class Webcam:
    def __init__(self):
        self.fault, self.number = None, 0

    def connect(self):
        for self.number in itertools.count(self.number + 1):  # noqa: B020
            time.sleep(0.02)
            if self.fault == "unplugged":
                raise CameraError("it is unplugged")
            seed = self.number % 3 if self.fault == "frozen" else self.number
            image = np.random.default_rng(seed).integers(0, 256, (32, 32), np.uint8)
            rows_lost = 8 if self.fault == "incomplete" else 0
            capture = Capture(image.view, image.shape, time.monotonic(), self.number, rows_lost=rows_lost)
            yield None if self.fault == "silent" else capture


@contextmanager
def watching(feed):
    judge = PassesAll()
    with Watcher(feed, judge).running() as watcher:
        try:
            yield watcher, judge
        finally:
            judge.may_go_on.set()


def sight_of(watcher, is_wanted=lambda sight: True):
    return eventually(lambda: isinstance(now := watcher.now(), Sight) and is_wanted(now) and now)


def withdrawn_for(watcher, cause):
    return eventually(lambda: isinstance(now := watcher.now(), Result) and cause in now.reason and now)


@pytest.fixture
def live(monkeypatch):
    monkeypatch.setattr(feeds, "MOST_SILENCE_S", 0.4)
    webcam = Webcam()
    with watching(LiveFeed(Camera(Usb(), webcam.connect))) as (watcher, judge):
        sight_of(watcher)
        yield webcam, watcher, judge


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("unplugged", "camera lost"),
        ("frozen", "frozen"),
        ("silent", "sent nothing"),
        ("incomplete", "incomplete"),
    ],
)
def test_a_faulty_camera_takes_the_pass_down_until_it_is_mended(live, fault, cause):
    webcam, watcher, _ = live
    webcam.fault = fault
    assert withdrawn_for(watcher, cause).verdict == "uninspected"
    mended_at_s, webcam.fault = time.monotonic(), None
    assert sight_of(watcher).shot.at_s > mended_at_s


def test_a_slow_judge_skips_to_the_newest_frame(live):
    webcam, watcher, judge = live
    judge.may_go_on.clear()
    held_at = webcam.number
    eventually(lambda: isinstance(shot := watcher.feed.newest, Shot) and int(shot.name[6:]) > held_at + 20)
    judged = len(judge.seen)
    judge.may_go_on.set()
    eventually(lambda: len(judge.seen) > judged + 1)
    passed_by = [np.random.default_rng(held_at + n).integers(0, 256, (32, 32), np.uint8) for n in range(20)]
    assert sum(np.array_equal(seen, old) for seen in list(judge.seen) for old in passed_by) <= 2


def test_a_judge_that_hangs_loses_its_verdict(live):
    _, watcher, judge = live
    judge.may_go_on.clear()
    watcher.feed.most_age_s = 0.5
    assert withdrawn_for(watcher, "no picture was judged").verdict == "uninspected"


def test_a_frame_that_breaks_the_judge_is_not_judged_and_the_next_is(live):
    _, watcher, judge = live
    judge.error = ZeroDivisionError()
    assert (
        "ZeroDivision"
        in sight_of(watcher, lambda now: now.reading.result.verdict != "good").reading.result.reason
    )
    judge.error = None
    sight_of(watcher, lambda now: now.reading.result.verdict == "good")


def test_a_video_plays_again_after_its_end(tmp_path):
    with av.open(tmp_path / "hides.MP4", "w", format="mp4") as film:
        stream = film.add_stream("mpeg4", 10, width=64, height=64)
        for level in (40, 120, 200):
            film.mux(stream.encode(av.VideoFrame.from_ndarray(np.full((64, 64), level, np.uint8), "gray")))
        film.mux(stream.encode())
    with watching(open_feed(str(tmp_path / "hides.MP4"))) as (watcher, _):
        last = sight_of(watcher, lambda now: now.shot.name == "hides.MP4#2")
        first = sight_of(watcher, lambda now: now.shot.name == "hides.MP4#0")
    assert (last.shot.image.mean(), first.shot.image.mean()) == pytest.approx((200, 40), abs=4)


def test_a_watched_folder_shows_each_new_file_whatever_its_size_or_content(tmp_path):
    with watching(open_feed(f"watch:{tmp_path}")) as (watcher, _):
        # What is there before the folder is first listed is left alone.
        names = itertools.count()
        eventually(
            lambda: (
                cv2.imwrite(tmp_path / f"{next(names)}.png", np.zeros((8, 8), np.uint8))
                and isinstance(watcher.now(), Sight)
            )
        )
        for name, side_px in (("larger.png", 16), ("same-again.png", 8)):
            cv2.imwrite(tmp_path / name, np.zeros((side_px, side_px), np.uint8))
            assert len(sight_of(watcher, lambda now, name=name: now.shot.name == name).shot.image) == side_px


def test_a_damaged_file_in_a_folder_does_not_keep_the_last_ones_pass(tmp_path):
    cv2.imwrite(tmp_path / "2.png", np.zeros((8, 8), np.uint8))
    (tmp_path / "10.png").write_bytes(b"cut")
    with watching(open_feed(str(tmp_path))) as (watcher, _):
        assert sight_of(watcher).shot.name == "2.png, 1 of 2"
        watcher.feed.step(1)
        assert withdrawn_for(watcher, "10.png is cut off").verdict == "uninspected"


@pytest.mark.parametrize(
    ("name", "cause"), [("a.png", "cut off"), ("a.mp4", "cannot be read"), ("a.heic", "HEIC")]
)
def test_a_file_that_cannot_be_shown_is_refused_at_the_start(tmp_path, name, cause):
    (tmp_path / name).write_bytes(b"cut")
    with pytest.raises(InputError, match=cause):
        open_feed(str(tmp_path / name))
