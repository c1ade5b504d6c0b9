import cv2
import numpy as np
import pytest

from engines.data.web import GeneratedWeb
from node.continuity import Cloth, Continuity, fingerprint

WEB = GeneratedWeb(1, "plain", width_px=512)


def cloth(image, width_px=512, shade=128.0, left_px=0):
    return Cloth(left_px, left_px + width_px, shade, fingerprint(image))


def noisy(image, seed):
    return np.clip(image + np.random.default_rng(seed).normal(0, 2, image.shape), 0, 255).astype(np.uint8)


def jpeg(image):
    return cv2.imdecode(cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, 75])[1], cv2.IMREAD_GRAYSCALE)


FIRST, SECOND = WEB.frame(0)[0], WEB.frame(1)[0]
PERFECT_WEAVE = 128 + 40 * np.outer(np.sin(np.arange(256) * 0.9), np.sin(np.arange(512) * 1.1))


@pytest.mark.parametrize(
    ("before", "after", "repeats"),
    [
        pytest.param(FIRST, FIRST, True, id="identical"),
        pytest.param(noisy(FIRST, 1), noisy(FIRST, 2), True, id="sensor-noise"),
        pytest.param(FIRST, jpeg(FIRST), True, id="jpeg-noise"),
        pytest.param(FIRST, SECOND, False, id="next-stretch"),
        pytest.param(noisy(PERFECT_WEAVE, 1), noisy(PERFECT_WEAVE, 2), False, id="weave-in-step"),
    ],
)
def test_only_the_same_picture_is_a_repeat(before, after, repeats):
    continuity = Continuity()
    assert [continuity.is_repeat(cloth(before)), continuity.is_repeat(cloth(after))] == [False, repeats]


@pytest.mark.parametrize("buffers", [2, 4])
def test_a_camera_that_goes_round_its_buffers_is_frozen(buffers):
    continuity = Continuity()
    frames = [noisy(WEB.frame(index % buffers)[0], index) for index in range(10)]
    assert [continuity.is_repeat(cloth(frame)) for frame in frames] == [False] * buffers + [True] * (
        10 - buffers
    )


@pytest.mark.parametrize(("is_live", "repeats"), [(True, 16), (False, 0)], ids=["camera", "files"])
def test_a_camera_that_goes_round_many_buffers_is_frozen(is_live, repeats):
    continuity, lap = Continuity(), [cloth(WEB.frame(index)[0]) for index in range(16)]
    found = [continuity.is_repeat(each, is_live=is_live) for each in lap * 2]
    assert found == [False] * (32 - repeats) + [True] * repeats


def sudden_changes(cloths, cause):
    faults = map(Continuity().sudden_change, cloths)
    return [index for index, fault in enumerate(faults) if cause in (fault or "")]


@pytest.mark.parametrize(
    ("widths_px", "faulty"),
    [
        pytest.param([1000, 950, 1000, 960, 910, 1000], [], id="wandering-edges"),
        pytest.param([1000, 1000, 600, 1000], [2], id="one-narrow-frame"),
        pytest.param([1000] * 5 + [600] * 30, list(range(5, 35)), id="stays-narrow"),
        pytest.param([1500] + [1000] * 6, [1, 2], id="odd-first-frame"),
        pytest.param(range(1000, 700, -5), [], id="slow-taper"),
    ],
)
def test_a_sudden_loss_of_width_is_a_fault(widths_px, faulty):
    assert sudden_changes((cloth(FIRST, width_px) for width_px in widths_px), "width") == faulty


@pytest.mark.parametrize(
    ("widths_px", "left_px", "faulty"),
    [
        pytest.param([400, 401] * 3 + [388, 388, 400], 50, [6, 7], id="a-strip-of-3-percent"),
        pytest.param([400] * 5 + [388] * 9, 50, [5, 6, 7, 8, 9], id="a-narrower-piece"),
        pytest.param([400] * 5 + [388], 0, [], id="a-shift-with-one-edge-in-view"),
        pytest.param([400] * 5 + [376], 0, [5], id="a-strip-with-one-edge-in-view"),
        pytest.param([400, 390] * 3 + [378], 50, [], id="unsteady-cloth"),
        pytest.param([400] * 5 + [430, 400], 50, [], id="wider"),
    ],
)
def test_a_small_loss_is_told_where_the_width_has_held_steady(widths_px, left_px, faulty):
    assert sudden_changes((cloth(FIRST, each, left_px=left_px) for each in widths_px), "width") == faulty


@pytest.mark.parametrize(
    ("shades", "faulty"),
    [
        pytest.param([120, 122] * 3 + [95, 120], [6], id="one-darker-frame"),
        pytest.param([120] * 5 + [145, 120], [5], id="one-brighter-frame"),
        pytest.param([120] * 5 + [90] * 7 + [120], [5, 6, 7, 8, 9, 12], id="both-ends-of-a-long-band"),
        pytest.param(range(150, 60, -2), [], id="a-fading-lamp"),
        pytest.param([120, 100, 135, 110, 128, 85], [], id="flickering-lamps"),
    ],
)
def test_a_sudden_change_of_shade_is_a_fault(shades, faulty):
    assert sudden_changes((cloth(FIRST, shade=shade) for shade in shades), "shade") == faulty
