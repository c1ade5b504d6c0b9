"""Each piece is counted once, however it comes."""

import itertools
import time
from threading import Event

import cv2
import numpy as np
import pytest

from node.line.odometer import Odometer
from node.line.position import Triggered
from node.mount import Mount
from node.pieces import scanning
from node.pieces.scanning import CUT_SHORT, LATE_START, TOO_LONG, Scanner
from node.pieces.sources import NO_FRAME_YET, PieceCamera
from node.pieces.triggers import NO_FRAME_IN_TIME, NO_SENSOR, Sensor, by_frame
from node.pieces.viewing import COVERED, NEVER_WHOLE, Viewer
from node.sources.cameras.camera import Camera
from node.sources.cameras.capture import CameraError, Capture, Lost, Quiet
from node.sources.cameras.settings import Usb
from node.sources.frame import CountLost, Frame, Jump, Missed
from node.sources.live import DROPPED, INCOMPLETE, LiveSource

ROWS, COLUMNS = 144, 192
PERIOD_S = 0.04
BELT, PIECE = 170, 60
NOISE = np.random.default_rng(0).integers(0, 6, (ROWS + 7, COLUMNS), np.uint8)


def picture(*boxes, number=0, belt=BELT):
    """Each box is a piece's left, top, width and height."""
    image = np.broadcast_to(belt, (ROWS, COLUMNS)).astype(np.uint8)
    for x, y, width, height in boxes:
        image[max(y, 0) : max(y + height, 0), max(x, 0) : max(x + width, 0)] = PIECE
    return image + NOISE[number % 7 :][:ROWS]


def capture(number, image=None, **fields):
    image = picture(number=number) if image is None else image
    return Capture(image.view, image.shape, number * PERIOD_S, number, name=str(number), **fields)


def filmed(scenes, belt=BELT):
    return [capture(n, picture(*boxes, number=n, belt=belt)) for n, boxes in enumerate(scenes)]


def passing(x=70, width=40, height=50, step=8):
    return [[(x, y, width, height)] for y in range(ROWS, -height - 4 * step, -step)]


def outcomes(pieces):
    """The pixels of piece in each picture, or why there is none."""
    return [
        each.reason if isinstance(each, CountLost) else each.doubt or int((each.load() < 80).sum())
        for each in pieces
    ]


BARE = [[]] * 4
RESTING = [[(70, 40, 40, 50)]] * 30
HAND = [[(0, 50, reach, 20)] for reach in (*range(10, 110, 10), *range(110, 0, -10))]
WHOLE = 40 * 50


@pytest.mark.parametrize(
    ("scenes", "expected"),
    [
        pytest.param(BARE * 5, [], id="bare-belt"),
        pytest.param(passing() * 3, [WHOLE] * 3, id="one-after-another"),
        pytest.param(passing(step=1), [WHOLE], id="creeping"),
        pytest.param(passing(step=36), [WHOLE], id="quick"),
        pytest.param(passing()[:13] + RESTING + passing()[13:], [WHOLE], id="rests-in-view"),
        pytest.param(passing()[:18] + passing()[18:8:-1] + passing()[8:], [WHOLE], id="backs-up"),
        pytest.param(RESTING + BARE + RESTING, [WHOLE] * 2, id="there-at-first-and-put-there"),
        pytest.param(passing()[3:], [WHOLE], id="half-in-at-first"),
        pytest.param(BARE + RESTING + [[]] + RESTING, [WHOLE], id="missing-from-one-picture"),
        pytest.param(
            [a + b for a, b in zip(passing(20), passing(120, 30), strict=True)], [WHOLE, 1500], id="abreast"
        ),
        pytest.param(
            BARE + [[(40, y + 30 * n, 100, 8) for n in range(5)] for y in range(ROWS, -170, -11)],
            [800] * 5,
            id="thin-and-close-and-sideways",
        ),
        pytest.param([[(0, 0, 12, ROWS), *each] for each in passing()], [WHOLE], id="beside-a-rail"),
        pytest.param(BARE + HAND + BARE, [], id="a-hand"),
        pytest.param(BARE + [[(90, 70, 4, 4)]] * 20, [], id="dirt"),
        pytest.param(passing(height=200), [NEVER_WHOLE], id="longer-than-the-view"),
        pytest.param(
            passing(height=200)[:21] + [[(70, -20, 40, 200)]] * 30 + passing(height=200)[21:],
            [NEVER_WHOLE],
            id="longer-than-the-view-and-resting",
        ),
        pytest.param(passing(x=170), [NEVER_WHOLE], id="over-the-side"),
        pytest.param(passing()[:4], [NEVER_WHOLE], id="the-video-ends"),
        pytest.param(BARE + [[(0, 0, COLUMNS, ROWS)]] * 20 + BARE, [ROWS * COLUMNS], id="close-up"),
    ],
)
def test_a_piece_in_view_is_counted_once_and_pictured_whole(scenes, expected):
    assert outcomes(Viewer().pieces_in(filmed(scenes))) == expected


