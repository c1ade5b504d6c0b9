"""Runs a stage-1 model over a picture of any size, with no seam between tiles."""

from collections.abc import Callable, Iterator

import cv2
import numpy as np

from engines.arrays import Array, Floats, Image
from engines.vision.light import GOOD_LEVEL

CELL_PX = 8
# A model halves a picture up to five times, and tiles must not shift that grid.
GRID_PX = 32
# Bounds a thread's memory. Most frames are one tile.
LARGEST_TILE_PX = (2048, 4096)


def _spans(size_px: int, tile_px: int, margin_px: int) -> Iterator[tuple[slice, slice]]:
    """For each tile: its pixels, and which of its cells it decides."""
    step_px = size_px if size_px <= tile_px else tile_px - 2 * margin_px
    for start in range(0, size_px, step_px):
        before = min(start, margin_px)
        yield (
            slice(start - before, start + step_px + margin_px),
            slice(before // CELL_PX, (before + step_px) // CELL_PX),
        )


def score_in_tiles(
    model: Callable[[Image], Array],
    picture: Image,
    reach_px: int,
    tile_px: tuple[int, int] = LARGEST_TILE_PX,
) -> Floats:
    """(outputs, rows, columns): raw scores for each 8 x 8 pixels, or part of them, of an evened picture."""
    rows, columns = picture.shape
    padded: Array = picture
    if rows % GRID_PX or columns % GRID_PX:
        padded = cv2.copyMakeBorder(
            picture, 0, -rows % GRID_PX, 0, -columns % GRID_PX, cv2.BORDER_CONSTANT, value=[GOOD_LEVEL]
        )
    margin_px = reach_px + -reach_px % GRID_PX
    along, across = (
        list(_spans(size, tile, margin_px)) for size, tile in zip(padded.shape, tile_px, strict=True)
    )
    tiles = [
        [model(padded[down, right])[:, own_rows, own_columns] for right, own_columns in across]
        for down, own_rows in along
    ]
    whole = np.block(tiles) if len(along) * len(across) > 1 else tiles[0][0]
    return np.asarray(whole[:, : -(-rows // CELL_PX), : -(-columns // CELL_PX)], np.float32)
