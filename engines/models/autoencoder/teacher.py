"""A frozen detector's deepest features, for the autoencoder to learn from."""

import cv2
import numpy as np
import onnx

from engines.arrays import Array, Image
from engines.bundle import Engine
from engines.models.detector.infer import Detector
from engines.models.detector.prepare import levelled, padded, resized, rounded_up
from engines.models.detector.spec import GRAPH_NAME
from engines.runtimes.onnx_runtime import Session
from protocol.errors import InputError


class Teacher:
    """Works from the engine's ONNX graph, so an imported detector can teach as well as one of ours."""

    def __init__(self, engine: Engine) -> None:
        self._spec = Detector(engine).spec
        model = onnx.load_from_string(engine.files[GRAPH_NAME])
        # The backbone ends where the features are first enlarged again.
        deepest = next((node.input[0] for node in model.graph.node if node.op_type == "Resize"), None)
        if deepest is None:
            raise InputError("This engine's detector has no feature pyramid to distil. Use --no-distil.")
        del model.graph.output[:]
        model.graph.output.append(onnx.ValueInfoProto(name=deepest))
        self._session = Session(model.SerializeToString())

    def features(self, patch: Image) -> Array:
        """(channels, rows, columns), which together cover the square grey or BGR patch."""
        side_px = rounded_up(len(patch) * self._spec.scale)
        rows, columns = self._spec.fixed_shape or (side_px, side_px)
        picture = resized(np.asarray(cv2.resize(patch, (columns, rows))), 1, self._spec.channels)
        return np.asarray(self._session(padded(levelled(picture, self._spec), self._spec))[0][0])