def test_a_moving_piece_is_dated_by_the_middle_of_the_view():
    [piece] = Viewer().pieces_in(filmed(passing()))
    assert passing()[round(piece.at_s / PERIOD_S)] == [(70, 48, 40, 50)]
    assert piece.corner_px == (64, 42)


def test_uneven_and_drifting_light_is_no_piece():
    y, x = np.ogrid[-1 : 1 : ROWS * 1j, -1 : 1 : COLUMNS * 1j]
    scenes = [[]] * 200 + passing()
    lit = (picture(*boxes, belt=200 - 25 * (x * x + y * y) - n / 8) for n, boxes in enumerate(scenes))
    assert outcomes(Viewer().pieces_in(capture(n, image) for n, image in enumerate(lit))) == [WHOLE]


def test_a_gap_in_the_pictures_is_told_unless_it_is_brief():
    brief, long = capture(3, frames_lost=2), capture(40, frames_lost=36)
    reports = [capture(0), brief, long, Lost(2, "camera lost")]
    assert outcomes(Viewer().pieces_in(reports)) == [DROPPED, "camera lost"]


def test_a_picture_of_another_size_is_told():
    [reason] = outcomes(Viewer().pieces_in([capture(0), capture(1, picture()[:99])]))
    assert "another size" in reason


def test_a_belt_that_stays_covered_is_a_trouble_and_a_gap_in_each_lot_that_it_touches():
    viewer, dark = Viewer(), picture(belt=0)
    reports = [capture(0), *(capture(number, dark) for number in (1, 2_000, 2_001)), capture(2_002)]
    troubles = [viewer.trouble for each in viewer.pieces_in(reports) if each == CountLost(COVERED)]
    assert troubles == [COVERED, None]


def test_each_trigger_is_a_piece_even_if_its_frame_is_lost():
    reports = [capture(0), Quiet(1), capture(3, frames_lost=2), capture(4, rows_lost=1), Lost(2, "gone")]
    assert outcomes(by_frame(reports)) == [0, DROPPED, DROPPED, 0, INCOMPLETE, "gone"]


def sensed(*readings, delay_s=0.0):
    sensor = Sensor(delay_s)
    for at_s, is_on in readings:
        sensor.hear(is_on, at_s)
    return sensor


def test_a_sensor_picks_the_next_frame_once_for_each_piece():
    there_at_first, flickering = [(0, True), (0.1, False)], [(0.21, True), (0.22, False), (0.23, True)]
    sensor = sensed(*there_at_first, *flickering, (0.3, False), (0.49, True), delay_s=0.1)
    pieces = sensor.pieces_in(map(capture, range(30)))
    assert [(piece.name, piece.at_s) for piece in pieces] == [("8", 0.21), ("15", 0.49)]


@pytest.mark.parametrize(
    ("reports", "expected"),
    [
        pytest.param([Quiet(1.1), capture(30)], [0], id="the-frame-is-on-its-way"),
        pytest.param([Quiet(1.6)], [NO_FRAME_IN_TIME], id="no-frame"),
        pytest.param([capture(50)], [NO_FRAME_IN_TIME], id="a-later-frame"),
        pytest.param([Lost(1.1, "gone"), Lost(1.2, "gone")], ["gone"], id="camera-lost"),
    ],
)
def test_a_sensed_piece_is_counted_without_its_frame(reports, expected):
    assert outcomes(sensed((0, False), (1, True)).pieces_in(reports)) == expected


