"""Boxes in a frame, boxes on the web, and the one transform between them."""

from typing import Any, NamedTuple

from msgspec import Struct

UM_PER_MM = 1_000
UM_PER_M = 1_000_000

# A number, or a NumPy array of them.
Pixels = Any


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


class Lens(Struct, frozen=True):
    """Where an ideal camera, square to the cloth, would have seen each pixel. The centre keeps its size."""

    centre_x: float
    centre_y: float
    # The unit of the terms below.
    radius_px: float
    # Radial distortion, of the second, fourth and sixth power.
    k2: float = 0.0
    k4: float = 0.0
    k6: float = 0.0
    # Keystone, from a camera that leans.
    lean_x: float = 0.0
    lean_y: float = 0.0
    # All of a line-scan camera's rows come through the same part of its lens.
    line_scan: bool = False

    def corrected(self, x: Pixels, y: Pixels) -> tuple[Pixels, Pixels]:
        """Takes numbers or arrays."""
        right, down = (x - self.centre_x) / self.radius_px, (y - self.centre_y) / self.radius_px
        if self.line_scan:
            down = down * 0
        square = right * right + down * down
        bulge = 1 + square * (self.k2 + square * (self.k4 + square * self.k6))
        growth = (bulge / (1 + bulge * (right * self.lean_x + down * self.lean_y)) - 1) * self.radius_px
        return x + right * growth, y + down * growth


class Placement(Struct, frozen=True):
    """Where a frame's top left corner lay on the web. Its rows run along the roll."""

    along_um: int
    across_um: int
    mm_per_px: float
    lens: Lens | None = None
    # True if the roll's length grows up the frame.
    rows_reversed: bool = False

    def um(self, pixels: float) -> int:
        return round(pixels * self.mm_per_px * UM_PER_MM)

    def across_at(self, x: float) -> int:
        """Of a column, half way down the frame."""
        return self.across_um + self.um(self.lens.corrected(x, self.lens.centre_y)[0] if self.lens else x)

    def on_web(self, box: PixelBox, in_frame: PixelBox | None = None) -> WebBox:
        """Where `box` counts its rows along the roll, `in_frame` is the same box as the lens saw it."""
        x0, y0, x1, y1 = self._corrected(box, in_frame or box)
        return WebBox(
            along_um=self.along_um + self.um(y0),
            across_um=self.across_um + self.um(x0),
            length_um=self.um(y1) - self.um(y0),
            width_um=self.um(x1) - self.um(x0),
        )

    def _corrected(self, box: PixelBox, seen: PixelBox) -> tuple[float, float, float, float]:
        """By the middles of its sides. Its corners would make a long thin flaw fat."""
        if self.lens is None:
            return box
        middle_x, middle_y = (seen.x0 + seen.x1) / 2, (seen.y0 + seen.y1) / 2
        x0, x1 = (self.lens.corrected(float(x), middle_y)[0] for x in (seen.x0, seen.x1))
        top, bottom = (self.lens.corrected(middle_x, float(y))[1] - y for y in (seen.y0, seen.y1))
        if self.rows_reversed:
            top, bottom = -bottom, -top
        return x0, box.y0 + top, x1, box.y1 + bottom
