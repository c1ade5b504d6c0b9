"""New image-and-mask pairs: real flaws blended onto sound leather."""

import cv2
import numpy as np

from engines.arrays import Array, Image
from engines.data.noise import Rng
from engines.models.segmenter.prepare import sound_leather

# How much leather comes along around a flaw. It varies, so that the join does not give the outline away.
SURROUNDINGS_PX = (4, 20)


def pasted(host: Image, host_mask: Image, donor: Image, donor_mask: Image, rng: Rng) -> tuple[Image, Image]:
    """The host with each of the donor's flaws that lands on sound leather. All are the same size.

    A flaw keeps its ratio to the leather around it, and so takes on the host's colour and light.
    """
    reach_px = rng.uniform(*SURROUNDINGS_PX)
    distances_px = cv2.distanceTransform((donor_mask == 0).astype(np.uint8), cv2.DIST_L2, 3)
    _, patches = cv2.connectedComponents((distances_px < reach_px).astype(np.uint8))
    is_taken = ~np.isin(patches, [0, *np.unique(patches[host_mask > 0])])
    share: Array = ((2 * (1 - distances_px / reach_px)).clip(0, 1) * is_taken)[..., None]
    flaws = donor * ((sound_leather(host) + 1) / (sound_leather(donor) + 1))
    image = (host + share * (flaws - host)).round().clip(0, 255)
    return image.astype(np.uint8), np.where(is_taken, donor_mask, host_mask)
