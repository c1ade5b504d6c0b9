"""Finds broad patches of another shade or hue. The networks judge by the leather nearby, and miss them."""

import cv2
import numpy as np

from engines.arrays import Array, Floats
from engines.pieces.outline import Leather
from engines.pieces.overview import fitted

BROAD_PX = 80
# The segmenter names a patch if it marks this share of it. Less may be another flaw that lies in it.
LEAST_NAMED_SHARE = 0.2
# As log ratios: how far from the rest of the hide a patch is in brightness, or in hue.
_LEAST_SHADE, _LEAST_HUE = 0.25, 0.12


def usual_logs(leather: Leather) -> Floats:
    """As `Overview.logs`: the colour that the leather would have everywhere if only the light varied."""
    overview = leather.overview
    sample = overview.sampled(leather.solid)
    logs = overview.logs[sample]
    from_median = np.linalg.norm(logs - np.median(logs, axis=0), axis=1)
    return overview.surface(fitted(overview.terms(*sample), logs, from_median)[0])


def broad_patches(leather: Leather) -> Array:
    """Which cells of the overview are in one."""
    overview = leather.overview
    departure = overview.logs - usual_logs(leather)
    shade = departure.mean(axis=2)
    hue = np.linalg.norm(departure - shade[..., None], axis=2)
    is_odd = (np.abs(shade) > _LEAST_SHADE) | (hue > _LEAST_HUE)
    is_odd &= overview.depth_px(leather.solid) > overview.step_px
    # The grain leaves gaps in one that is near the limit.
    is_odd = cv2.medianBlur(is_odd.view(np.uint8), 5)
    _, labels = cv2.connectedComponents(is_odd)
    return np.isin(labels, np.unique(labels[overview.depth_px(is_odd) > BROAD_PX / 2]))
