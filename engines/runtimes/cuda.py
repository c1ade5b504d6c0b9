"""A GPU, through ONNX Runtime's CUDA backend. It needs no plans, and computes in float32."""

import sys
from collections.abc import Sequence
from contextlib import redirect_stdout

import numpy as np

from engines.arrays import Array
from engines.runtimes.device import Device, DeviceError, Model
from engines.runtimes.graph import Graph
from engines.runtimes.onnx_runtime import onnxruntime, session_options

_PROVIDER = "CUDAExecutionProvider"
_PROVIDER_OPTIONS = {
    # The default times every algorithm for each new shape, and crops come in many.
    "cudnn_conv_algo_search": "HEURISTIC",
    # The default doubles its memory, on a GPU that others may share.
    "arena_extend_strategy": "kSameAsRequested",
    # It keeps no more digits than FP16.
    "use_tf32": "0",
}


class _CudaModel:
    def __init__(self, model: bytes) -> None:
        try:
            self._session = onnxruntime.InferenceSession(
                model, session_options(), providers=[(_PROVIDER, _PROVIDER_OPTIONS)], enable_fallback=False
            )
        # ONNX Runtime's errors have no common base.
        except Exception as error:
            raise DeviceError(f"CUDA cannot load the model: {error}") from error
        # Left to itself it moves to the CPU, both when CUDA does not start and when a run fails.
        self._session.disable_fallback()
        if _PROVIDER not in self._session.get_providers():
            raise DeviceError("ONNX Runtime could not start CUDA. Check the driver, CUDA and cuDNN")
        self._input_names = [tensor.name for tensor in self._session.get_inputs()]

    def __call__(self, *inputs: Array) -> list[Array]:
        feed = dict(zip(self._input_names, inputs, strict=True))
        try:
            return list(self._session.run(None, feed))
        except Exception as error:
            raise DeviceError(f"CUDA failed: {error}") from error


class Cuda:
    name = "ONNX Runtime on CUDA, float32"
    busy_with = None

    def __init__(self) -> None:
        if _PROVIDER not in onnxruntime.get_available_providers():
            raise DeviceError("this ONNX Runtime has no CUDA. Install onnxruntime-gpu in its place")
        # From version 1.21, it can use the CUDA libraries that pip installed.
        if hasattr(onnxruntime, "preload_dlls"):
            with redirect_stdout(sys.stderr):
                onnxruntime.preload_dlls()
        # A convolution needs the driver, CUDA and cuDNN, so a lack of any shows now.
        graph, pixel = Graph(), np.ones((1, 1, 1, 1), np.float32)
        self.load(graph.model({"pixel": pixel.shape}, {graph("Conv", "pixel", pixel): pixel.shape}))(pixel)

    def precisions(self) -> Sequence[Device]:
        return (self,)

    def load(self, model: bytes) -> Model:
        return _CudaModel(model)
