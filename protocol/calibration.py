"""What is known of a camera by measurement, and how a node and the hub tell each other."""

from typing import Annotated

from msgspec import Meta, Struct

from protocol.geometry import Lens
from protocol.limits import LONGEST_TEXT, MOST_CAMERAS, MOST_PHOTO_BYTES

FLAT_ROWS = 8
FLAT_COLUMNS = 64
MOST_CORNERS = 2_000
MOST_VIEWS = 12

CameraName = Annotated[str, Meta(min_length=1, max_length=64)]
Shape = Annotated[tuple[Annotated[int, Meta(ge=1, le=100_000)], ...], Meta(min_length=2, max_length=3)]
Offset = Annotated[float, Meta(ge=-100_000, le=100_000)]
Triple = tuple[float, float, float]
# Cells of a grid over the frame, row by row, each with its blue, green and red level.
Flat = Annotated[
    tuple[Triple, ...], Meta(min_length=FLAT_ROWS * FLAT_COLUMNS, max_length=FLAT_ROWS * FLAT_COLUMNS)
]


class Colour(Struct, frozen=True):
    """Light is ((level / 255 + toe) / (1 + toe)) ** gamma - black."""

    gamma: float
    toe: float
    black: float
    # Stray light, as a share of the flat field's at the same place.
    flare: float
    # From blue, green and red light, as shares of the flat field's, to XYZ under D65.
    to_xyz: tuple[Triple, Triple, Triple]
    # The mean CIEDE2000 that was left on the chart.
    error: float


class Calibration(Struct, frozen=True, omit_defaults=True):
    """Each part is None until it is measured, and then stands in for the node's setting of that name."""

    # Of the frames that it holds for: rows and columns, and 3 if in colour.
    shape: Shape
    mm_per_px: Annotated[float, Meta(ge=0.001, le=100)] | None = None
    lens: Lens | None = None
    # How far the target's corners lay from where the fit puts them, as a root mean square.
    error_mm: float | None = None
    across_mm: Offset | None = None
    along_mm: Offset | None = None
    # A plain white card, as this camera sees it.
    flat: Flat | None = None
    colour: Colour | None = None
    # Counted by the hub. It is 0 for one that was made on the node and has not reached the hub.
    revision: Annotated[int, Meta(ge=0, lt=1 << 31)] = 0

    @property
    def is_blank(self) -> bool:
        return self == Calibration(self.shape, revision=self.revision)


def blank_unless_for(shape: tuple[int, ...], calibration: Calibration | None) -> Calibration:
    """Nothing that was measured holds for frames of another shape."""
    return calibration if calibration and calibration.shape == shape else Calibration(shape)


class Calibrations(Struct, frozen=True, tag="calibrations"):
    """Node to hub: what it has for each of its live cameras. The hub answers with what it should have."""

    cameras: Annotated[dict[CameraName, Calibration | None], Meta(max_length=MOST_CAMERAS)]
    refusal: str | None = None


class TargetView(Struct, frozen=True):
    """The corners of the printed target that one frame shows."""

    # The column and row of each, in pixels.
    seen: Annotated[tuple[tuple[float, float], ...], Meta(max_length=MOST_CORNERS)]
    # Its place on the sheet, in squares right of and below the mark.
    printed: Annotated[tuple[tuple[int, int], ...], Meta(max_length=MOST_CORNERS)]


class Sight(Struct, frozen=True):
    """How good a picture is."""

    # Fine detail in the left, middle and right third. More is sharper, on the same cloth.
    focus: Triple
    # Fine detail along the roll over that across it. Motion blur lowers it.
    along_share: float
    # Of 255.
    level: float
    clipped_share: float
    # The darkest stretch of the width over the brightest.
    evenness: float


class Look(Struct, frozen=True, tag="look"):
    """Node to hub, while somebody calibrates a camera."""

    camera: CameraName
    shape: Shape
    # Reduced.
    jpeg: Annotated[bytes, Meta(max_length=MOST_PHOTO_BYTES)]
    sight: Sight
    advice: Annotated[tuple[Annotated[str, Meta(max_length=LONGEST_TEXT)], ...], Meta(max_length=8)]
    target: TargetView | None
    rows_reversed: bool
    line_scan: bool
