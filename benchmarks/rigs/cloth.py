"""A length of generated cloth with flaws at known places, and what cameras over it see."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from engines.arrays import Image
from node.mount import Mount
from protocol.geometry import UM_PER_MM
from protocol.roll.joining import Defect

SPOT_RADIUS_PX = 7
SENSOR_NOISE = 1.5


@dataclass(frozen=True)
class Spot:
    """Its middle, in the cloth's pixels."""

    row_px: int
    column_px: int

    def miss_mm(self, defect: Defect, mm_per_px: float) -> float:
        place = defect.place
        along_mm = (place.along_um + place.length_um / 2) / UM_PER_MM - self.row_px * mm_per_px
        across_mm = (place.across_um + place.width_um / 2) / UM_PER_MM - self.column_px * mm_per_px
        return float(np.hypot(along_mm, across_mm))


def spotted(cloth: Image, spots: Sequence[Spot]) -> Image:
    cloth = cloth.copy()
    for spot in spots:
        cv2.circle(cloth, (spot.column_px, spot.row_px), SPOT_RADIUS_PX, [15], -1)
    return cloth


class Lens:
    """One camera's view. The cloth's first row is at the datum when the odometer reads 0."""

    def __init__(self, cloth: Image, mount: Mount, shape: tuple[int, int]) -> None:
        self._cloth, self._mount, self._shape = cloth, mount, shape
        self._rng = np.random.default_rng(mount.across_um)
        # Each picture takes another part of it, which is quicker than drawing more.
        self._noise = self._rng.normal(0, SENSOR_NOISE, (2 * shape[0], 2 * shape[1])).astype(np.float32)

    def picture(self, odometer_um: float) -> Image:
        mount, (rows_px, width_px) = self._mount, self._shape
        top_px = (odometer_um + mount.along_um) / (mount.mm_per_px * UM_PER_MM)
        row, part = int(top_px), top_px % 1
        left_px = mount.rows_px(mount.across_um)
        rows = self._cloth[row : row + rows_px + 1, left_px : left_px + width_px]
        y, x = self._rng.integers(self._shape)
        levels = cv2.addWeighted(rows[:-1], 1 - part, rows[1:], part, 0, dtype=cv2.CV_32F)
        image = np.asarray(
            cv2.convertScaleAbs(levels + self._noise[y : y + rows_px, x : x + width_px]), np.uint8
        )
        return np.ascontiguousarray(image[::-1]) if mount.rows_reversed else image
