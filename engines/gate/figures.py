"""What the gate found."""

from msgspec import Struct


class Figure(Struct, frozen=True):
    name: str
    current: float
    candidate: float
    # How many cases were tried. None for what is not a count.
    out_of: int | None
    is_worse: bool
    # False for one that is only shown.
    decides: bool = True


class Comparison(Struct, frozen=True):
    current_engine_id: str
    figures: tuple[Figure, ...]
    # Why the candidate must not replace the current engine. None if it may.
    objection: str | None
