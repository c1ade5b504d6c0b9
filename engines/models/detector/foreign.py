"""Takes in a YOLOv5 or YOLOv8 ONNX file that was trained elsewhere."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnx

from engines.arrays import Array
from engines.bundle import Engine
from engines.data.labelled.records import checked_class_names
from engines.data.labelled.yolo import class_names_in_yaml
from engines.models.detector.infer import with_detector
from engines.models.detector.spec import DetectorSpec, Layout
from engines.runtimes.onnx_runtime import Session
from protocol.errors import InputError

USUAL_SIDE_PX = 640
# What NMS leaves of a black picture, padded or not. It could pass for YOLOv5 with one class.
SHAPES_AFTER_NMS = ((300, 6), (0, 6))


def with_imported_detector(
    engine: Engine, path: Path, classes: Sequence[str] = (), image_px: int | None = None
) -> Engine:
    """`classes` default to those in the file. `image_px` is the longer side of its training images."""
    try:
        model = onnx.load(path, format="protobuf")
        graph = model.SerializeToString()
        session = Session(graph)
    # Protobuf's errors and ONNX Runtime's have no narrower base in common.
    except Exception as error:
        raise InputError(f"Cannot load {path} as an ONNX model: {error}") from error
    notes = {note.key: note.value for note in model.metadata_props}
    if classes:
        classes = checked_class_names(classes, "--classes")
    elif "names" in notes:
        classes = class_names_in_yaml(f"names: {notes['names']}", str(path))
    else:
        raise InputError(f"{path} does not name its classes. Give them in order with --classes.")

    fixed_shape = _fixed_shape(model, path)
    noted_sides_px = [int(side) for side in re.findall(r"\d+", notes.get("imgsz", ""))]
    side_px = max(fixed_shape or noted_sides_px or [USUAL_SIDE_PX])
    shape = fixed_shape or (side_px, side_px)
    try:
        outputs = session(np.zeros((1, 3, *shape), np.float32))
    except Exception as error:
        raise InputError(
            f"{path} does not run on one picture of {shape[1]} x {shape[0]} px: {error}"
        ) from error
    spec = DetectorSpec(
        tuple(classes),
        scale=side_px / (image_px or side_px),
        side_px=side_px,
        fixed_shape=shape,
        layout=_layout(outputs[0], len(classes), path),
    )
    return with_detector(engine, graph, spec, f"detector imported from {path.name}")


def _fixed_shape(model: onnx.ModelProto, path: Path) -> tuple[int, int] | None:
    tensor = model.graph.input[0].type.tensor_type
    # A free side reads as 0.
    sides = [side.dim_value for side in tensor.shape.dim]
    if tensor.elem_type != onnx.TensorProto.FLOAT or len(sides) != 4 or sides[0] > 1 or sides[1] != 3:
        raise InputError(
            f"{path} must take one float32 picture of (1, 3, rows, columns). "
            "Export it with a batch of 1 and without half precision."
        )
    return (sides[2], sides[3]) if sides[2] and sides[3] else None


def _layout(output: Array, class_count: int, path: Path) -> Layout:
    if output.ndim == 3 and output.shape[1] == 4 + class_count:
        return "yolov8"
    if output.ndim == 3 and output.shape[2] == 5 + class_count and output.shape[1:] not in SHAPES_AFTER_NMS:
        return "yolov5"
    raise InputError(
        f"{path} gives {output.shape}, but for {class_count} classes YOLOv5 gives "
        f"(1, boxes, {5 + class_count}) and YOLOv8 (1, {4 + class_count}, boxes). "
        "Check the classes, and export a detector without NMS."
    )
