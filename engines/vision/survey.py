"""A quick, coarse look at a frame, from which its edges and its health are told."""

from dataclasses import dataclass

import cv2
import numpy as np

from engines.arrays import Array, Floats, Image

BAND_PX = 32
STEP_PX = 4


@dataclass(frozen=True)
class Survey:
    """Grids of (bands of 32 rows, steps of 4 columns), in grey levels."""

    brightness: Floats
    # The mean change between pixels two apart.
    change_along: Floats
    change_across: Floats


def grey_of(image: Image) -> Image:
    return image if image.ndim == 2 else np.asarray(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), np.uint8)


def _grid(rows: Array, bands: int) -> Floats:
    rows_a_band, steps = len(rows) // bands, rows.shape[1] // STEP_PX
    sums = rows[: bands * rows_a_band].reshape(bands, rows_a_band, -1).sum(1, dtype=np.uint16)
    means = sums[:, : steps * STEP_PX].astype(np.float32) / np.float32(rows_a_band)
    return np.asarray(cv2.resize(means, (steps, bands), interpolation=cv2.INTER_AREA), np.float32)


def survey(grey: Image) -> Survey:
    bands = len(grey) // BAND_PX
    rows, rows_below = grey[: bands * BAND_PX : 4], grey[2 : bands * BAND_PX : 4]
    beside = cv2.copyMakeBorder(rows[:, :-2], 0, 0, 2, 0, cv2.BORDER_REFLECT_101)
    return Survey(
        *(_grid(part, bands) for part in (rows, cv2.absdiff(rows, rows_below), cv2.absdiff(rows, beside)))
    )
