"""A piece as the networks are to see it: all leather, since an edge or a hole would be a flaw to them."""

from functools import cached_property

import cv2
import numpy as np

from engines.arrays import Array, Floats, Image
from engines.pieces.outline import Leather
from engines.pieces.overview import DARK_LEVELS
from engines.pieces.patches import usual_logs
from engines.vision.light import to_levels
from engines.vision.tiling import within
from protocol.geometry import PixelBox

# Along an edge, this much is part belt and part shadow. A cell of the overview is added to it.
EDGE_PX = 4
_SWATCH_PX = 192
_SWATCHES_TRIED = 15


class Surface:
    def __init__(self, image: Image, leather: Leather, left_out: Array | None = None) -> None:
        """`left_out` are cells of the overview that are to be covered over, as the belt is."""
        self.leather, self._image, self._overview = leather, image, leather.overview
        self._edge_px = EDGE_PX + self._overview.step_px
        self._depth_px = self._overview.depth_px(
            leather.solid if left_out is None else leather.solid & ~left_out
        )

    @cached_property
    def sound_cells(self) -> Array:
        """The cells of the overview that the networks are to judge."""
        return np.asarray(self._depth_px > self._edge_px)

    def _cells(self, box: PixelBox) -> tuple[slice, slice]:
        step_px = self._overview.step_px
        x0, y0 = (max(0, edge // step_px - 1) for edge in box[:2])
        return slice(y0, box.y1 // step_px + 2), slice(x0, box.x1 // step_px + 2)

    def has_any(self, box: PixelBox) -> bool:
        return bool(self.sound_cells[self._cells(box)].any())

    def has_only(self, box: PixelBox) -> bool:
        return bool(self.sound_cells[self._cells(box)].all())

    def shown(self, box: PixelBox) -> Array:
        """Which pixels of `picture(box)` are the camera's own."""
        return np.asarray(self._overview.enlarged(self._depth_px, box) > self._edge_px)

    def picture(self, box: PixelBox) -> Image:
        """That part of the image, with the leather's grain and colour carried on over all else."""
        pixels = self._image[within(box)]
        if self.has_only(box):
            return np.ascontiguousarray(pixels)
        grain = cv2.copyMakeBorder(self._grain, 0, box.height, 0, box.width, cv2.BORDER_WRAP)
        filled = to_levels(grain[: box.height, : box.width] * self._overview.enlarged(self._colour, box))
        cv2.copyTo(pixels, self.shown(box).view(np.uint8), filled)
        return filled

    @cached_property
    def _colour(self) -> Floats:
        """For each cell, that of the leather nearby."""
        weights = self.sound_cells.astype(np.float32)[..., None]
        levels, near = (
            self._overview.smoothed(each, 12) for each in (self._overview.levels * weights, weights)
        )
        afar = 1e-3
        return np.asarray(
            (levels + afar * (np.exp(usual_logs(self.leather)) - DARK_LEVELS)) / (near + afar), np.float32
        )

    @cached_property
    def _grain(self) -> Floats:
        """As shares of its own colour. It is the calmest of many swatches, so that no flaw is copied."""
        room_px = self._overview.depth_px(np.pad(self.sound_cells, 1))[1:-1, 1:-1]
        half_px = max(1, min(_SWATCH_PX // 2, int(room_px.max() / 4)))
        middles = np.argwhere(room_px >= min(2 * half_px, room_px.max())) * self._overview.step_px
        swatches: list[Array] = []
        for y, x in middles[np.linspace(0, len(middles) - 1, _SWATCHES_TRIED).astype(int)]:
            rows, columns = (slice(max(0, middle - half_px), middle + half_px) for middle in (y, x))
            swatch = self._image[rows, columns].astype(np.float32)
            swatches.append(swatch / np.maximum(cv2.blur(swatch, (49, 49)), 1))
        return min(swatches, key=lambda swatch: float(np.ptp(cv2.blur(swatch, (5, 5)))))
