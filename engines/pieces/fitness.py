"""Tells when a picture is not fit to judge a hide by."""

import numpy as np

from engines.pieces.outline import Leather
from engines.vision.health import BLURRED_SHARE_OF_LEARNED, DARK_LEVEL, GLARE_LEVEL, SPOILT_SHARE

CUT_OFF = "the piece is cut off by the edge of the picture"
CROWDED = "more than one piece in the picture"
PLAIN = "no grain to be seen: an empty belt, or a blurred picture"


def unfit_reason(leather: Leather, least_detail: float) -> str | None:
    """`least_detail` is that of the plainest leather that the engine knows."""
    solid = (leather.inside > 0.5) & (leather.holes <= 0.5)
    sample = leather.overview.sampled(solid)
    brightest, detail = leather.overview.levels[sample].max(axis=1), leather.overview.detail[sample]
    if np.mean(brightest < DARK_LEVEL) > SPOILT_SHARE:
        return "dark picture"
    if np.mean(brightest > GLARE_LEVEL) > SPOILT_SHARE:
        return "glare"
    if np.mean(detail <= BLURRED_SHARE_OF_LEARNED * least_detail) > 2 * SPOILT_SHARE:
        return PLAIN
    return CUT_OFF if leather.is_cut_off else CROWDED if leather.has_company else None
