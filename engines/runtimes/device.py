"""Where an engine's models run."""

from collections.abc import Hashable, Sequence
from typing import Protocol

from engines.arrays import Array


class DeviceError(RuntimeError):
    """The device gave no answer, so whatever it was asked about is uninspected."""


class Model(Protocol):
    def __call__(self, *inputs: Array) -> list[Array]:
        """Several threads may call at once."""


class Device(Hashable, Protocol):
    """As opened, it computes in float32."""

    @property
    def name(self) -> str: ...

    @property
    def busy_with(self) -> str | None:
        """What is keeping calls waiting, if that is slow by nature and has a time-out of its own."""

    def precisions(self) -> Sequence["Device"]:
        """The same hardware, fastest first and float32 last. `engines.references` picks among them."""

    def load(self, model: bytes) -> Model:
        """`model` is a float32 ONNX graph."""
