"""How often repeats are found in random flaws, and how often planted ones are."""

from collections.abc import Callable, Iterable

import numpy as np
from numpy.random import Generator

from protocol.geometry import UM_PER_M, UM_PER_MM, WebBox
from protocol.roll.joining import Defect
from protocol.roll.repeats import find_repeats

WIDTH_MM = 1_500
ROLLS = 1_000
# Metres and flaws.
SIZES = ((100, 30), (500, 500), (2_000, 5_000))


def flaws_at(along_m: Iterable[float], across_mm: Iterable[float], name: str = "spot") -> list[Defect]:
    return [
        Defect(name, WebBox(round(along * UM_PER_M), round(across * UM_PER_MM), 4_000, 4_000))
        for along, across in zip(along_m, across_mm, strict=True)
    ]


def even(chance: Generator, length_m: float, count: int) -> list[Defect]:
    return flaws_at(chance.uniform(0, length_m, count), chance.uniform(0, WIDTH_MM, count))


def bursts(chance: Generator, length_m: float, count: int) -> list[Defect]:
    """Splashes of five flaws on average, each about 300 mm long and 100 mm wide."""
    splash = chance.integers(count // 5, size=count)
    along_m = chance.uniform(1, length_m - 1, count)[splash] + chance.normal(0, 0.15, count)
    return flaws_at(along_m, chance.uniform(0, WIDTH_MM, count)[splash] + chance.normal(0, 50, count))


def towards_selvedges(chance: Generator, length_m: float, count: int) -> list[Defect]:
    """Half of them within about 100 mm of an edge."""
    inward_mm = np.where(
        chance.random(count) < 0.5, np.abs(chance.normal(0, 80, count)), chance.uniform(0, WIDTH_MM, count)
    )
    across_mm = np.where(chance.random(count) < 0.5, inward_mm, WIDTH_MM - inward_mm)
    return flaws_at(chance.uniform(0, length_m, count), across_mm)


def roller_marks(chance: Generator, pitch_m: float, turns: int, across_mm: float = 400) -> list[Defect]:
    """With slip, rough boxes, and a quarter of the turns leaving no mark."""
    along_m = 5 + np.cumsum(chance.normal(pitch_m, pitch_m * 0.002, turns)) + chance.normal(0, 0.001, turns)
    along_m = along_m[chance.random(turns) < 0.75]
    return flaws_at(along_m, chance.normal(across_mm, 2, len(along_m)), "roller_mark")


def needle_marks(chance: Generator, length_m: float, count: int) -> list[Defect]:
    return flaws_at(chance.uniform(0, length_m, count), chance.normal(900, 2, count), "dropped_stitch")


def finds_roller(chance: Generator, length_m: float, count: int) -> bool:
    pitch_m = chance.uniform(0.1, 2)
    found = find_repeats(
        even(chance, length_m, count) + roller_marks(chance, pitch_m, 40), WIDTH_MM * UM_PER_MM
    )
    return any(r.pitch_um and abs(r.pitch_um / UM_PER_M / pitch_m - 1) < 0.02 for r in found)


def finds_needle(chance: Generator, length_m: float, count: int) -> bool:
    planted = needle_marks(chance, length_m, max(10, count // 50))
    found = find_repeats(even(chance, length_m, count) + planted, WIDTH_MM * UM_PER_MM)
    return any(r.pitch_um is None and abs(r.across_um / UM_PER_MM - 902) < 5 for r in found)


def finds_any(
    scatter: Callable[[Generator, float, int], list[Defect]],
) -> Callable[[Generator, float, int], bool]:
    return lambda *roll: bool(find_repeats(scatter(*roll), WIDTH_MM * UM_PER_MM))


def main() -> None:
    trials = {f"false, {each.__name__}": finds_any(each) for each in (even, bursts, towards_selvedges)}
    trials |= {"roller found": finds_roller, "needle found": finds_needle}
    print(f"Rolls in {ROLLS}".ljust(26), *(f"{count} in {length_m} m".rjust(16) for length_m, count in SIZES))
    for name, trial in trials.items():
        chance = np.random.default_rng(1)
        hits = (sum(trial(chance, *size) for _ in range(ROLLS)) for size in SIZES)
        print(name.ljust(26), *(f"{hit:16}" for hit in hits), flush=True)


if __name__ == "__main__":
    main()
