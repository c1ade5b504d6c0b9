"""The ONNX Runtime backend, on the CPU."""

import os

from engines.arrays import Array

# It reads this when first imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime

__all__ = ["Session", "onnxruntime", "session_options"]


def session_options(threads: int = 1) -> onnxruntime.SessionOptions:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    # Plans are kept for each input shape, which would grow without end on varied frames.
    options.enable_mem_pattern = False
    return options


class Session:
    """One model. By default a call uses only the caller's thread, and several may call at once."""

    def __init__(self, model: bytes, threads: int = 1) -> None:
        options = session_options(threads)
        self._session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
        self._input_names = [tensor.name for tensor in self._session.get_inputs()]

    def __call__(self, *inputs: Array) -> list[Array]:
        outputs: list[Array] = self._session.run(None, dict(zip(self._input_names, inputs, strict=True)))
        return outputs
