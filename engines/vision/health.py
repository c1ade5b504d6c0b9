"""Tells when a picture is not fit to judge cloth by."""

import numpy as np

from engines.arrays import Array, Image
from engines.manifest import Look
from engines.vision.survey import STEP_PX, Survey

SMALLEST_SIDE_PX = 32
_DARK_LEVEL = 8
_DARK_SHARE_OF_LEARNED = 0.15
_GLARE_LEVEL = 249
_MOST_LIT_BACKGROUND_SHARE = 0.65
# Less than this much of the cloth dark or glaring is left to the screener, which reports it as a flaw.
_SPOILT_SHARE = 0.15
_BLURRED_SHARE_OF_LEARNED = 0.55
# One direction alone may soften further, as it does when a line-scan camera's cloth slows.
_SMEARED_SHARE_OF_LEARNED = 0.33
_PATCH_STEPS = 64
_OTHER_ARTICLE_GRAIN_RATIO = 3.0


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
    if brightest < _DARK_LEVEL or darkest > _GLARE_LEVEL or grey.min() == grey.max():
        raise UnfitFrameError("blank picture: dark, glaring or all one grey")


def _steps(columns: slice) -> slice:
    return slice(columns.start // STEP_PX, columns.stop // STEP_PX)


def check_exposure(seen: Survey, cloth: slice, learned_level: float) -> None:
    # Glaring cloth looks like a lit background, which could leave a roller to pass for the cloth.
    if (seen.brightness > _GLARE_LEVEL).mean() > _MOST_LIT_BACKGROUND_SHARE:
        raise UnfitFrameError("glare")
    if cloth.stop - cloth.start < SMALLEST_SIDE_PX:
        raise UnfitFrameError("no cloth in the picture")
    brightness = seen.brightness[:, _steps(cloth)]
    if (brightness < max(_DARK_LEVEL, _DARK_SHARE_OF_LEARNED * learned_level)).mean() > _SPOILT_SHARE:
        raise UnfitFrameError("dark picture")
    if (brightness > _GLARE_LEVEL).mean() > _SPOILT_SHARE:
        raise UnfitFrameError("glare")


def sharpness(seen: Survey, cloth: slice) -> Array:
    """(2, patches): the change along and the change across, as fractions of the brightness."""
    steps = _steps(cloth)
    starts = np.arange(0, max(1, steps.stop - steps.start - _PATCH_STEPS // 2), _PATCH_STEPS)
    along, across, brightness = (
        np.add.reduceat(grid[:, steps], starts, axis=1).ravel()
        for grid in (seen.change_along, seen.change_across, seen.brightness)
    )
    return np.asarray(np.stack([along, across]) / (brightness + 1))


def check_focus(seen: Survey, cloth: slice, learned: tuple[float, float]) -> None:
    along, across = sharpness(seen, cloth) / (np.array(learned)[:, None] + 1e-6)
    blurred = (along + across < 2 * _BLURRED_SHARE_OF_LEARNED) | (
        np.minimum(along, across) < _SMEARED_SHARE_OF_LEARNED
    )
    if blurred.mean() > 2 * _SPOILT_SHARE:
        raise UnfitFrameError("blurred picture")


def check_article(grain: float, look: Look) -> None:
    if not 1 / _OTHER_ARTICLE_GRAIN_RATIO < grain / look.grain < _OTHER_ARTICLE_GRAIN_RATIO:
        raise UnfitFrameError("unlike the article: wrong cloth, or wrong pixel size")
