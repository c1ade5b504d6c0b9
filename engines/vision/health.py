"""Tells when a picture is not fit to judge cloth by."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from engines.arrays import Array, Floats, Image
from engines.manifest import Look, View
from engines.vision import weave
from engines.vision.edges import Edges
from engines.vision.survey import BAND_PX, STEP_PX, Survey
from protocol.geometry import PixelBox

UNLIKE = "unlike the article"
FLAGGED_ALL_OVER = "flagged all over: wrong article, or a fault in the picture"
SMUDGED = "blurred picture: part of it shows no texture, as behind a smudge on the lens"

SMALLEST_SIDE_PX = 32
DARK_LEVEL = 8
_DARK_SHARE_OF_LEARNED = 0.15
GLARE_LEVEL = 249
_MOST_LIT_BACKGROUND_SHARE = 0.65
# Less than this much of the cloth dark or glaring is left to the screener, which reports it as a flaw.
SPOILT_SHARE = 0.15
BLURRED_SHARE_OF_LEARNED = 0.55
# One direction alone may soften further, as it does when a line-scan camera's cloth slows.
_SMEARED_SHARE_OF_LEARNED = 0.33
# As when a sensor sends one row again and again.
_STALLED_SHARE_OF_LEARNED = 0.1
_PATCH_STEPS = 64
_OTHER_ARTICLE_GRAIN_RATIO = 3.0
_DIM_SHARE = 0.55
_LEAST_WIDTH_SHARE = 0.6
# From an edge outwards, past the part that is still cloth.
_BEYOND_STEPS = slice(4, 8)
_NOISE_REGULARITY = 0.11


class UnfitFrameError(Exception):
    """The frame cannot be judged. The message is the reason that its stretch is uninspected."""


def check_size(shape: tuple[int, ...]) -> None:
    if min(shape[:2]) < SMALLEST_SIDE_PX:
        raise UnfitFrameError(
            f"picture too small: {shape[1]} x {shape[0]} px, under {SMALLEST_SIDE_PX} a side"
        )


def check_not_blank(grey: Image) -> None:
    """All that can be told with no knowledge of the article."""
    check_size(grey.shape)
    darkest, brightest = np.quantile(grey[::3, ::3], [0.1, 0.9])
    if brightest < DARK_LEVEL or darkest > GLARE_LEVEL or grey.min() == grey.max():
        raise UnfitFrameError("blank picture: dark, glaring or all one grey")


def _steps(columns: slice) -> slice:
    return slice(columns.start // STEP_PX, columns.stop // STEP_PX)


def _share(is_so: Array) -> float:
    return int(np.count_nonzero(is_so)) / is_so.size


def check_exposure(seen: Survey, cloth: slice, learned_level: float) -> None:
    # Glaring cloth looks like a lit background, which could leave a roller to pass for the cloth.
    if _share(seen.brightness > GLARE_LEVEL) > _MOST_LIT_BACKGROUND_SHARE:
        raise UnfitFrameError("glare")
    if cloth.stop - cloth.start < SMALLEST_SIDE_PX:
        raise UnfitFrameError("no cloth in the picture")
    brightness = seen.brightness[:, _steps(cloth)]
    if _share(brightness < max(DARK_LEVEL, _DARK_SHARE_OF_LEARNED * learned_level)) > SPOILT_SHARE:
        raise UnfitFrameError("dark picture")
    if _share(brightness > GLARE_LEVEL) > SPOILT_SHARE:
        raise UnfitFrameError("glare")


def sharpness(seen: Survey, cloth: slice) -> Array:
    """(2, patches): the change along and the change across, as fractions of the brightness."""
    steps = _steps(cloth)
    starts = np.arange(0, max(1, steps.stop - steps.start - _PATCH_STEPS // 2), _PATCH_STEPS)
    sums = np.add.reduceat(seen.grids[..., steps], starts, axis=2).reshape(3, -1)
    return np.asarray(sums[1:] / (sums[0] + 1))


class Focus(NamedTuple):
    # 1 is as sharp as the softest part of the picture was when the article was learned.
    share: float
    # Patches with hardly any texture left. The screener finds nothing odd in those, and would miss a flaw.
    smudges: list[PixelBox]


def check_focus(seen: Survey, cloth: slice, learned: tuple[float, float]) -> Focus:
    along, across = sharpness(seen, cloth) / (np.array(learned)[:, None] + 1e-6)
    both = (along + across) / 2
    blurred = (both < BLURRED_SHARE_OF_LEARNED) | (np.minimum(along, across) < _SMEARED_SHARE_OF_LEARNED)
    if _share(blurred) > 2 * SPOILT_SHARE:
        raise UnfitFrameError("blurred picture")
    is_smudged = (both < _SMEARED_SHARE_OF_LEARNED) | (along < _STALLED_SHARE_OF_LEARNED)
    smudged = np.argwhere(is_smudged.reshape(len(seen.brightness), -1)).tolist()
    first = PixelBox(cloth.start, 0, cloth.start + _PATCH_STEPS * STEP_PX, BAND_PX)
    smudges = [first.moved(patch * first.width, band * first.height) for band, patch in smudged]
    return Focus(float(both.sum() / both.size), smudges)


def shares_of_glare_beyond(seen: Survey, edges: Edges) -> tuple[float, float]:
    """The brightness just beyond the left and the right edge, where 1 is glare. 0 where there is no edge."""
    steps = _steps(edges.inner)
    outwards = (seen.brightness[:, : steps.start][:, ::-1], seen.brightness[:, steps.stop :])
    left, right = (
        float(strip.sum()) / strip.size / GLARE_LEVEL if (strip := side[:, _BEYOND_STEPS]).size else 0.0
        for side in outwards
    )
    return left, right


def check_view(seen: Survey, edges: Edges, frame_width_px: int, view: View) -> None:
    """A fault that reaches the frame's side looks like background. On a known camera, the two can be told."""
    if frame_width_px != view.frame_width_px:
        return
    steps = _steps(edges.inner)
    sides = zip(
        (edges.left_is_seen, edges.right_is_seen),
        view.edges_seen,
        (seen.brightness[:, : steps.start], seen.brightness[:, steps.stop :]),
        strict=True,
    )
    new_backgrounds = [
        beyond for is_seen, was_seen, beyond in sides if is_seen and not was_seen and beyond.size
    ]
    for beyond in new_backgrounds:
        # An unlit machine is dim, but neither dead black nor as bright as cloth.
        if not DARK_LEVEL < np.median(beyond) < _DIM_SHARE * seen.brightness[:, steps].mean():
            raise UnfitFrameError("one side of the picture is black, glaring or blurred")
    glares = shares_of_glare_beyond(seen, edges)
    if any(was_dim and glare > 1 for was_dim, glare in zip(view.dim_beyond, glares, strict=True)):
        raise UnfitFrameError("glare along an edge")
    if (
        not new_backgrounds
        and edges.inner.stop - edges.inner.start < _LEAST_WIDTH_SHARE * view.cloth_width_px
    ):
        raise UnfitFrameError("loss of width: far less cloth in view than when the article was learned")


def _all_and_some(verdicts: Iterator[bool]) -> bool:
    """Good cloth is known by its first patch, and costs no more."""
    return next(verdicts, False) and all(verdicts)


def check_article(spectra: Iterable[Floats], grain: float, look: Look) -> None:
    if not 1 / _OTHER_ARTICLE_GRAIN_RATIO < grain / look.grain < _OTHER_ARTICLE_GRAIN_RATIO:
        raise UnfitFrameError(f"{UNLIKE}: wrong cloth, or wrong pixel size")
    is_noise = (weave.regularity(each) < _NOISE_REGULARITY for each in spectra)
    if look.regularity > 2 * _NOISE_REGULARITY and _all_and_some(is_noise):
        raise UnfitFrameError(f"{UNLIKE}: no weave in the picture")


def is_other_weave(spectra: Iterable[Floats], look: Look) -> bool:
    """It can still be screened, and one odd frame proves little. A run of them is another article."""
    is_other = (weave.distance(weave.signature(each), look.weaves) > look.weave_limit for each in spectra)
    return bool(look.weaves) and _all_and_some(is_other)
