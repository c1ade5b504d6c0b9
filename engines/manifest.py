"""An engine's contract: its stages, and all that is needed to run them the same way anywhere.

Its numbers are bounded as it is read, since one that is far out can blind a stage without any error.
"""

import math
from typing import Annotated

from msgspec import Meta, Struct

from engines.models.classifier.spec import ClassifierSpec
from engines.models.detector.spec import DetectorSpec
from engines.models.segmenter.spec import SegmenterSpec
from engines.vision.weave import SIGNATURE_LENGTH

FORMAT = 1

# A model's own outputs have no set scale. The reference answers are what holds a tail to its model.
_Raw = Annotated[float, Meta(ge=-1e6, le=1e6)]
_Positive = Annotated[float, Meta(ge=1e-9, le=1e6)]
_Ratio = Annotated[float, Meta(ge=0, le=10)]
_Signature = Annotated[tuple[float, ...], Meta(min_length=SIGNATURE_LENGTH, max_length=SIGNATURE_LENGTH)]
_LogRatio = Annotated[float, Meta(ge=0.001, le=10)]
_Pixels = Annotated[int, Meta(ge=1, le=1 << 20)]
_Percent = Annotated[float, Meta(gt=0, le=100)]


class Tail(Struct, frozen=True):
    """How good cloth's highest raw scores thin out: exponentially, above `anchor`."""

    anchor: _Raw = 0.0
    scale: _Positive = 1.0
    peaks_per_mpx: _Positive = 1.0

    @property
    def zero(self) -> float:
        """The raw score that good cloth reaches once a megapixel."""
        return self.anchor + self.scale * math.log(self.peaks_per_mpx)


class View(Struct, frozen=True):
    """How the cloth lay before the camera that an engine was learned on."""

    frame_width_px: _Pixels
    cloth_width_px: _Pixels
    # Whether the left and the right edge were ever in the picture.
    edges_seen: tuple[bool, bool]
    # Whether what lay just beyond each was always far from glaring.
    dim_beyond: tuple[bool, bool] = (False, False)


class Look(Struct, frozen=True):
    """What the article looked like when it was learned."""

    # The mean grey level, 0 to 255.
    level: Annotated[float, Meta(gt=0, le=512)]
    # The spread of the cloth's unevenness, as a fraction of its brightness.
    grain: Annotated[float, Meta(ge=0.001, le=10)]
    # How many of an evened picture's 256 levels one grain takes.
    levels_per_grain: Annotated[float, Meta(ge=0.001, le=128)]
    # The change between nearby pixels, along and across, over the brightness, where the lens is softest.
    sharpness: tuple[_Ratio, _Ratio]
    # The share of the texture's power in its few strongest frequencies, where that is least.
    regularity: _Ratio
    view: View
    selvedge_px: Annotated[int, Meta(ge=0, le=512)]
    # Taken off the scores in a selvedge, which has marks of its own and is too narrow to have its own tail.
    selvedge_handicap: Annotated[float, Meta(ge=0, le=1_000)] = 0.0
    # The departures of broad shade and of colour, as log ratios, that are plainly flaws.
    shade_limit: _LogRatio | None = None
    colour_limit: _LogRatio | None = None
    # Its signatures (see `engines.vision.weave`), and how far from them all another article lies.
    weaves: Annotated[tuple[_Signature, ...], Meta(max_length=16)] = ()
    weave_limit: Annotated[float, Meta(ge=0, le=100)] = 0.0
    # The colour of whole frames, and how far from it they may be. See `engines.vision.hue`.
    hue: tuple[float, float] | None = None
    hue_limit: Annotated[float, Meta(ge=0, le=100)] = 0.0


class ScreenerSpec(Struct, frozen=True):
    """Stage 1. Its graph maps an evened float32 (1, 1, H, W) picture to (1, N, H/8, W/8) raw scores."""

    look: Look
    # None if it was not given: the engine is then taken to suit any camera as it is.
    mm_per_px: Annotated[float, Meta(ge=0.001, le=100)] | None = None
    # How far from a pixel the graph looks.
    reach_px: Annotated[int, Meta(ge=0, le=512)] = 160
    # The outputs that answer to thin lines. They give two more: see `engines.vision.lines`.
    line_outputs: tuple[Annotated[int, Meta(ge=0)], ...] = ()
    # One for each output. A cell scores the highest of them.
    tails: tuple[Tail, ...] = ()
    # (percent of good cloth's blocks, the score that they exceed), in rising percent.
    block_scores: tuple[tuple[_Percent, _Raw], ...] = ()


class SecondLookSpec(Struct, frozen=True):
    weights_sha256: str
    # Stage 2's raw score is the screener's score plus this many times the oddness.
    oddness_weight: _Positive = 1.0
    tail: Tail = Tail()


class Manifest(Struct, frozen=True):
    # How it was made, a line for each step.
    origin: tuple[str, ...] = ()
    screener: ScreenerSpec | None = None
    second_look: SecondLookSpec | None = None
    detector: DetectorSpec | None = None
    segmenter: SegmenterSpec | None = None
    classifier: ClassifierSpec | None = None
    # What each stage answered, for each reference image, where the engine was made.
    references: dict[str, tuple[float, ...]] = {}
    # Figures measured when it was made, by name.
    accuracy: dict[str, float] = {}
    # The SHA-256 of every other file in the engine.
    checksums: dict[str, str] = {}
    format: int = FORMAT
