import cv2
import numpy as np
import pytest

from engines.data.web import GeneratedWeb
from node.continuity import Cloth, Continuity, fingerprint

WEB = GeneratedWeb(1, "plain", width_px=512)


def cloth(image, width_px=512):
    return Cloth(0, width_px, 128.0, fingerprint(image))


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
    continuity = Continuity()
    faults = [continuity.width_fault(cloth(FIRST, width_px)) for width_px in widths_px]
    assert [index for index, fault in enumerate(faults) if fault] == faulty
