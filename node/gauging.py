"""Reads the weft and the colour across a frame. Only a sample of frames is gauged."""

import time

import numpy as np

from engines.arrays import Image
from engines.vision.colour import colours_in
from engines.vision.survey import grey_of
from engines.vision.weft import PATCH_PX, SMALLEST_PATCH_PX, weft_slope
from node.mount import Mount
from protocol.geometry import Lens
from protocol.recipe import Dye
from protocol.records import Band, Gauging

BANDS = 8
# Of the cloth in view, at each side. Selvedges have a weave and a colour of their own.
MARGIN_SHARE = 0.03
LIVE_EVERY_S = 1.5
# Gauging then takes about 1% of the time that screening does.
FILES_EVERY_PX = 64_000_000


class Rota:
    """Picks one camera's frames: live ones by the clock, and files by their number, so that runs agree."""

    def __init__(self, *, live: bool) -> None:
        self._live = live
        self._frames = 0
        self._due = 0.0

    def is_due(self, frame_px: int) -> bool:
        self._frames += 1
        now = time.monotonic() if self._live else self._frames
        if now < self._due:
            return False
        # The first files lie closer together, so that a short roll gets readings too.
        self._due = now + (LIVE_EVERY_S if self._live else min(now // 2, FILES_EVERY_PX // frame_px))
        return True


def gauge(image: Image, left_px: int, right_px: int, mount: Mount, dye: Dye | None) -> Gauging | None:
    margin_px = round(MARGIN_SHARE * (right_px - left_px))
    left_px, right_px = left_px + margin_px, right_px - margin_px
    if right_px - left_px < SMALLEST_PATCH_PX:
        return None
    # Bands overlap on narrow cloth. Multiples of 32 are quick to transform.
    width_px = min(PATCH_PX, max(SMALLEST_PATCH_PX, (right_px - left_px) // 4 // 32 * 32))
    rows_px = min(PATCH_PX, len(image) // 32 * 32)
    rows = slice(top_px := (len(image) - rows_px) // 2, top_px + rows_px)
    starts = np.linspace(left_px, right_px - width_px, BANDS).astype(int).tolist()
    columns = [slice(start, start + width_px) for start in starts]
    placement, bands = mount.placement(0), []
    for own, colour in zip(columns, colours_in(image, columns, mount.calibration), strict=True):
        middle_px = own.start + width_px / 2
        slope = weft_slope(grey_of(image[rows, own])) if rows_px >= SMALLEST_PATCH_PX else None
        if slope is not None:
            slope = _straightened(slope, middle_px, len(image) / 2, placement.lens)
            slope = round(-slope if mount.rows_reversed else slope, 4)
        bands.append(Band(placement.across_at(middle_px), slope, colour))
    return Gauging(tuple(bands), dye.colour if dye else None)


def _straightened(slope: float, x: float, y: float, lens: Lens | None) -> float:
    if lens is None:
        return slope
    (x0, y0), (x1, y1) = lens.corrected(x, y), lens.corrected(x + 1, y + slope)
    return float((y1 - y0) / (x1 - x0))
