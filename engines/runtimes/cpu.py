"""The processor, which is the default device."""

from collections.abc import Sequence

from engines.runtimes.device import Device, Model


class Cpu:
    name = "cpu"
    busy_with = None

    def precisions(self) -> Sequence[Device]:
        return (self,)

    def load(self, model: bytes) -> Model:
        from engines.runtimes.onnx_runtime import Session

        return Session(model)


CPU = Cpu()
