"""A buyer's grading rules."""

from msgspec import Struct


class Profile(Struct, frozen=True):
    roll_limit_per_100_yd2: float = 40.0
