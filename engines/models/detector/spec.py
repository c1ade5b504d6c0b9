"""What an engine's manifest says of its detector."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

GRAPH_NAME = "detector.onnx"

Layout = Literal["yolov5", "yolov8"]
_Side = Annotated[int, Meta(ge=1, le=16_384)]


class DetectorSpec(Struct, frozen=True):
    classes: tuple[str, ...]
    # Detections that score lower are dropped.
    min_score: Annotated[float, Meta(ge=0, le=1)] = 0.25
    # The graph's pixels for each pixel of an image.
    scale: Annotated[float, Meta(gt=0, le=100)] = 1.0
    # The longer side of a typical training image, in the graph's pixels.
    side_px: _Side = 320
    # Rows and columns, for a graph that takes one size only.
    fixed_shape: tuple[_Side, _Side] | None = None
    # Grey, or RGB.
    channels: Literal[1, 3] = 3
    # "plain" is 0 to 1. "contrast" is the departure from the cloth nearby, in units of its own texture.
    levels: Literal["plain", "contrast"] = "plain"
    # "yolov5" is (1, boxes, 5 + classes), with objectness. "yolov8" is (1, 4 + classes, boxes).
    layout: Layout = "yolov8"
    # How many mirror images of each picture vote.
    mirrors: Literal[1, 2, 4] = 1
