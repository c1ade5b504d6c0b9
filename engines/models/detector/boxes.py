"""Arithmetic on arrays of boxes, each (n, 4) as x0, y0, x1, y1."""

from collections.abc import Callable

import numpy as np
import shapely

from engines.arrays import Array


def areas(boxes: Array) -> Array:
    result: Array = (boxes[:, 2:] - boxes[:, :2]).clip(0).prod(axis=1)
    return result


def shared_areas(first: Array, second: Array) -> Array:
    """(len(first), len(second)): the area that each pair has in common."""
    starts = np.maximum(first[:, None, :2], second[None, :, :2])
    ends = np.minimum(first[:, None, 2:], second[None, :, 2:])
    shared: Array = (ends - starts).clip(0).prod(axis=2)
    return shared


def overlaps(first: Array, second: Array) -> Array:
    """(len(first), len(second)): intersection over union."""
    shared = shared_areas(first, second)
    result: Array = shared / np.maximum(areas(first)[:, None] + areas(second)[None] - shared, 1e-9)
    return result


def neighbours_in(boxes: Array) -> Callable[[int], Array]:
    """A look-up from a box's index to those of all that touch it, its own too, in rising order."""
    tree = shapely.STRtree(shapely.box(boxes[:, 0], boxes[:, 1], boxes[:, 2], boxes[:, 3]))
    return lambda index: np.sort(tree.query(tree.geometries[index]))


def from_centres(centres: Array, sizes: Array) -> Array:
    return np.hstack([centres - sizes / 2, centres + sizes / 2])


def clipped(boxes: Array, rows: int, columns: int) -> Array:
    return boxes.clip(0, [columns, rows, columns, rows])
