"""What a camera gives."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from engines.arrays import Image
from protocol.errors import InputError


class CameraError(InputError):
    """Why a camera gives no frames. It never quotes a password."""


@dataclass(frozen=True)
class Capture:
    # 8 bits, grey or BGR, with rows along the roll. Any thread may call it, at any later time.
    load: Callable[[], Image]
    # Rows and columns, and 3 if in colour.
    shape: tuple[int, ...]
    # When it was taken, on `time.monotonic()`. For a line-scan camera, when its last row was.
    at_s: float
    # The camera's count of the frames that it took on this connection, delivered or not.
    number: int
    # How many frames were lost just before this one. None if that is unknown, as on connecting.
    frames_lost: int | None = 0
    # How many of its last rows never arrived. They are black, and never an older frame's.
    rows_lost: int = 0
    # A watched folder's file name.
    name: str = ""

    @classmethod
    def spoilt(cls, shape: tuple[int, ...], at_s: float, number: int) -> "Capture":
        """A frame of which no row can be trusted."""
        return cls(lambda: np.zeros(shape, np.uint8), shape, at_s, number, rows_lost=shape[0])


@dataclass(frozen=True)
class Quiet:
    """No frame just now, and nothing known to be wrong: it is connecting, or waits for a trigger."""

    at_s: float


@dataclass(frozen=True)
class Lost:
    """Said again and again until the next capture."""

    at_s: float
    reason: str


Report = Capture | Quiet | Lost
