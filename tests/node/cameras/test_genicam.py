from pathlib import Path

import genicam
import numpy as np
import pytest
from harvesters.util.pfnc import dict_by_names
from msgspec.structs import replace

from node.sources.cameras.capture import Capture, Lost, Quiet
from node.sources.cameras.gentl.pixels import PixelFormat
from node.sources.cameras.settings import GenICam
from tests.node.cameras.watching import SHAPE, feeding, picture, watching
from tests.waiting import eventually

GREY = picture(1)
BGR = np.broadcast_to(np.uint8([30, 120, 220]), (*SHAPE, 3))


def deep(image, bits):
    return image.astype("<u2") << (bits - 8)


def mosaic(order):
    return np.tile(np.uint8([BGR[0, 0, "BGR".index(c)] for c in order]).reshape(2, 2), (48, 64))


def packed(image, bits):
    stream = np.unpackbits(deep(image, bits)[..., None].view(np.uint8), axis=2, bitorder="little")
    return np.packbits(stream[..., :bits].reshape(len(image), -1), axis=1, bitorder="little")


def gige_packed(image):
    return np.stack([image[:, ::2], 0 * image[:, ::2], image[:, 1::2]], axis=2)


def send_first(camera, pixels, number=1, **how):
    eventually(lambda: camera.send(pixels, number, **how))


@pytest.mark.parametrize(
    ("pixel_format", "sent", "expected"),
    [
        ("Mono8", GREY, GREY),
        *[(f"Mono{bits}", deep(GREY, bits), GREY) for bits in (10, 12, 14, 16)],
        pytest.param("Mono16", deep(GREY // 64, 16), GREY // 64, id="dark-stays-dark"),
        ("Mono10p", packed(GREY, 10), GREY),
        ("Mono12p", packed(GREY, 12), GREY),
        ("Mono12Packed", gige_packed(GREY), GREY),
        *[(f"Bayer{order[:2]}8", mosaic(order), BGR) for order in ("RGGB", "GRBG", "GBRG", "BGGR")],
        ("BayerRG12", deep(mosaic("RGGB"), 12), BGR),
        ("BayerGB12p", packed(mosaic("GBRG"), 12), BGR),
        ("RGB8", BGR[:, :, ::-1], BGR),
        ("BGR8", BGR, BGR),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_every_depth_and_channel_order_gives_one_picture(pixel_format, sent, expected):
    raw = np.ascontiguousarray(sent).view(np.uint8).ravel()
    assert np.array_equal(PixelFormat.of(dict_by_names[pixel_format]).image(raw, *SHAPE), expected)


@pytest.mark.parametrize(
    ("pixel_format", "sent", "expected"),
    [("Mono12p", packed(GREY, 12), GREY), ("BayerRG12", deep(mosaic("RGGB"), 12), BGR)],
    ids=["packed", "bayer"],
)
def test_the_chosen_format_is_set_and_read(rig, pixel_format, sent, expected):
    camera = rig.camera("formats", SHAPE)
    with watching(replace(camera.settings, pixel_format=pixel_format)) as watcher:
        send_first(camera, sent)
        [capture] = watcher.have(1)
    assert capture.shape == expected.shape
    assert np.array_equal(capture.load(), expected)


def test_lost_frames_and_rows_are_told_and_old_rows_never_show(rig):
    camera = rig.camera("lossy", SHAPE)
    with watching(camera.settings) as watcher:
        send_first(camera, GREY, 65_515)
        for number in range(65_516, 65_535):
            camera.send(GREY, number, padding=4)
        camera.send(picture(2), 2, rows_lost=40)
        camera.send(picture(3), 3, rows_lost=10, incomplete=True)
        *whole, short, holed = watcher.have(22)
    assert [each.frames_lost for each in (*whole, short, holed)] == [None, *[0] * 19, 2, 0]
    assert all(np.array_equal(each.load(), GREY) and not each.rows_lost for each in whole)
    assert (short.rows_lost, holed.rows_lost) == (40, SHAPE[0])
    assert np.array_equal(short.load()[:-40], picture(2)[:-40])
    assert not short.load()[-40:].any()
    assert not holed.load().any()


def test_a_line_scan_camera_may_wait_but_is_set_up_again_after_losing_power(rig):
    camera = rig.camera("scan", SHAPE)
    wanted = {"trigger": "line", "trigger_source": "Encoder0", "exposure_us": 80.0, "gain_db": 6.0}
    with watching(replace(camera.settings, timeout_s=0.2, **wanted)) as watcher:
        send_first(camera, GREY)
        [first] = watcher.have(1)
        watcher.next(Quiet, lambda quiet: quiet.at_s > first.at_s + 1.5)
        assert not any(isinstance(each, Lost) for each in watcher.reports)
        camera.unplug()
        watcher.lost("no camera scan")
        camera = rig.camera("scan", SHAPE)
        watcher.next(Quiet)
        send_first(camera, GREY, 2)
        assert watcher.have(2)[1].frames_lost is None
        names = ["TriggerSelector", "TriggerMode", "TriggerSource", "ExposureAuto", "ExposureTime", "Gain"]
        assert [camera.feature(name) for name in names] == ["LineStart", "On", "Encoder0", "Off", 80, 6]


def test_one_camera_is_lost_and_found_while_its_neighbour_loses_nothing(rig):
    left, right = rig.camera("left", SHAPE), rig.camera("right", SHAPE)
    with (
        watching(replace(left.settings, timeout_s=0.3)) as stalled,
        watching(right.settings) as steady,
        feeding(right.send),
    ):
        stalled.lost("no frame for 0.3 s")
        with feeding(left.send):
            stalled.next(Capture)
        steady.next(Capture)
        assert {each.frames_lost for each in steady.captures[1:]} == {0}


@pytest.mark.parametrize(
    ("wrong", "cause"),
    [
        ({"exposure_us": 5.0}, "ExposureTime = 5.0. It takes 10 to 100000"),
        ({"trigger": "frame", "trigger_source": "Line9"}, "Choose from Software, Line1, Encoder0"),
        ({"features": {"Binning": 2}}, "no feature Binning"),
        ({"pixel_format": "YUV422_8"}, "it sends YUV422_8"),
        ({"serial": "other"}, "picky (Rig)"),
        ({"producer": Path("/nowhere.cti")}, "no GenTL producer /nowhere.cti"),
    ],
)
def test_a_setting_that_cannot_be_had_is_named(rig, wrong, cause):
    with watching(replace(rig.camera("picky", SHAPE).settings, **wrong)) as watcher:
        assert cause in watcher.lost()


def test_the_standards_own_reference_producer_streams():
    producer = Path(genicam.__file__).with_name("viky.cti")
    with watching(
        GenICam(producer=producer, serial="0", pixel_format="Mono8", width_px=320, height_px=240)
    ) as watcher:
        captures = watcher.have(3)
    assert captures[0].load().shape[:2] == (240, 320)
    assert captures[0].load().std() > 0
    assert captures[0].number < captures[1].number < captures[2].number
