"""An engine's contract: its stages, and all that is needed to run them the same way anywhere."""

from msgspec import Struct

from engines.models.detector.spec import DetectorSpec

FORMAT = 1


class Manifest(Struct, frozen=True):
    # How it was made, a line for each step.
    origin: tuple[str, ...] = ()
    detector: DetectorSpec | None = None
    # Figures measured when it was made, by name.
    accuracy: dict[str, float] = {}
    # The SHA-256 of every other file in the engine.
    checksums: dict[str, str] = {}
    format: int = FORMAT
