"""Runs a stage-1 model over a picture of any size, with no seam between tiles."""

from collections.abc import Callable, Iterator
from itertools import product

import cv2
import numpy as np

from engines.arrays import Array, Floats

CELL_PX = 8
# A model halves a picture up to five times, and tiles must not shift that grid.
GRID_PX = 32
# Bounds a thread's memory. Most frames are one tile.
LARGEST_TILE_PX = (2048, 4096)


def _spans(size_px: int, tile_px: int, margin_px: int) -> Iterator[tuple[slice, slice, slice]]:
    """For each tile: its pixels, then the cells that it decides, within itself and within the picture."""
    step_px = size_px if size_px <= tile_px else tile_px - 2 * margin_px
    for start in range(0, size_px, step_px):
        stop, before = min(size_px, start + step_px), min(start, margin_px)
        yield (
            slice(start - before, stop + margin_px),
            slice(before // CELL_PX, (before + stop - start) // CELL_PX),
            slice(start // CELL_PX, stop // CELL_PX),
        )


def score_in_tiles(
    model: Callable[[Array], list[Array]],
    picture: Floats,
    reach_px: int,
    tile_px: tuple[int, int] = LARGEST_TILE_PX,
) -> Floats:
    """One raw score for each 8 x 8 pixels, or part of them, of an evened picture."""
    rows, columns = picture.shape
    padded: Array = picture
    if rows % GRID_PX or columns % GRID_PX:
        padded = cv2.copyMakeBorder(picture, 0, -rows % GRID_PX, 0, -columns % GRID_PX, cv2.BORDER_CONSTANT)
    margin_px = reach_px + -reach_px % GRID_PX
    scores = np.empty((padded.shape[0] // CELL_PX, padded.shape[1] // CELL_PX), np.float32)
    spans = (_spans(size, tile, margin_px) for size, tile in zip(padded.shape, tile_px, strict=True))
    for along, across in product(*spans):
        pixels, own, whole = zip(along, across, strict=True)
        scores[whole] = model(np.ascontiguousarray(padded[pixels])[None, None])[0][0, 0][own]
    return scores[: -(-rows // CELL_PX), : -(-columns // CELL_PX)]
