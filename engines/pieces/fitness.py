"""Tells when a picture is not fit to judge a hide by."""

import numpy as np

from engines.arrays import Array
from engines.models.segmenter.spec import SegmenterSpec
from engines.pieces.outline import Leather
from engines.pieces.patches import BROAD_PX
from engines.vision.health import BLURRED_SHARE_OF_LEARNED, DARK_LEVEL, GLARE_LEVEL, SMUDGED, SPOILT_SHARE

CUT_OFF = "the piece is cut off by the edge of the picture"
CROWDED = "more than one piece in the picture"
PLAIN = "no grain to be seen: an empty belt, or a blurred picture"
NOISY = "far rougher than any leather that the engine knows: noise, or another material"

_NOISY_RATIO = 2.0
# Of the rest of the hide's detail. Neither network finds anything odd in a blur, so it would hide a flaw.
_SMUDGED_SHARE = 0.35


def unfit_reason(
    leather: Leather, patches: Array, spec: SegmenterSpec, mm_per_px: float | None
) -> str | None:
    # Any other pixel size loses some of the grain.
    least_detail = spec.least_detail * min(zoom := spec.zoom(mm_per_px), 1 / zoom)
    sample = leather.overview.sampled(leather.solid)
    levels, detail = leather.overview.levels[sample], leather.overview.detail[sample]
    if np.mean(levels.max(axis=1) < DARK_LEVEL) > SPOILT_SHARE:
        return "dark picture"
    # A bright dye may fill one channel, and still show its grain in the others.
    if np.mean(np.median(levels, axis=1) > GLARE_LEVEL) > SPOILT_SHARE:
        return "glare"
    if np.mean(detail <= BLURRED_SHARE_OF_LEARNED * least_detail) > 2 * SPOILT_SHARE:
        return PLAIN
    if np.mean(detail > _NOISY_RATIO * spec.most_detail) > 2 * SPOILT_SHARE:
        return NOISY
    is_smudged = leather.solid & ~patches & (leather.overview.detail < _SMUDGED_SHARE * np.median(detail))
    if is_smudged.any() and leather.overview.depth_px(is_smudged).max() > BROAD_PX / 2:
        return SMUDGED
    return CUT_OFF if leather.is_cut_off else CROWDED if leather.has_company else None
