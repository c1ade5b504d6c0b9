"""What an engine's manifest says of its segmenter."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

GRAPH_NAME = "segmenter.onnx"
# A mask is 8 bits, with 0 for sound leather and 255 for a picture that could not be judged.
MOST_CLASSES = 254


class SegmenterSpec(Struct, frozen=True):
    """Its graph maps a levelled (1, 3, H, W) RGB picture to (1, 1 + classes, H/n, W/n) probabilities."""

    # The flaws' names. In a mask, the first is 1.
    classes: Annotated[tuple[str, ...], Meta(min_length=1, max_length=MOST_CLASSES)]
    # Of the training images. None if it was not given: the engine is then taken to suit any camera as it is.
    mm_per_px: Annotated[float, Meta(ge=0.001, le=100)] | None = None
    # The graph's pixels for each pixel of an image.
    scale: Annotated[float, Meta(ge=0.01, le=4)] = 1.0
    # "contrast" is the departure from the leather nearby, in units of its grain. "clahe" is the paper's.
    levels: Literal["contrast", "clahe"] = "contrast"
    # How many mirror images of each picture are averaged.
    mirrors: Literal[1, 2, 4] = 1
    # Flawed pixels within about this many of the graph's pixels vote on each other's class.
    voting_px: Annotated[int, Meta(ge=0, le=256)] = 0
    # Of the plainest training image: see `engines.vision.detail`. Far less is a blur, or no leather.
    least_detail: Annotated[float, Meta(ge=0, le=10)] = 0.0
    # Of the roughest. Far more is noise.
    most_detail: Annotated[float, Meta(ge=0, le=10)] = 10.0
    # A pixel is flawed if its chance of that is over this.
    cut_off: Annotated[float, Meta(ge=0, le=0.5)] = 0.5
    # What it was trained as, and what retraining makes again.
    architecture: str = "small"

    def zoom(self, mm_per_px: float | None) -> float:
        """The training images' pixels for each of a camera's."""
        return mm_per_px / self.mm_per_px if mm_per_px and self.mm_per_px else 1.0
