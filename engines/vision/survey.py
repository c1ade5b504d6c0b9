"""A quick, coarse look at a frame, from which its edges and its health are told."""

from dataclasses import dataclass

import cv2
import numpy as np

from engines.arrays import Floats, Image

BAND_PX = 32
STEP_PX = 4
_ROWS_A_BAND = BAND_PX // STEP_PX
_MEAN_OF_STEP = np.full(STEP_PX, 1 / BAND_PX, np.float32)


@dataclass(frozen=True)
class Survey:
    """In grey levels, for each band of 32 rows and step of 4 columns."""

    # (3, bands, steps): the brightness, then the mean change between pixels two apart, along and across.
    grids: Floats

    @property
    def brightness(self) -> Floats:
        return self.grids[0, ...]

    @property
    def change_across(self) -> Floats:
        return self.grids[2, ...]


def grey_of(image: Image) -> Image:
    return image if image.ndim == 2 else np.asarray(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), np.uint8)


def survey(grey: Image) -> Survey:
    bands, steps = len(grey) // BAND_PX, grey.shape[1] // STEP_PX
    whole = grey[: bands * BAND_PX, : steps * STEP_PX]
    parts = np.empty((3, bands * _ROWS_A_BAND, steps * STEP_PX), np.uint8)
    rows, along, across = parts
    rows[:] = whole[::STEP_PX]
    cv2.absdiff(rows, whole[2::STEP_PX], along)
    cv2.absdiff(rows[:, 2:], rows[:, :-2], across[:, 2:])
    across[:, :2] = across[:, 2:4]
    sums = parts.reshape(3 * bands, _ROWS_A_BAND, -1).sum(1, dtype=np.uint16)
    return Survey((sums.astype(np.float32).reshape(-1, STEP_PX) @ _MEAN_OF_STEP).reshape(3, bands, steps))
