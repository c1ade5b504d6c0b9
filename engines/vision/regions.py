"""From a frame's scores to the regions that go to stage 2."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from engines.arrays import Array, Floats, Image
from engines.vision.light import to_levels
from engines.vision.scorer import Scored
from engines.vision.tiles import CELL_PX
from protocol.examining import Task
from protocol.geometry import PixelBox

# Cloth is forwarded in blocks, each seen through a window that covers it and is centred near its peak.
BLOCK_CELLS = 5
WINDOW_PX = 64
# A flaw reaches as far as its cells score this.
EXTENT_SCORE = -1.0
# Beside a stronger flaw, another counts if it scores this, and the scores between them fall to this share.
_PLAIN_SCORE, _VALLEY_SHARE = 8.0, 0.5
_CONTEXT_PX = 24
_LARGEST_CROP_PX = 256
_NEIGHBOURS, _NEARBY = np.ones((3, 3), np.uint8), np.ones((5, 5), np.uint8)


class Peak(NamedTuple):
    """In the pixels of the evened picture."""

    score: float
    box: PixelBox
    centre_x: int
    centre_y: int


class Crop(NamedTuple):
    """What stage 2 is asked about."""

    # The cloth around a region with the light evened out, and the second look's window within it.
    pixels: Image
    focus: PixelBox
    # The oddness that would make it a flaw, and so worth naming. None if it is one already.
    least_oddness: float | None = None
    # Of a piece, the pixels are as the camera gave them and the focus is all of them.
    task: Task = "name"


@dataclass(frozen=True)
class Region:
    # In the frame as it was given.
    box: PixelBox
    score: float
    crop: Crop


def _cell_box(x: int, y: int, width: int = 1, height: int = 1) -> PixelBox:
    return PixelBox(*(int(edge) * CELL_PX for edge in (x, y, x + width, y + height)))


def _outshone(heights: Array, core: Array, least_height: float) -> Iterator[Array]:
    """The cells of each weaker flaw that lies in a strong one's halo, but is a hill of its own."""
    left, top, width, height = cv2.boundingRect(core.view(np.uint8))
    is_top = (heights > least_height) & (heights >= cv2.dilate(heights, _NEARBY))
    is_top[top : top + height, left : left + width] = False
    while is_top.any():
        summit = np.unravel_index((heights * is_top).argmax(), heights.shape)
        _, hills = cv2.connectedComponents((heights > _VALLEY_SHARE * heights[summit]).view(np.uint8))
        hill = hills == hills[summit]
        if heights[hill].max() == heights[summit]:
            yield hill
        is_top &= ~hill


