"""What a set's images and flaws are like, which sets the scale that a segmenter works at."""

from collections import defaultdict

import cv2
import numpy as np

from engines.data.masked import MaskedSet

# Images are shrunk until the thinnest class is this thick, since every pixel costs time.
THIN_FLAW_PX = 8
MOST_SHRINKING = 4


def usual_side_px(masked: MaskedSet) -> float:
    return float(np.median([max(each.mask.shape) for each in masked.images]))


def finest_scale(masked: MaskedSet) -> float:
    """1, or 1 over a whole number, so that shrinking is a plain mean of pixels."""
    thicknesses_px = defaultdict(list)
    for each in masked.images:
        for index in np.unique(each.mask[each.mask > 0]):
            flaws = (each.mask == index).astype(np.uint8)
            outlines, _ = cv2.findContours(flaws, cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)
            thicknesses_px[index].append(2 * cv2.countNonZero(flaws) / sum(map(len, outlines)))
    thinnest_px = min(np.median(each) for each in thicknesses_px.values())
    return 1 / int(np.clip(thinnest_px // THIN_FLAW_PX, 1, MOST_SHRINKING))
