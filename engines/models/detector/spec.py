"""What an engine's manifest says of its detector."""

from msgspec import Struct


class DetectorSpec(Struct, frozen=True):
    classes: tuple[str, ...]
