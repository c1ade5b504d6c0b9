"""Figures with their 95% intervals."""

from collections.abc import Callable

import numpy as np
from msgspec import Struct
from scipy import stats

from engines.arrays import Array
from protocol.shares import Share, share

__all__ = ["Estimate", "Share", "area_under_roc", "auroc", "rate", "resampled", "share"]

TAILS = (0.025, 0.975)
RESAMPLES = 400


class Estimate(Struct, frozen=True):
    value: float
    low: float
    high: float


def rate(count: int, exposure: float) -> Estimate:
    """Events for each unit of `exposure`, with the exact Poisson interval."""
    low = stats.gamma.ppf(TAILS[0], count) if count else 0.0
    return Estimate(
        count / exposure, float(low) / exposure, float(stats.gamma.ppf(TAILS[1], count + 1)) / exposure
    )


def resampled(figure: Callable[..., float], *sizes: int) -> Estimate:
    """A bootstrap interval. `figure` is given an array of indexes into each group of these sizes."""
    rng = np.random.default_rng(0)
    draws = [figure(*(rng.integers(size, size=size) for size in sizes)) for _ in range(RESAMPLES)]
    low, high = np.nanquantile(draws, TAILS)
    return Estimate(figure(*map(np.arange, sizes)), float(low), float(high))


def area_under_roc(flawed: Array, good: Array) -> float:
    """The chance that a flawed image outscores a good one, ties counting half."""
    ranked = np.sort(good)
    below = ranked.searchsorted(flawed, "left") + ranked.searchsorted(flawed, "right")
    return float(below.mean() / (2 * len(ranked)))


def auroc(flawed: Array, good: Array) -> Estimate | None:
    """None without both kinds."""
    if not (len(flawed) and len(good)):
        return None
    return resampled(lambda some, others: area_under_roc(flawed[some], good[others]), len(flawed), len(good))
