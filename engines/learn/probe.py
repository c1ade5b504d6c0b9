"""Finds out how small and faint a flaw an engine can see, by painting some on the article itself."""

import bisect
from collections.abc import Sequence

import cv2
import numpy as np

from engines.arrays import Floats, Image
from engines.vision.light import GOOD_LEVEL, to_levels
from engines.vision.scorer import Scored, Scorer, on_common_scale
from engines.vision.tiles import CELL_PX

# Each shape's length and width in pixels.
SHAPES_PX = ((3, 3), (6, 6), (12, 12), (32, 32), (128, 2))
_DARKER_BY = (0.02, 0.03, 0.05, 0.07, 0.1, 0.15, 0.2, 0.25, 0.3, 0.4, 0.5, 0.6, 0.8)
_FOUND_SHARE = 0.9
_TRIALS = 20
_PATCH_PX = 192

# For each shape, how much darker than the cloth it must be. None if no darkness will do.
Faintest = dict[tuple[int, int], float | None]


def _patches(
    frames: Sequence[Scored], selvedge_px: int, rng: np.random.Generator
) -> list[tuple[Image, float]]:
    patches = []
    for index in rng.integers(len(frames), size=_TRIALS):
        frame = frames[index]
        body, start = frame.cloth.body(selvedge_px), frame.cloth.columns.start
        picture = frame.picture[:, body.start - start : body.stop - start]
        top, left = (rng.integers(max(1, size - _PATCH_PX)) for size in picture.shape)
        patches.append((picture[top : top + _PATCH_PX, left : left + _PATCH_PX], frame.contrast))
    return patches


def _cover(shape: tuple[int, ...], size_px: tuple[int, int], rng: np.random.Generator) -> Floats:
    """An ellipse near the middle, lying along or across."""
    canvas = np.zeros((shape[0] * 4, shape[1] * 4), np.uint8)
    centre = [side * 2 + int(rng.integers(-16, 16)) for side in shape[::-1]]
    cv2.ellipse(canvas, centre, [side * 2 for side in size_px], 90 * int(rng.integers(2)), 0, 360, [255], -1)
    return np.asarray(cv2.resize(canvas, shape[::-1], interpolation=cv2.INTER_AREA) / np.float32(255))


def faintest_flaws(scorer: Scorer, frames: Sequence[Scored], threshold: float) -> Faintest:
    """The faintest of each shape that stage 1 finds nine times in ten."""
    rng, spec = np.random.default_rng(0), scorer.spec
    patches = _patches(frames, spec.look.selvedge_px, rng)

    def faintest(size_px: tuple[int, int]) -> float | None:
        covers = [_cover(picture.shape, size_px, rng) for picture, _ in patches]

        def is_found(darker_by: float) -> bool:
            found = 0
            for (picture, contrast), cover in zip(patches, covers, strict=True):
                flawed = to_levels(
                    picture - darker_by * cover * (picture + np.float32(contrast - GOOD_LEVEL))
                )
                scores = on_common_scale(scorer.raw_scores(flawed), spec.tails)
                near = cv2.dilate(cover, np.ones((17, 17), np.uint8))[::CELL_PX, ::CELL_PX] > 0
                found += bool(scores[near].max() > threshold)
            return found >= _FOUND_SHARE * len(patches)

        index = bisect.bisect_left(_DARKER_BY, True, key=is_found)
        return _DARKER_BY[index] if index < len(_DARKER_BY) else None

    return {size_px: faintest(size_px) for size_px in SHAPES_PX}


def describe(faintest: Faintest, mm_per_px: float | None) -> list[str]:
    def size(pixels: int) -> str:
        return f"{pixels * mm_per_px:.2g} mm" if mm_per_px else f"{pixels} px"

    lines = [
        "At the default sensitivity, the screener alone finds nine in ten of these, painted on this cloth:"
    ]
    for (length_px, width_px), darker_by in faintest.items():
        shape = (
            f"a line {size(width_px)} by {size(length_px)}"
            if length_px > width_px
            else f"a {size(width_px)} spot"
        )
        lines.append(
            f"  {shape}: " + (f"{darker_by:.0%} darker than the cloth" if darker_by else "not found")
        )
    return lines
