"""Which way the weft, or a knit's courses, lie in a patch of cloth.

Picks differ from each other and repeat, so their power lies on one ray of the spectrum, square to them.
"""

from functools import lru_cache

import cv2
import numpy as np

from engines.arrays import Array, Image
from engines.vision.medians import MAD_TO_SPREAD

PATCH_PX = 256
SMALLEST_PATCH_PX = 96
STEEPEST = 0.2
# Rays beyond the steepest are only the background that a ray must stand out from.
_SLOPES = np.linspace(-0.4, 0.4, 161)
_RIVALS_BEYOND = 0.04
# In cycles a pixel. Below lies the lighting.
_LOWEST, _HIGHEST = 0.04, 0.48
# In spreads of the background.
_LEAST_PROMINENCE = 4.0
_MOST_RIVAL_SHARE = 0.7


@lru_cache(maxsize=8)
def _plan(rows: int, columns: int) -> tuple[Array, Array, Array]:
    """The window, and where each ray crosses each row of the spectrum: columns and rows, (steps, rays)."""
    window = np.outer(np.hanning(rows) ** 0.5, np.hanning(columns) ** 0.5)
    down = np.arange(round(_LOWEST * rows), round(_HIGHEST * rows))[:, None] + 0 * _SLOPES
    across = -down * _SLOPES * columns / rows % columns
    return window.astype(np.float32), across.astype(np.float32), down.astype(np.float32)


def weft_slope(patch: Image) -> float | None:
    """The rows that it falls for each column to the right. None if the grey patch has no clear answer."""
    if min(patch.shape) < SMALLEST_PATCH_PX:
        return None
    window, across, down = _plan(*patch.shape)
    levels = patch.astype(np.float32)
    levels -= cv2.mean(levels)[0]
    spectrum = cv2.dft(levels * window, flags=cv2.DFT_COMPLEX_OUTPUT).view(np.complex64)
    strengths = np.abs(spectrum[: len(patch) // 2, :, 0])
    rays = cv2.remap(strengths, across, down, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP)
    # Each frequency votes, and the logarithm keeps one peak of a twill from outvoting the rest.
    usual = np.sort(rays[:, ::4], axis=1)[:, len(_SLOPES) // 8, None] + 1e-3
    votes = np.log1p(np.square(rays / usual) / 4).sum(axis=0)
    votes -= np.median(votes)
    best = int(votes.argmax())
    rival = votes[np.abs(_SLOPES - _SLOPES[best]) > _RIVALS_BEYOND].max()
    stands_out = votes[best] > _LEAST_PROMINENCE * MAD_TO_SPREAD * np.median(np.abs(votes))
    if abs(_SLOPES[best]) > STEEPEST or not stands_out or rival > _MOST_RIVAL_SHARE * votes[best]:
        return None
    near = slice(best - 4, best + 5)
    return float(np.average(_SLOPES[near], weights=np.maximum(votes[near] - 0.6 * votes[best], 0)))
