"""What was found on one piece. Its verdict, areas, grade and drawing are all derived from this."""

from typing import Annotated

from msgspec import Meta, Struct

from protocol.geometry import Lens, PixelBox

# With these, the record of the most ragged hide fits in `MOST_RECORD_BYTES`.
MOST_FLAWS = 400
MOST_CORNERS = 16_000

_Pixel = Annotated[int, Meta(ge=0, le=1 << 20)]
_Area = Annotated[int, Meta(ge=1, le=1 << 40)]
# The corners (x, y) of a closed line that runs between the picture's pixels, from its top left.
Ring = Annotated[tuple[tuple[_Pixel, _Pixel], ...], Meta(min_length=3, max_length=MOST_CORNERS)]


class Flaw(Struct, frozen=True, omit_defaults=True):
    """One flaw in a hide."""

    flaw_class: str
    # How sure the segmenter is, 0 to 1. A hole, and a flaw that only the screener saw, have 1.
    score: float
    box: PixelBox
    # Counted in the mask, so it leaves out any sound leather that the outline encloses.
    area_px: _Area
    outline: Ring
    # Names a JPEG that travels apart, and the pixels of the picture that it shows.
    photo_sha256: str | None = None
    photo_box: PixelBox | None = None


class Hide(Struct, frozen=True, omit_defaults=True):
    """A piece of leather as it lay in its picture."""

    mm_per_px: Annotated[float, Meta(ge=0.001, le=100)]
    outline: Ring
    # All that is inside the outline. A hole is part of it, and is one of the flaws.
    area_px: _Area
    # Largest first.
    flaws: Annotated[tuple[Flaw, ...], Meta(max_length=MOST_FLAWS)] = ()
    lens: Lens | None = None


class Label(Struct, frozen=True):
    """What the classifier called a whole piece."""

    name: str
    is_good: bool
    # The chance that the piece is not good.
    score: Annotated[float, Meta(ge=0, le=1)]


class Judgement(Struct, frozen=True, omit_defaults=True):
    """An uninspected piece may still hold flaws. One with neither a hide nor a label was not judged."""

    # No default: a piece is never inspected by omission.
    uninspected_reason: str | None
    hide: Hide | None = None
    label: Label | None = None
