"""What an engine's manifest says of its classifier."""

from typing import Annotated

from msgspec import Meta, Struct

GRAPH_NAME = "classifier.onnx"
LONGEST_SIDE_PX = 4_096

_Side = Annotated[int, Meta(ge=32, le=LONGEST_SIDE_PX)]
_Aspect = Annotated[float, Meta(ge=1e-4, le=1e4)]
_Level = Annotated[float, Meta(ge=0, le=255)]


class ClassifierSpec(Struct, frozen=True):
    """Its graph maps (1, 3, rows, columns) RGB, 0 to 1, to logits (1, classes) and maps (1, classes, h, w).

    A class's map is its Grad-CAM, before the negative part is cut off.
    """

    classes: Annotated[tuple[str, ...], Meta(min_length=2)]
    # None if every class is a kind of flaw.
    good_class: str | None = None
    # The rows and columns that the graph takes.
    shape: tuple[_Side, _Side] = (192, 192)
    # The least and the most width over height among the training pictures.
    aspects: tuple[_Aspect, _Aspect] = (1.0, 1.0)
    # A picture beyond these is too unlike the training pictures to be called good. See `prepare.exposure`.
    brightness: tuple[_Level, _Level] = (0.0, 255.0)
    least_contrast: _Level = 0.0
    most_roughness: _Level = 255.0
    most_clipped: Annotated[float, Meta(ge=0, le=1)] = 1.0
    # Good is a score under this. Unlikely flaws add up, so being the likeliest class is not enough.
    cut_off: Annotated[float, Meta(ge=0, le=0.5)] = 0.5
    # What it was trained as, and what retraining makes again.
    architecture: str = "small"

    def __post_init__(self) -> None:
        if self.good_class is not None and self.good_class not in self.classes:
            raise ValueError(f"the good class {self.good_class!r} is not one of the classes")
        if self.aspects[0] > self.aspects[1]:
            raise ValueError("the classifier's aspects are in the wrong order")
