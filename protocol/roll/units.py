"""Lengths as mills write them, and the two scales of the four-point system."""

import re
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from functools import cached_property, lru_cache

from protocol.errors import InputError
from protocol.geometry import UM_PER_M, UM_PER_MM

UM_PER_IN = 25_400
UM_PER_YD = 36 * UM_PER_IN
UM_PER = {"mm": UM_PER_MM, "cm": 10 * UM_PER_MM, "m": UM_PER_M, "in": UM_PER_IN, "yd": UM_PER_YD}

_SPELLINGS = {
    "mm": r"mm|millimet(?:re|er)s?",
    "cm": r"cm|centimet(?:re|er)s?",
    "m": r"m|met(?:re|er)s?",
    "in": r'in|inch|inches|"',
    "yd": r"yds?|yards?",
}


@dataclass(frozen=True)
class Scale:
    """The units that a roll is graded in. The metric limits are round figures, not conversions."""

    long_unit: str
    short_unit: str
    # The longest extents that score 1, 2 and 3 points.
    point_limits_um: tuple[int, int, int]
    small_hole_um: int

    @cached_property
    def long_um(self) -> int:
        return UM_PER[self.long_unit]

    @cached_property
    def short_um(self) -> int:
        return UM_PER[self.short_unit]

    def per_100(self, points_per_um2: Fraction) -> float:
        """Points per 100 square metres or yards."""
        return float(round(points_per_um2 * 100 * self.long_um**2, 3))

    def limit(self, points_per_um2: Fraction) -> str:
        return f"{round(self.per_100(points_per_um2), 2):g}"

    def along(self, length_um: int) -> str:
        amount = length_um / self.long_um
        # A few missed millimetres must not read as 0.00.
        return f"{amount:.{4 if 0 < amount < 0.01 else 2}f} {self.long_unit}"

    def speed(self, m_per_min: float) -> str:
        return f"{m_per_min * UM_PER_M / self.long_um:.0f} {self.long_unit}/min"

    def across(self, length_um: int) -> str:
        return f"{round(length_um / self.short_um, 1):g} {self.short_unit}"


METRIC = Scale("m", "mm", (75 * UM_PER_MM, 150 * UM_PER_MM, 230 * UM_PER_MM), 25 * UM_PER_MM)
IMPERIAL = Scale("yd", "in", (3 * UM_PER_IN, 6 * UM_PER_IN, 9 * UM_PER_IN), UM_PER_IN)
SCALES = {"metric": METRIC, "imperial": IMPERIAL}


@lru_cache(maxsize=1024)
def unit_named(word: str) -> str | None:
    """The key in `UM_PER` for a unit in any usual spelling."""
    return next((unit for unit, names in _SPELLINGS.items() if re.fullmatch(names, word.lower())), None)


def to_um(amount: Decimal, unit: str) -> int:
    # Decimal, so that 3 in lands on its limit and not a hair beside it.
    return round(amount * UM_PER[unit])


def parse_length(text: str) -> tuple[int, str]:
    """Micrometres and the unit, from text such as `120yd` or `1.5 m`."""
    match = re.fullmatch(r"\s*(\d{1,7}(?:\.\d*)?|\.\d+)\s*(\S+)\s*", text)
    unit = unit_named(match[2]) if match else None
    if not match or not unit:
        raise InputError(
            f"{text!r} is not a length: give a number and one of {', '.join(UM_PER)}, as in 1.5m"
        )
    return to_um(Decimal(match[1]), unit), unit
