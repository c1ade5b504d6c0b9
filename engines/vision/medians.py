"""Medians of few values, where NumPy's own overhead would cost more than the sums."""

from functools import lru_cache

import numpy as np

from engines.arrays import Array

# From the median size of normal noise to its standard deviation.
MAD_TO_SPREAD = 1.48


def middle_value(values: Array) -> float:
    """The median, or the higher of the middle two."""
    return float(np.partition(values, values.size // 2, axis=None)[values.size // 2])


@lru_cache(maxsize=256)
def _windows(length: int, before: int, after: int, skip: int) -> Array:
    mirrored = np.pad(np.arange(length), (before, after), "symmetric")
    return np.lib.stride_tricks.sliding_window_view(mirrored, before + 1 + after)[::skip, ::skip].copy()


def running_median(profiles: Array, before: int, after: int, skip: int = 1) -> Array:
    """Along the last axis, the median from `before` places back to `after` ahead, of every `skip`th value."""
    windows = profiles.take(_windows(profiles.shape[-1], before, after, skip), axis=-1)
    windows.sort()
    return windows[..., windows.shape[-1] // 2].repeat(skip, -1)[..., : profiles.shape[-1]]
