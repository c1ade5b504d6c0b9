"""The processor, which is the default device."""

from collections.abc import Sequence
from dataclasses import dataclass

from engines.runtimes.device import Device, Model


@dataclass(frozen=True)
class Cpu:
    name: str
    busy_with: None = None

    def precisions(self) -> Sequence[Device]:
        return CPU_INT8, CPU

    def load(self, model: bytes) -> Model:
        from engines.runtimes.onnx_runtime import Session

        return Session(model)


CPU = Cpu("cpu")
# On this one, a stage that has a graph in 8-bit integers loads that.
CPU_INT8 = Cpu("cpu, INT8")
