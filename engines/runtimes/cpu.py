"""The processor, which is the default device."""

from engines.runtimes.device import Model


class Cpu:
    name = "cpu"

    def load(self, model: bytes) -> Model:
        from engines.runtimes.onnx_runtime import Session

        return Session(model)


CPU = Cpu()
