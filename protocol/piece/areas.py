"""How much of a piece of leather is flawed, and whether that is too much."""

from collections.abc import Mapping
from fractions import Fraction

from msgspec import Struct

from protocol.roll.points import class_name
from protocol.roll.profile import Profile


class Area(Struct, frozen=True):
    px: int
    # Of the leather, not of the picture.
    percent: float
    # None where the pixel size is not known.
    mm2: float | None


class Areas(Struct, frozen=True):
    leather: Area
    # Of the classes that count.
    flawed: Area
    # Every class, whether or not it counts.
    by_class: dict[str, Area]
    passed: bool


def counts(flaw_class: str, profile: Profile) -> bool:
    return class_name(flaw_class) not in map(class_name, profile.ignored_classes)


def measure(
    px_by_class: Mapping[str, int], leather_px: int, mm_per_px: float | None, profile: Profile
) -> Areas:
    """Leather that is exactly on the limit passes. No leather at all does not."""

    def area(px: int) -> Area:
        percent = 100 * px / leather_px if leather_px else 0.0
        return Area(px, percent, None if mm_per_px is None else px * mm_per_px**2)

    flawed_px = sum(px for name, px in px_by_class.items() if counts(name, profile))
    # Through text, so that 0.7 means 0.7.
    is_within = 100 * flawed_px <= Fraction(str(profile.most_flawed_percent)) * leather_px
    by_class = {name: area(px) for name, px in px_by_class.items()}
    return Areas(area(leather_px), area(flawed_px), by_class, passed=leather_px > 0 and is_within)
