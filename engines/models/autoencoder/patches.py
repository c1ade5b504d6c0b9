"""Squares of good cloth as stage 1 sees it, for the baselines to be fitted on."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from engines.arrays import Floats, Image
from engines.data.noise import Rng, sign
from engines.vision.cloth import find_cloth
from engines.vision.health import UnfitFrameError
from engines.vision.light import GOOD_LEVEL
from engines.vision.selvedge import USUAL_SELVEDGE_PX
from engines.vision.survey import grey_of
from protocol.errors import InputError

# The size of the paper's pictures.
PATCH_PX = 120


def good_patches(frames: Sequence[tuple[str, Image]], count: int, rng: Rng) -> tuple[Floats, float]:
    """(count, 1, 120, 120) evened squares, mirrored at random; and the grain that is their unit."""
    cloths = []
    for _, image in frames:
        # `learn` names the unfit frames afterwards.
        with suppress(UnfitFrameError):
            cloths.append(find_cloth(grey_of(image)))
    grain = float(np.median([cloth.light.grain for cloth in cloths] or [1.0]))
    pictures = []
    for cloth in cloths:
        body, start = cloth.body(USUAL_SELVEDGE_PX), cloth.columns.start
        levels = cloth.evened(GOOD_LEVEL, USUAL_SELVEDGE_PX)[:, body.start - start : body.stop - start]
        picture = (levels / np.float32(GOOD_LEVEL) - 1) / grain
        if min(picture.shape) >= PATCH_PX:
            pictures.append(picture)
    if not pictures:
        raise InputError(f"No frame shows {PATCH_PX} x {PATCH_PX} px of well-lit cloth to learn from.")

    patches = np.empty((count, 1, PATCH_PX, PATCH_PX), np.float32)
    for patch, index in zip(patches, rng.integers(len(pictures), size=count), strict=True):
        top, left = rng.integers(np.array(pictures[index].shape) - PATCH_PX + 1)
        patch[0] = pictures[index][top : top + PATCH_PX, left : left + PATCH_PX][:: sign(rng), :: sign(rng)]
    return patches, grain
