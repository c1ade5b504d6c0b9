"""What the hub and a runner say to each other. All of it travels as JSON."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from engines.gate.figures import Comparison
from protocol.geometry import PixelBox
from protocol.recipe import Material, Sensitivity

Kind = Literal["learn", "train", "evaluate", "roll-out"]
# Also a file's name on the runner.
Sha256 = Annotated[str, Meta(pattern=r"\A[0-9a-f]{64}\Z")]
Share = Annotated[float, Meta(ge=0, le=1)]


class Picture(Struct, frozen=True, omit_defaults=True):
    """One of a data set. With no box of either kind, it is clean. A zipper's box is all of it."""

    sha256: Sha256
    # Pictures of one roll or lot are all trained on, or all held out.
    roll: str
    width_px: int
    height_px: int
    mm_per_px: Annotated[float, Meta(gt=0)] | None = None
    flaws: tuple[tuple[str, PixelBox], ...] = ()
    harmless: tuple[PixelBox, ...] = ()
    is_held_out: bool = False
    # Of the file that it came in, for messages.
    name: str = ""
    # For leather: which of `flaws` each pixel is part of, from 1.
    mask_png: bytes = b""

    @property
    def is_clean(self) -> bool:
        return not (self.flaws or self.harmless)


class Order(Struct, frozen=True, omit_defaults=True):
    """A job, with the names of all the files that it needs."""

    kind: Kind
    timeout_s: int
    pictures: tuple[Picture, ...] = ()
    current_engine_id: Sha256 | None = None
    candidate_engine_id: Sha256 | None = None
    sensitivity: Sensitivity = Sensitivity()
    mm_per_px: float | None = None
    # Learning only calibrates, and fits no second look.
    quick: bool = False
    # To train a detector, or for pieces the segmenter or classifier.
    naming_minutes: float = 0
    material: Material = "cloth"

    @property
    def engine_ids(self) -> list[str]:
        return [each for each in (self.current_engine_id, self.candidate_engine_id) if each]

    @property
    def file_names(self) -> set[str]:
        return {*self.engine_ids, *(picture.sha256 for picture in self.pictures)}


class Began(Struct, frozen=True, tag=True):
    runner: str


class Said(Struct, frozen=True, tag=True):
    line: str


class Advanced(Struct, frozen=True, tag=True):
    share: Share
    step: str
    # A point of the training curve.
    loss: float | None = None


class Finished(Struct, frozen=True, tag=True):
    """Without a comparison, an engine comes with it."""

    comparison: Comparison | None = None


class Failed(Struct, frozen=True, tag=True):
    cause: str


class Interrupted(Struct, frozen=True, tag=True):
    """Through no fault of the job, which is worth another try."""

    cause: str


Ending = Finished | Failed | Interrupted
Event = Began | Said | Advanced | Ending
