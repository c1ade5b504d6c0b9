"""Where an engine's models run."""

from typing import Protocol

from engines.arrays import Array


class Model(Protocol):
    def __call__(self, *inputs: Array) -> list[Array]:
        """Several threads may call at once."""


class Device(Protocol):
    @property
    def name(self) -> str: ...

    def load(self, model: bytes) -> Model:
        """`model` is a float32 ONNX graph."""
