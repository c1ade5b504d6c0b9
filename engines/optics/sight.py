"""Figures and advice for whoever is setting a camera's focus, exposure and light."""

import cv2
import numpy as np

from engines.arrays import Array, Image
from engines.vision.survey import grey_of
from protocol.calibration import Sight

CLIPPED_LEVEL = 254
MOST_CLIPPED_SHARE = 0.005
GOOD_LEVELS = (70, 200)
AIMED_LEVEL = 140
LEAST_EVENNESS = 0.6
LEAST_FOCUS_SHARE = 0.5
MOST_SMEAR_PX = 1.0
# A band across the middle is enough, and is quick.
BAND_ROWS_PX = 512
STRETCHES = 16


def sight_of(image: Image) -> Sight:
    top_px = max(0, (len(image) - BAND_ROWS_PX) // 2)
    band = image[top_px : top_px + BAND_ROWS_PX]
    grey = grey_of(band).astype(np.float32)
    # Smoothing first keeps the sensor's noise from passing for detail.
    smooth = cv2.GaussianBlur(grey, (0, 0), 1.0)
    across, along = np.diff(smooth, 2, axis=1), np.diff(smooth, 2, axis=0)
    thirds = zip(*(np.array_split(each, 3, axis=1) for each in (across, along, grey)), strict=True)
    left, middle, right = (100 * _strength(a, b) / max(float(levels.mean()), 1) for a, b, levels in thirds)
    stretches = cv2.resize(grey, (STRETCHES, 1), interpolation=cv2.INTER_AREA)
    return Sight(
        focus=(left, middle, right),
        along_share=_strength(along) / max(_strength(across), 1e-6),
        level=float(grey.mean()),
        clipped_share=float(np.mean(np.atleast_3d(band) >= CLIPPED_LEVEL, axis=(0, 1)).max()),
        evenness=float(stretches.min() / max(stretches.max(), 1)),
    )


def _strength(*details: Array) -> float:
    return float(np.sqrt(sum(np.mean(np.square(each)) for each in details)))


def advice_on(sight: Sight, mm_per_px: float, speed_m_per_min: float, exposure_us: float | None) -> list[str]:
    advice = []
    if sight.clipped_share > MOST_CLIPPED_SHARE:
        advice.append(f"{sight.clipped_share:.1%} of the picture is clipped to white. Shorten the exposure.")
    elif not GOOD_LEVELS[0] <= sight.level <= GOOD_LEVELS[1]:
        fault = (
            "dark: add light, or open the lens"
            if sight.level < AIMED_LEVEL
            else "bright: shorten the exposure"
        )
        advice.append(f"The picture is {fault}. Aim for a level of about {AIMED_LEVEL}.")
    if sight.evenness < LEAST_EVENNESS:
        advice.append(f"The light is uneven: part of the width gets {sight.evenness:.0%} of the best level.")
    for side, focus in zip(("left", "middle", "right"), sight.focus, strict=True):
        if focus < LEAST_FOCUS_SHARE * max(sight.focus):
            advice.append(f"The {side} is softer than the rest. Square the camera, or close the lens a stop.")
    if speed_m_per_min > 0:
        us_per_px = mm_per_px / (speed_m_per_min * 1000 / 60) * 1e6
        limit = f"At {speed_m_per_min:.0f} m/min, expose for at most {MOST_SMEAR_PX * us_per_px:.0f} µs"
        if exposure_us is None:
            advice.append(f"{limit}, or the cloth smears by over a pixel.")
        elif exposure_us > MOST_SMEAR_PX * us_per_px:
            advice.append(
                f"{limit}: at {exposure_us:g} µs the cloth smears by {exposure_us / us_per_px:.1f} px."
            )
    return advice
