import logging
import signal
import time
from itertools import pairwise
from threading import Event
from urllib.parse import quote

import numpy as np
import pytest
from msgspec.structs import replace

from benchmarks.rigs.rtsp import USER, RtspServer
from node.sources.cameras.address import camera_at
from node.sources.cameras.capture import Capture
from node.sources.cameras.drivers import live_camera
from node.sources.cameras.settings import Rtsp
from tests.node.cameras.watching import FRAMES_PER_S, SHAPE, feeding, watching

PASSWORD = "s3cret@:/#%41?x"


def test_colours_keep_their_order_and_lost_frames_are_counted(server):
    red = np.full((*SHAPE, 3), (20, 40, 200), np.uint8)
    with (
        server.publish("gaps", SHAPE, FRAMES_PER_S) as feed,
        watching(feed.settings) as watcher,
        feeding(feed.send, lambda _: red, keeps=lambda number: number % 8 < 6),
    ):
        captures = watcher.have(26)[8:26]
    assert np.abs(captures[0].load().astype(int) - red).max() <= 3
    assert sorted(each.frames_lost for each in captures) == [0] * 15 + [2] * 3


def test_a_stalled_stream_times_out_and_comes_back_while_another_runs(server):
    with (
        server.publish("stalls", SHAPE, FRAMES_PER_S) as stalls,
        server.publish("steady", SHAPE, FRAMES_PER_S) as steady,
        watching(replace(stalls.settings, timeout_s=0.5)) as stalled,
        watching(steady.settings) as running,
        feeding(steady.send),
    ):
        flowing = Event()
        flowing.set()
        with feeding(stalls.send, keeps=lambda _: flowing.is_set()):
            stalled.next(Capture)
            flowing.clear()
            assert "0.5 s" in stalled.lost()
            running.next(Capture)
            flowing.set()
            stalled.next(Capture, lambda capture: capture.frames_lost is None)
        assert {each.frames_lost for each in running.captures[1:]} == {0}


def test_a_server_that_hangs_with_its_socket_open_is_lost():
    with (
        RtspServer() as server,
        server.publish("hangs", SHAPE, FRAMES_PER_S) as feed,
        watching(replace(feed.settings, timeout_s=0.5)) as watcher,
        feeding(feed.send),
    ):
        watcher.next(Capture)
        server.process.send_signal(signal.SIGSTOP)
        try:
            assert "0.5 s" in watcher.lost()
        finally:
            server.process.send_signal(signal.SIGCONT)
        watcher.next(Capture)


def test_frames_of_another_size_are_refused_and_both_sizes_named(server):
    with watching(server.settings("resized")) as watcher:
        with server.publish("resized", SHAPE, FRAMES_PER_S) as feed, feeding(feed.send):
            watcher.next(Capture)
        with server.publish("resized", (64, 80), FRAMES_PER_S) as feed, feeding(feed.send):
            assert "80 x 64 px colour frames where 128 x 96 px colour are expected" in watcher.lost("sends")
    assert {each.shape for each in watcher.captures} == {(*SHAPE, 3)}


def test_a_slow_reader_gets_each_frame_with_the_time_at_which_it_was_taken(server):
    with server.publish("slow", SHAPE, FRAMES_PER_S) as feed, feeding(feed.send):
        reports = live_camera(feed.settings).reports(Event())
        captures = (each for each in reports if isinstance(each, Capture))
        next(captures)
        time.sleep(1.5)
        resumed_s = time.monotonic()
        late = [next(captures) for _ in range(15)]
        reports.close()
    assert late[0].at_s < resumed_s
    assert np.median([b.at_s - a.at_s for a, b in pairwise(late)]) == pytest.approx(
        1 / FRAMES_PER_S, rel=0.01
    )


@pytest.fixture(scope="module")
def guarded():
    with (
        RtspServer(PASSWORD) as server,
        server.publish("guarded", SHAPE, FRAMES_PER_S) as feed,
        feeding(feed.send),
    ):
        yield f"127.0.0.1:{server.port}"


@pytest.mark.parametrize(
    "settings",
    [
        pytest.param(
            lambda host: Rtsp(url=f"rtsp://{host}/guarded", user=USER, password=PASSWORD), id="apart"
        ),
        pytest.param(lambda host: camera_at(f"rtsp://{USER}:{PASSWORD}@{host}/guarded"), id="as-typed"),
        pytest.param(
            lambda host: camera_at(f"rtsp://{USER}:{quote(PASSWORD, '')}@{host}/guarded"), id="encoded"
        ),
    ],
)
def test_a_password_with_symbols_connects(guarded, settings):
    with watching(settings(guarded)) as watcher:
        assert watcher.have(1)[0].shape == (*SHAPE, 3)


@pytest.mark.parametrize(
    ("address", "cause"),
    [
        (f"{USER}:{PASSWORD}wrong@HOST/guarded", "refuses the user or the password"),
        (f"{USER}:{PASSWORD}@HOST/elsewhere?password=s3cret", "cannot be read|no stream"),
    ],
)
def test_a_password_reaches_no_log(guarded, address, cause, caplog, capfd):
    caplog.set_level(logging.DEBUG)
    with watching(settings := camera_at(f"rtsp://{address.replace('HOST', guarded)}")) as watcher:
        reason = watcher.lost()
    assert any(each in reason for each in cause.split("|"))
    assert guarded in caplog.text
    assert "s3cret" not in f"{reason} {caplog.text} {capfd.readouterr()} {settings!r} {settings}"
