"""What a node writes to its outbox and the hub keeps for good. Everything else is derived from these."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from protocol.colour import Lab
from protocol.geometry import PixelBox, WebBox
from protocol.limits import WIDEST_WEB_UM
from protocol.piece.judgement import Judgement
from protocol.recipe import Recipe

UNCLASSIFIED = "unclassified"
# Where two pieces are sewn together. It is no flaw.
SEAM = "piece seam"

LengthFrom = Literal["encoder", "motion", "speed", "frames"]
LENGTH_FROM: dict[LengthFrom, str] = {
    "encoder": "by encoder",
    "motion": "by the cloth's motion",
    "speed": "from a set speed",
    "frames": "from frames laid end to end",
}


class Sighting(Struct, frozen=True):
    """One region in one frame."""

    flaw_class: str
    score: float
    frame: str
    box: PixelBox
    place: WebBox
    # False for a region that stage 2 rejected, which is kept only for review.
    counts: bool = True
    # Names a JPEG that travels apart.
    photo_sha256: str | None = None
    # The pixels of the frame that the photo shows.
    photo_box: PixelBox | None = None


class Signs(Struct, frozen=True, array_like=True):
    """What shows drift, besides the shade. Each is a mean over frames."""

    # Of each frame's highest.
    score: float
    # The share of the cloth that was in doubt, and so went to the second look.
    forwarded_percent: float
    # The sharpness, over what it was when the article was learned.
    focus: float


class Band(Struct, frozen=True, array_like=True):
    """What was read at one place across a frame."""

    across_um: Annotated[int, Meta(ge=-WIDEST_WEB_UM, le=WIDEST_WEB_UM)]
    # How far the weft goes along the roll for each step to the right.
    slope: Annotated[float, Meta(ge=-10, le=10)] | None
    colour: Lab | None


class Gauging(Struct, frozen=True, array_like=True):
    """The weft and the colour across a segment's first frame."""

    bands: Annotated[tuple[Band, ...], Meta(max_length=32)]
    # The colourway's.
    standard: Lab | None = None


class Segment(Struct, frozen=True, tag="segment", omit_defaults=True):
    """A stretch of the odometer as one camera saw it. An uninspected one may still hold sightings."""

    camera: str
    epoch: int
    from_um: int
    to_um: int
    # No default: cloth is never inspected by omission.
    uninspected_reason: str | None
    # The cloth's edges, across from the datum, where they were found.
    left_um: int | None = None
    right_um: int | None = None
    # The cloth's mean grey level, 0 to 255.
    shade: float | None = None
    engine_id: str | None = None
    sightings: tuple[Sighting, ...] = ()
    signs: Signs | None = None
    gauging: Gauging | None = None

    def stand_in(self, reason: str) -> "Segment":
        """The same stretch with no verdict, for when the verdict cannot be kept."""
        return Segment(self.camera, self.epoch, self.from_um, self.to_um, reason)


class Piece(Struct, frozen=True, tag="piece", omit_defaults=True):
    """One hide or zipper. An uninspected one may have no picture."""

    # Its lot, and its place in that from 1.
    roll_id: str
    number: int
    # What the line decided, by the lot's recipe. No default: a piece is never good by omission.
    verdict: Literal["good", "bad", "uninspected"]
    judgement: Judgement
    camera: str = ""
    # The file, or the camera's frame, that showed it.
    frame: str = ""
    engine_id: str | None = None
    # Whether the gate was left to reject it. None where no gate is wired, and in a dry run.
    rejected: bool | None = None
    # Of its picture.
    width_px: int = 0
    height_px: int = 0
    mm_per_px: float | None = None
    # JPEGs that travel apart: all of its picture, made smaller if need be, and Grad-CAM laid over that.
    photo_sha256: str | None = None
    heat_sha256: str | None = None

    def stand_in(self, reason: str) -> "Piece":
        """The same piece with no verdict, for when the verdict cannot be kept."""
        unjudged = Judgement(reason)
        return Piece(self.roll_id, self.number, "uninspected", unjudged, self.camera, rejected=self.rejected)


class Ticket(Struct, frozen=True, omit_defaults=True):
    """What the operator said of a roll, besides its number and article."""

    colourway: str = ""
    order: str = ""
    lot: str = ""
    loom: str = ""


class RollStarted(Struct, frozen=True, tag="roll-started"):
    """The first of a roll's two marks on the odometer."""

    roll_id: str
    number: str
    epoch: int
    at_um: int
    # The roll is incomplete until each of these has covered it.
    cameras: tuple[str, ...]
    recipe: Recipe
    simulated: bool = False
    ticket: Ticket = Ticket()
    # Nobody started it: the node made it up for cloth that ran between rolls.
    unnumbered: bool = False
    length_from: LengthFrom = "frames"


class RollEnded(Struct, frozen=True, tag="roll-ended"):
    roll_id: str
    epoch: int
    at_um: int
    # How many a lot had. It is incomplete until each is there.
    pieces: int = 0


Record = Segment | Piece | RollStarted | RollEnded
