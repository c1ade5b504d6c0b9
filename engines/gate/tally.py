"""Turns what two engines did on the same pictures into the gate's figures."""

import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from engines.arrays import Image
from engines.gate.figures import Figure

# On faint cases, two equal engines each miss a few that the other finds. A candidate is worse if it loses
# by more than chance would give it one time in twenty.
_CHANCE_DEVIATIONS = 1.645
# Two copies of one engine may time this far apart on a busy machine.
TIMING_NOISE = 0.03
_TIMED_PICTURES, _TIMED_ROUNDS, _MOST_ROUNDS = 8, 9, 36


@dataclass(frozen=True)
class Errors:
    """For each case, whether the current engine and the candidate got it wrong."""

    name: str
    cases: list[tuple[bool, ...]]

    def figure(self, *, allow_for_chance: bool = False, decides: bool = True) -> Figure:
        counts = Counter(self.cases)
        lost, won, both = counts[False, True], counts[True, False], counts[True, True]
        leeway = _CHANCE_DEVIATIONS * (lost + won) ** 0.5 if allow_for_chance else 0
        return Figure(self.name, both + won, both + lost, len(self.cases), lost - won > leeway, decides)


def speed(judges: Sequence[Callable[[Image], object]], images: Sequence[Image]) -> Figure:
    """Of the current engine and the candidate, in turns. Each picture's quickest round counts."""

    def seconds(judge: Callable[[Image], object], image: Image) -> float:
        began_s = time.process_time()
        judge(image)
        return time.process_time() - began_s

    timed = images[:_TIMED_PICTURES]
    megapixels = sum(image.shape[0] * image.shape[1] for image in timed) / 1e6
    rounds = []
    # More rounds wear noise down and leave a real difference, so only a candidate that looks slow gets them.
    for number in range(1, _MOST_ROUNDS + 1):
        # Whichever goes second finds the picture in the cache, so they take turns at that too.
        order = 1 if number % 2 else -1
        rounds.append([[seconds(each, image) for each in judges[::order]][::order] for image in timed])
        current, candidate = (megapixels / np.min(rounds, axis=0).sum(axis=0)).tolist()
        is_worse = candidate < (1 - TIMING_NOISE) * current
        if number >= _TIMED_ROUNDS and not is_worse:
            break
    return Figure("Megapixels a second", round(current, 1), round(candidate, 1), None, is_worse)


def why_worse(figures: Sequence[Figure]) -> str | None:
    worse = "; ".join(
        f"{each.name.lower()} {each.candidate:g} against {each.current:g}"
        for each in figures
        if each.is_worse and each.decides
    )
    return f"The candidate is worse than the current engine: {worse}." if worse else None
