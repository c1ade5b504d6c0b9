"""Evening out the light."""

import cv2
import numpy as np

from engines.arrays import Array


def grain_of(cloth: Array) -> float:
    small = cv2.pyrDown(cv2.pyrDown(cloth))
    return float(np.median(np.abs(small - cv2.blur(small, (9, 9)))) * 1.48)
