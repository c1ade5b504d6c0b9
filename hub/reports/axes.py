"""Round numbers for the axes of charts."""

import math

from protocol.roll.units import Scale


def round_step(least: float) -> float:
    """The smallest of 1, 2, 2.5 or 5 times a power of ten that is at least this."""
    power = 10.0 ** math.floor(math.log10(least))
    return next(power * factor for factor in (1, 2, 2.5, 5, 10) if power * factor >= least)


def ticks_along(length_um: int, scale: Scale, most: int = 10) -> list[tuple[float, str]]:
    """Each one's share of the length, and its words."""
    if not length_um:
        return []
    length = length_um / scale.long_um
    step = round_step(length / most)
    return [
        (index * step / length, f"{index * step:g} {scale.long_unit}")
        for index in range(int(length / step) + 1)
    ]
