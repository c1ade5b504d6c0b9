"""A piece's leather as the networks are to see it: with no belt, no holes and no broad patches.

Both networks judge a pixel by the leather around it. So an edge would be a flaw to them, and the middle of a
broad patch would not.
"""

from functools import cached_property

import cv2
import numpy as np

from engines.arrays import Array, Floats, Image
from engines.pieces.outline import Leather
from engines.pieces.overview import DARK_LEVELS, fitted
from engines.vision.light import to_levels
from protocol.geometry import PixelBox

# Along an edge, this much is part belt and part shadow. Half a cell of the overview is added to it.
EDGE_PX = 4
BROAD_PX = 80
# As log ratios: how far from the rest of the hide a broad patch is in brightness, or in hue.
_BROAD_SHADE, _BROAD_HUE = 0.25, 0.12
_SWATCH_PX = 192
_SWATCHES_TRIED = 15


def within(box: PixelBox) -> tuple[slice, slice]:
    return slice(box.y0, box.y1), slice(box.x0, box.x1)


class Surface:
    def __init__(self, image: Image, leather: Leather) -> None:
        self.leather, self._image, self._overview = leather, image, leather.overview
        self._edge_px = EDGE_PX + self._overview.step_px
        solid = (leather.inside > 0.5) & (leather.holes <= 0.5)
        sample = self._overview.sampled(solid)
        logs = self._overview.logs[sample]
        from_median = np.linalg.norm(logs - np.median(logs, axis=0), axis=1)
        # The colour that the leather would have everywhere if only the light varied.
        self._usual_logs = self._overview.surface(fitted(self._overview.terms(*sample), logs, from_median)[0])
        # These two are grids of the overview.
        self.patches = self._broad_patches(self._overview.depth_px(solid) > self._overview.step_px)
        self._depth_px = self._overview.depth_px(solid & ~self.patches)

    def _broad_patches(self, solid: Array) -> Array:
        departure = self._overview.logs - self._usual_logs
        shade = departure.mean(axis=2)
        hue = np.linalg.norm(departure - shade[..., None], axis=2)
        is_odd = solid & ((np.abs(shade) > _BROAD_SHADE) | (hue > _BROAD_HUE))
        # The grain leaves gaps in one that is near the limit.
        is_odd = cv2.medianBlur(is_odd.view(np.uint8), 5)
        _, labels = cv2.connectedComponents(is_odd)
        return np.isin(labels, np.unique(labels[self._overview.depth_px(is_odd) > BROAD_PX / 2]))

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
            (levels + afar * (np.exp(self._usual_logs) - DARK_LEVELS)) / (near + afar), np.float32
        )

    @cached_property
    def _grain(self) -> Floats:
        """As shares of its own colour. It is the calmest of many swatches, so that no flaw is copied."""
        room_px = self._overview.depth_px(np.pad(self.sound_cells, 1))[1:-1, 1:-1]
        half_px = max(1, min(_SWATCH_PX // 2, int(room_px.max() / 4)))
        middles = np.argwhere(room_px >= min(2 * half_px, room_px.max())) * self._overview.step_px
        swatches = []
        for y, x in middles[np.linspace(0, len(middles) - 1, _SWATCHES_TRIED).astype(int)]:
            rows, columns = (slice(max(0, middle - half_px), middle + half_px) for middle in (y, x))
            swatch = self._image[rows, columns].astype(np.float32)
            swatches.append(swatch / np.maximum(cv2.blur(swatch, (49, 49)), 1))
        return min(swatches, key=lambda swatch: float(np.ptp(cv2.blur(swatch, (5, 5)))))
