"""Boxes in a frame, boxes on the web, and the one transform between them."""

from typing import NamedTuple

from msgspec import Struct

UM_PER_MM = 1_000
UM_PER_M = 1_000_000


class PixelBox(NamedTuple):
    """Columns `x0` to `x1` and rows `y0` to `y1`, the ends excluded."""

    x0: int
    y0: int
    x1: int
    y1: int

    @property
    def width(self) -> int:
        return self.x1 - self.x0

    @property
    def height(self) -> int:
        return self.y1 - self.y0

    def is_near(self, other: "PixelBox", gap_px: int = 0) -> bool:
        """Whether they overlap, or would if one grew by `gap_px`."""
        return max(self.x0 - other.x1, other.x0 - self.x1, self.y0 - other.y1, other.y0 - self.y1) < gap_px

    def moved(self, right_px: int, down_px: int) -> "PixelBox":
        return PixelBox(self.x0 + right_px, self.y0 + down_px, self.x1 + right_px, self.y1 + down_px)


class WebBox(Struct, frozen=True):
    """A box on the cloth: along the line's odometer, and across from the machine's datum."""

    along_um: int
    across_um: int
    length_um: int
    width_um: int


class Placement(Struct, frozen=True):
    """Where a frame's top left corner lay on the web. Its rows run along the roll."""

    along_um: int
    across_um: int
    mm_per_px: float

    def um(self, pixels: float) -> int:
        return round(pixels * self.mm_per_px * UM_PER_MM)

    def on_web(self, box: PixelBox) -> WebBox:
        return WebBox(
            along_um=self.along_um + self.um(box.y0),
            across_um=self.across_um + self.um(box.x0),
            length_um=self.um(box.y1) - self.um(box.y0),
            width_um=self.um(box.x1) - self.um(box.x0),
        )
