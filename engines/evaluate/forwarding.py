"""How much cloth stage 1 sends on, and what that saves."""

import math
import time
from collections.abc import Sequence

import numpy as np
from msgspec import Struct

from engines.arrays import Image
from engines.bundle import Engine
from engines.evaluate.judged import Judged
from engines.evaluate.statistics import Share, share
from engines.vision.cascade import Crop, SecondStage
from engines.vision.regions import WINDOW_PX
from protocol.geometry import PixelBox

TIMED_CROPS = 16
USUAL_MARGIN_PX = 24


class ForwardingFigures(Struct, frozen=True):
    # Images of which any part went to stage 2: the paper's forwarding rate.
    images: Share
    # Shares of the cloth's pixels, in all images and in the good ones.
    cloth: float
    good_cloth: float | None
    # Processor time on this machine. Stage 2's is for each megapixel that it is sent.
    stage_1_ms_per_mpx: float
    stage_2_ms_per_mpx: float
    # Against stage 2 on every pixel: t2 / (t1 + cloth * t2). Reading the images is not counted.
    predicted_speed_up: float


def forwarding_figures(
    judged: Sequence[Judged], stage_1_s: float, stage_2_ms_per_mpx: float
) -> ForwardingFigures | None:
    """`stage_1_s` is the time that screening the inspected images took."""
    inspected = [one for one in judged if one.inspected]
    forwarded = _forwarded_share(inspected)
    if forwarded is None:
        return None
    stage_1_ms_per_mpx = 1000 * stage_1_s / (_cloth_px(inspected) / 1e6)
    return ForwardingFigures(
        images=share(sum(one.prediction.forwarded_px > 0 for one in inspected), len(inspected)),
        cloth=forwarded,
        good_cloth=_forwarded_share([one for one in inspected if not one.flawed]),
        stage_1_ms_per_mpx=stage_1_ms_per_mpx,
        stage_2_ms_per_mpx=stage_2_ms_per_mpx,
        predicted_speed_up=stage_2_ms_per_mpx / (stage_1_ms_per_mpx + forwarded * stage_2_ms_per_mpx),
    )


def _cloth_px(judged: Sequence[Judged]) -> int:
    return sum(one.shape[0] * one.cloth_px for one in judged)


def _forwarded_share(judged: Sequence[Judged]) -> float | None:
    return sum(one.prediction.forwarded_px for one in judged) / _cloth_px(judged) if judged else None


def time_stage_2(engine: Engine) -> float:
    """Milliseconds for each megapixel of windows, on crops of the usual size."""
    side_px = WINDOW_PX + 2 * USUAL_MARGIN_PX
    crop: Image = np.random.default_rng(0).integers(112, 144, (side_px, side_px), np.uint8)
    window = PixelBox(0, 0, WINDOW_PX, WINDOW_PX).moved(USUAL_MARGIN_PX, USUAL_MARGIN_PX)
    # Asking for the second look and then a name, where the engine has both, is the most work a crop gets.
    asked = Crop(crop, window, -math.inf if engine.manifest.second_look else None)
    stage = SecondStage(engine)
    # The first call loads the models.
    stage.examine([asked])
    began_s = time.thread_time()
    stage.examine([asked] * TIMED_CROPS)
    return 1000 * (time.thread_time() - began_s) / (TIMED_CROPS * WINDOW_PX**2 / 1e6)
