"""Runs the device flat out for a while, to see what it can keep up."""

import math
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from threading import Event

import numpy as np

from engines.bundle import Engine
from engines.cores import usable_cores
from engines.data.web import GeneratedWeb
from engines.models.detector.infer import DetectorError
from engines.runtimes.device import DeviceError
from engines.vision.cascade import Crop, SecondStage
from node.heat import HeatWatch
from node.sources.frame import Source
from node.standalone import inspect_roll
from node.threads import in_background
from protocol.errors import InputError
from protocol.geometry import PixelBox
from protocol.recipe import Recipe
from rollsight.doctor.report import Report

# The rest is for capture, the disk, the link, a flawed stretch and a warmer day.
SAFE_SHARE = 0.7
# A node's queue rides out a shorter dip than this.
WINDOW_S = 5.0
# Cloth that is not inspected costs little, so more of it than this would flatter the speed.
MOST_UNINSPECTED_SHARE = 0.1
_CROP_PX, _FOCUS = 128, PixelBox(32, 32, 96, 96)


def slowest_rate(readings: Sequence[tuple[float, float]]) -> float:
    """Of (seconds, amount so far) readings: the least amount a second, over stretches of WINDOW_S or more."""
    seconds, amounts = np.transpose(readings)
    windows = max(1, int((seconds[-1] - seconds[0]) / WINDOW_S))
    edges_s = np.linspace(seconds[0], seconds[-1], windows + 1)
    return float((np.diff(np.interp(edges_s, seconds, amounts)) / np.diff(edges_s)).min())


@contextmanager
def watching_heat(report: Report) -> Iterator[None]:
    heat = HeatWatch()
    with in_background(heat, Event()):
        yield
    heat.look()
    if heat.alarm:
        report.add("heat", "fault", f"This machine is {heat.alarm}. Check its fan and the air around it.")
    elif heat.can_tell:
        report.add("heat", "ok", "not throttled")
    else:
        report.add("heat", "warning", "This machine does not report throttling, so there is no heat alarm.")


def soak_line(report: Report, loop: Source, engine: Engine, recipe: Recipe, mm_per_px: float) -> float:
    """The safe m/min of the node's whole pipeline, with stage 2 here, as when no worker answers."""
    readings = [(time.monotonic(), 0.0)]
    roll = inspect_roll(
        loop, engine, recipe, mm_per_px, progress=lambda metres: readings.append((time.monotonic(), metres))
    )
    missed_um: Counter[str] = Counter()
    for segment in roll.segments:
        if segment.uninspected_reason:
            missed_um[segment.uninspected_reason] += segment.to_um - segment.from_um
    if missed_um:
        share = missed_um.total() / sum(segment.to_um - segment.from_um for segment in roll.segments)
        detail = (
            f"{share:.1%} of the cloth was uninspected, mostly for this: {missed_um.most_common(1)[0][0]}"
        )
        if share > MOST_UNINSPECTED_SHARE:
            raise InputError(f"No speed can be stated. {detail}")
        report.add("soak", "warning", detail)
    slowest_m_per_min = 60 * slowest_rate(readings)
    report.mpx_per_s = round(roll.megapixels / roll.seconds, 1)
    lasted = f"{report.mpx_per_s:g} Mpx/s for {roll.seconds:.0f} s"
    steadiness = slowest_m_per_min / (60 * readings[-1][1] / (readings[-1][0] - readings[0][0]))
    report.add("soak", "ok", f"{lasted}, and {steadiness:.0%} of that at its slowest")
    return SAFE_SHARE * slowest_m_per_min


def soak_second_stage(report: Report, engine: Engine, seconds: float) -> None:
    """Every region goes through every model of stage 2, one at a time, which is the worst case."""
    stage, threads = SecondStage(engine), usable_cores()
    stage.load()
    pixels = GeneratedWeb(0, width_px=4 * _CROP_PX, rows_px=_CROP_PX).frame(0)[0][:, _CROP_PX : 2 * _CROP_PX]
    crop = Crop(pixels, _FOCUS, -math.inf if engine.manifest.second_look else None)
    times_s, stopping = [time.monotonic()], Event()

    def examine_until_time(_thread: int) -> None:
        while not stopping.is_set() and times_s[-1] < times_s[0] + seconds:
            stage.examine([crop])
            times_s.append(time.monotonic())

    with ThreadPoolExecutor(threads) as pool:
        try:
            list(pool.map(examine_until_time, range(threads)))
        except (DetectorError, DeviceError) as error:
            raise InputError(f"Stage 2 failed: {error}.") from error
        finally:
            stopping.set()
    rate = slowest_rate([(at_s, count) for count, at_s in enumerate(sorted(times_s))])
    report.regions_per_s = round(rate, 1)
    report.add("soak", "ok", f"{report.regions_per_s:g} regions a second at its slowest")
