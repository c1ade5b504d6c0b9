"""ONNX Runtime's CPU build stands in for its CUDA one, behind that build's way of falling back."""

import numpy as np
import pytest

from engines.runtimes.choice import open_device
from engines.runtimes.device import DeviceError
from engines.runtimes.graph import Graph
from engines.runtimes.onnx_runtime import onnxruntime
from protocol.errors import InputError

CUDA, CPU = "CUDAExecutionProvider", "CPUExecutionProvider"


@pytest.fixture
def cuda(monkeypatch):
    class Session(onnxruntime.InferenceSession):
        starts, runs = True, True

        def __init__(self, model, options, providers, **more):
            assert [name for name, _ in providers] == [CUDA]
            super().__init__(model, options, providers=[CPU], **more)

        def get_providers(self):
            return [CUDA, CPU] if self.starts else [CPU]

        def run(self, *arguments):
            if not (self.runs or self._enable_fallback):
                raise RuntimeError("CUDA failure 700")
            return super().run(*arguments)

    monkeypatch.setattr(onnxruntime, "InferenceSession", Session)
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: [CUDA, CPU])
    monkeypatch.setattr(onnxruntime, "preload_dlls", lambda: print("Failed to load"), raising=False)
    return Session


def test_it_answers_until_cuda_fails_and_then_says_so(cuda, capsys):
    graph = Graph()
    doubling = graph.model({"values": (2,)}, {graph("Mul", "values", 2.0): (2,)})
    with open_device("cuda") as device:
        model = device.load(doubling)
        assert model(np.float32([1, 2]))[0].tolist() == [2, 4]
        cuda.runs = False
        with pytest.raises(DeviceError, match="CUDA failure 700"):
            model(np.float32([1, 2]))
    assert not capsys.readouterr().out


def test_a_session_that_quietly_started_on_the_cpu_is_refused(cuda):
    cuda.starts = False
    with pytest.raises(InputError, match="could not start CUDA"), open_device("cuda"):
        pass


def test_a_build_without_cuda_is_refused(monkeypatch):
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: [CPU])
    with pytest.raises(InputError, match="Install onnxruntime-gpu"), open_device("cuda"):
        pass
