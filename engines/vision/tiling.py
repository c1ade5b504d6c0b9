"""Cuts a picture into tiles that overlap, so that each part is judged with its surroundings in view."""

from itertools import product
from typing import NamedTuple

from protocol.geometry import PixelBox


def within(box: PixelBox) -> tuple[slice, slice]:
    return slice(box.y0, box.y1), slice(box.x0, box.x1)


class Tile(NamedTuple):
    seen: PixelBox
    # The part of it that it decides. These cover the picture once.
    own: PixelBox

    @property
    def own_in_seen(self) -> PixelBox:
        return self.own.moved(-self.seen.x0, -self.seen.y0)


def _spans(size_px: int, side_px: int, margin_px: int, grid_px: int) -> list[tuple[int, int, int, int]]:
    """Along one axis: where each tile starts and stops, and where its own part does."""
    if size_px <= side_px:
        return [(0, size_px, 0, size_px)]
    count = -(-size_px // (side_px - 2 * margin_px))
    step_px = -(-size_px // (count * grid_px)) * grid_px
    return [
        (
            max(0, start - margin_px),
            min(size_px, start + step_px + margin_px),
            start,
            min(size_px, start + step_px),
        )
        for start in range(0, size_px, step_px)
    ]


def tiles_of(whole: PixelBox, side_px: int, margin_px: int, grid_px: int = 1) -> list[Tile]:
    """Of about equal size, and none over `side_px`. That and the margin are multiples of `grid_px`."""
    down, across = (_spans(size_px, side_px, margin_px, grid_px) for size_px in (whole.height, whole.width))
    return [
        Tile(PixelBox(x0, y0, x1, y1), PixelBox(left, top, right, bottom))
        for (y0, y1, top, bottom), (x0, x1, left, right) in product(down, across)
    ]
