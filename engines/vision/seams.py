"""Tells a sewn seam from a flaw that crosses the cloth, by its stitches."""

from collections.abc import Sequence

import numpy as np

from engines.arrays import Array, Image
from engines.vision.survey import grey_of
from protocol.geometry import PixelBox

LEAST_WIDTH_SHARE = 0.8
LONGEST_MM = 80.0
STITCH_PITCH_MM = (1.5, 8.0)
# The width is judged in up to this many parts, and every one must show the same stitches.
_MOST_PARTS = 4
_NARROWEST_PART_MM = 60
_LEAST_STITCHES_A_PART = 6
_LEAST_PITCH_PX = 4
# In power: over other pitches in the same rows, and over that pitch in the cloth beside them.
_OVER_OTHER_PITCHES = 12.0
_OVER_THE_CLOTH = 25.0
_ROWS_TOGETHER = 3
_CLOTH_ROWS = 24
# A cloth's own repeat, shown up by a missing or doubled pick, is known by this much power beside the band.
_OWN_REPEAT = 6.0


def seam_boxes(
    image: Image, boxes: Sequence[PixelBox], left_px: int, right_px: int, mm_per_px: float
) -> set[PixelBox]:
    """Those of a frame's flagged boxes that are part of a seam."""
    seams = set[PixelBox]()
    short = sorted((box for box in boxes if box.height * mm_per_px <= LONGEST_MM), key=lambda box: -box.width)
    for widest in short[:_MOST_PARTS]:
        band = [
            box for box in short if box.y0 < widest.y1 and widest.y0 < box.y1 and box.width > 2 * box.height
        ]
        is_flagged = np.zeros(image.shape[1], bool)
        for box in band:
            is_flagged[box.x0 : box.x1] = True
        if band and widest not in seams and is_flagged.sum() >= LEAST_WIDTH_SHARE * (right_px - left_px):
            rows = slice(min(box.y0 for box in band), max(box.y1 for box in band))
            if _is_stitched(grey_of(image[:, left_px:right_px]), rows, mm_per_px):
                seams.update(band)
    return seams


def _is_stitched(cloth: Image, rows: slice, mm_per_px: float) -> bool:
    parts = min(max(int(cloth.shape[1] * mm_per_px / _NARROWEST_PART_MM), 2), _MOST_PARTS)
    part_px = cloth.shape[1] // parts
    finest_px, coarsest_px = (pitch / mm_per_px for pitch in STITCH_PITCH_MM)
    pitches = slice(
        max(round(part_px / coarsest_px), _LEAST_STITCHES_A_PART),
        round(part_px / max(finest_px, _LEAST_PITCH_PX)),
    )
    beside = np.concatenate([cloth[: rows.start][-_CLOTH_ROWS:], cloth[rows.stop :][:_CLOTH_ROWS]])
    if (
        pitches.stop - pitches.start < _LEAST_STITCHES_A_PART
        or min(len(beside), rows.stop - rows.start) < _ROWS_TOGETHER
    ):
        return False
    power, usual = _power(cloth[rows], parts, pitches), _power(beside, parts, pitches).mean(axis=0)
    is_own_repeat = usual > _OWN_REPEAT * np.median(usual, axis=1, keepdims=True)
    stands_out = (power > _OVER_OTHER_PITCHES * np.median(power, axis=2, keepdims=True)) & (
        power > _OVER_THE_CLOTH * usual
    )
    # A seam is seldom square to the cloth, so each part may have its stitches in other rows.
    is_seen = (stands_out & ~is_own_repeat).any(axis=0)
    nearly = is_seen[:, 1:] | is_seen[:, :-1]
    return bool(nearly.all(axis=0).any())


def _power(pixels: Image, parts: int, pitches: slice) -> Array:
    """(rows, parts, pitches), each row averaged with its neighbours."""
    part_px = pixels.shape[1] // parts
    levels = pixels[:, : parts * part_px].reshape(len(pixels), parts, part_px).astype(np.float32)
    levels = (levels - levels.mean(axis=2, keepdims=True)) * np.hanning(part_px)
    power = np.abs(np.fft.rfft(levels)[..., pitches]) ** 2
    return np.asarray(np.lib.stride_tricks.sliding_window_view(power, _ROWS_TOGETHER, axis=0).mean(axis=-1))