def flaw_peaks(scores: Floats, least_score: float) -> list[Peak]:
    """A peak for each flaw in the patches of high scores that reach `least_score`, strongest first."""
    if scores.max() <= least_score:
        return []
    level = min(EXTENT_SCORE, least_score)
    heights = scores - level
    # Growing by a cell bridges the gaps in a faint line.
    _, labels, boxes, _ = cv2.connectedComponentsWithStats(
        cv2.dilate((heights > 0).view(np.uint8), _NEIGHBOURS)
    )
    peaks = []
    for label in np.unique(labels[scores > least_score]):
        left, top, width, height, _ = boxes[label]
        around = np.s_[top : top + height, left : left + width]
        own = np.where(labels[around] == label, heights[around], 0)
        # A strong flaw lifts the cells beside it too, but not by nearly as much.
        core = own > np.maximum(cv2.dilate(own, _NEARBY) * 0.45, 0)
        # Nor does its score stop dead where a long one ends.
        core &= own > 0.4 * np.median(own[core])
        for cells in (core, *_outshone(own, core, max(least_score, _PLAIN_SCORE) - level)):
            y, x = np.unravel_index((own * cells).argmax(), own.shape)
            box = _cell_box(*cv2.boundingRect(cells.view(np.uint8))).moved(
                int(left) * CELL_PX, int(top) * CELL_PX
            )
            centre = (int(cell) * CELL_PX + CELL_PX // 2 for cell in (left + x, top + y))
            peaks.append(Peak(float(own[y, x] + level), box, *centre))
    return sorted(peaks, reverse=True)


def block_scores(scores: Floats) -> Array:
    """(block rows, block columns, the cells of each)."""
    padded = np.pad(scores, [(0, -size % BLOCK_CELLS) for size in scores.shape], constant_values=-np.inf)
    rows, columns = (size // BLOCK_CELLS for size in padded.shape)
    return padded.reshape(rows, BLOCK_CELLS, columns, BLOCK_CELLS).swapaxes(1, 2).reshape(rows, columns, -1)


def block_peaks(scores: Floats, least_score: float) -> Iterator[Peak]:
    """The peak of each block that reaches `least_score` and is no part of a patch of high scores."""
    blocks = block_scores(scores)
    highest = blocks.max(2)
    block_px = BLOCK_CELLS * CELL_PX
    slack_px = (WINDOW_PX - block_px) // 2
    for row, column in np.argwhere((highest > least_score) & (highest <= EXTENT_SCORE)).tolist():
        y, x = divmod(int(blocks[row, column].argmax()), BLOCK_CELLS)
        centre = (
            block * block_px
            + block_px // 2
            + max(-slack_px, min(slack_px, (cell - BLOCK_CELLS // 2) * CELL_PX))
            for block, cell in ((column, x), (row, y))
        )
        yield Peak(
            float(highest[row, column]), _cell_box(column * BLOCK_CELLS + x, row * BLOCK_CELLS + y), *centre
        )


def peaks_above(scores: Floats, least_score: float) -> list[Peak]:
    peaks = flaw_peaks(scores, max(least_score, EXTENT_SCORE))
    return [*peaks, *block_peaks(scores, least_score)] if least_score < EXTENT_SCORE else peaks


def is_clear_of_selvedge(peak: Peak, scored: Scored, selvedge_px: int) -> bool:
    """Whether the peak's window shows only plain cloth."""
    is_margin = scored.cloth.margin_cells(selvedge_px + WINDOW_PX // 2)
    return not is_margin[min(peak.centre_x // CELL_PX, len(is_margin) - 1)]


def _spans(centre: int, start: int, stop: int, size: int) -> tuple[int, int, int, int]:
    """Along one axis: where the window starts and stops, and where the crop does."""
    window = max(0, min(size - WINDOW_PX, centre - WINDOW_PX // 2))
    first = max(0, centre - _LARGEST_CROP_PX // 2, min(window, start) - _CONTEXT_PX)
    last = min(size, centre + _LARGEST_CROP_PX // 2, max(window + WINDOW_PX, stop) + _CONTEXT_PX)
    return window, min(size, window + WINDOW_PX), first, last


def cut_region(scored: Scored, peak: Peak, zoom: float = 1.0, least_oddness: float | None = None) -> Region:
    rows, columns = scored.picture.shape
    x0, x1, left, right = _spans(peak.centre_x, peak.box.x0, peak.box.x1, columns)
    y0, y1, top, bottom = _spans(peak.centre_y, peak.box.y0, peak.box.y1, rows)
    crop = scored.reflectance(slice(top, bottom), slice(left, right)) * scored.cloth.light.mean_level
    start = scored.cloth.columns.start
    if scored.image.ndim == 3:
        around = np.s_[top:bottom, start + left : start + right]
        crop = scored.image[around] * (crop / np.maximum(scored.cloth.grey[around], 1))[..., None]
    box = PixelBox(peak.box.x0, peak.box.y0, min(peak.box.x1, columns), min(peak.box.y1, rows)).moved(
        start, 0
    )
    pixels, focus = to_levels(crop), PixelBox(x0, y0, x1, y1).moved(-left, -top)
    return Region(
        PixelBox(*(int(edge / zoom) for edge in box)), peak.score, Crop(pixels, focus, least_oddness)
    )