def test_a_sensor_that_cannot_be_read_loses_count():
    assert outcomes(sensed((0, None)).pieces_in([capture(0)])) == [NO_SENSOR]


def long_belt():
    """With two pieces, the first with a notch at its top left, and a speck."""
    belt = np.tile(picture(), (7, 1))
    belt[100:500, 30:160] = belt[600:700, 50:90] = belt[800:802, 50:60] = PIECE
    belt[100:140, 30:60] = BELT
    return belt


def scanned(belt, rows=48, overlap=0, reverse=False):
    strips = [belt[top : top + rows] for top in range(0, len(belt) - rows + 1, rows - overlap)]
    return [
        Frame(str(n), (strip[::-1] if reverse else strip).copy, overlap if n else 0, reverse)
        for n, strip in enumerate(strips)
    ]


@pytest.mark.parametrize(
    "how",
    [{}, {"rows": 96, "overlap": 70}, {"overlap": 9, "reverse": True}],
    ids=["abutting", "lapping", "down"],
)
def test_scanned_rows_are_put_together_as_they_lay(how):
    first, second = Scanner().pieces_in(scanned(long_belt(), **how))
    assert outcomes([first, second]) == [400 * 130 - 40 * 30, 100 * 40]
    upright = first.load()[::-1] if how.get("reverse") else first.load()
    assert cv2.norm(upright, long_belt()[94:506]) == 0


@pytest.mark.parametrize(
    ("lost", "expected"),
    [
        pytest.param(1, ["gone", 50_800, 4_000], id="on-bare-belt"),
        pytest.param(2, ["gone", "gone", 4_000], id="where-a-piece-begins"),
        pytest.param(5, ["gone", 4_000], id="within-a-piece"),
        pytest.param(10, ["gone", 4_000], id="where-a-piece-ends"),
    ],
)
def test_lost_rows_leave_no_piece_looking_whole(lost, expected):
    frames = scanned(long_belt())
    frames[lost] = Missed(48, "gone")
    assert outcomes(Scanner().pieces_in(frames)) == expected


@pytest.mark.parametrize(("first_at_px", "gaps"), [(48, []), (5_000, [LATE_START])])
def test_belt_that_ran_before_the_first_frame_is_a_gap(first_at_px, gaps):
    pieces = Scanner().pieces_in([Jump(first_at_px), *scanned(long_belt())])
    assert outcomes(pieces) == [*gaps, 50_800, 4_000]


def test_a_long_gap_within_a_piece_is_told_before_the_camera_is_back():
    pieces = Scanner().pieces_in([*scanned(long_belt())[:5], *[Missed(100, "gone")] * 2])
    assert next(pieces) == CountLost("gone")


def test_a_scanned_piece_that_is_cut_short_or_endless_is_not_judged(monkeypatch):
    assert outcomes(Scanner().pieces_in(scanned(long_belt()[:300]))) == [CUT_SHORT]
    monkeypatch.setattr(scanning, "MOST_PIXELS", 200 * COLUMNS)
    assert outcomes(Scanner().pieces_in(scanned(long_belt()))) == [TOO_LONG, 4_000]


@pytest.mark.parametrize("arrive", ["view", "scan"])
def test_a_live_camera_gives_its_pieces_and_then_says_that_it_is_lost(arrive):
    strips = [frame.load() for frame in scanned(long_belt())]
    images = strips if arrive == "scan" else [each.load() for each in filmed(passing() * 2)]

    def connect():
        yield from (Capture(image.view, image.shape, time.monotonic(), n) for n, image in enumerate(images))
        images.clear()
        raise CameraError("unplugged")

    placed = LiveSource([Camera(Usb(), connect)], [Mount("top", 1.0)], Triggered(), Odometer())
    source = PieceCamera(placed, "top", arrive, Sensor(0))
    assert source.trouble == (NO_FRAME_YET if arrive == "view" else None)
    [lot] = source.rolls(Event())
    *pieces, gap = itertools.islice(lot.frames, 3)
    assert outcomes(pieces) == ([50_800, 4_000] if arrive == "scan" else [WHOLE] * 2)
    assert pieces[0].name.startswith("top#")
    assert (type(gap), source.trouble) == (CountLost, "camera lost: unplugged")
