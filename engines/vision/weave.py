"""A weave's signature: how its texture's power is shared out among directions and pitches.

It does not depend on brightness, contrast or where a patch lies, and hardly on focus.
"""

from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from typing import NamedTuple

import cv2
import numpy as np

from engines.arrays import Array, Floats, Image

PATCH_PX = 64
# In waves a patch. Power between two rings or directions goes to both, which forgives some stretch and skew.
_RINGS = (4, 7, 10, 14, 18, 23, 29)
_DIRECTIONS = 10
SIGNATURE_LENGTH = len(_RINGS) * _DIRECTIONS
# Across and along. They lie apart both ways, so that no streak or bar can spoil them all.
_PLACES = ((0.5, 0.5), (0.25, 0.1), (0.75, 0.9), (0.1, 0.7), (0.9, 0.3))
_WINDOW = np.outer(np.hanning(PATCH_PX), np.hanning(PATCH_PX)).astype(np.float32)

Signature = tuple[float, ...]


class _Pools(NamedTuple):
    """Which frequencies make up each ring and direction, one pool after another."""

    frequencies: Array
    weights: Floats
    starts: Array
    # From the pools' log powers to a signature.
    without_trends: Floats


@cache
def _pools() -> _Pools:
    row, column = (each.ravel() for each in np.mgrid[:PATCH_PX, :PATCH_PX])
    across = (column + 1) // 2
    along = np.where(
        column % (PATCH_PX - 1), (row + PATCH_PX // 2) % PATCH_PX - PATCH_PX // 2, (row + 1) // 2
    )
    ring = np.interp(np.hypot(across, along), (2, *_RINGS, 33), np.arange(-1, len(_RINGS) + 1))
    turn = np.arctan2(along, across) / np.pi * _DIRECTIONS - np.arange(_DIRECTIONS)[:, None]
    in_ring = np.maximum(0, 1 - np.abs(ring - np.arange(len(_RINGS))[:, None]))
    in_direction = np.maximum(0, 1 - np.abs((turn + _DIRECTIONS / 2) % _DIRECTIONS - _DIRECTIONS / 2))
    weights = (in_ring[:, None] * in_direction).reshape(SIGNATURE_LENGTH, -1)
    # Contrast lifts all rings alike, and blur or noise tilts them.
    trends = np.vander(np.repeat(_RINGS, _DIRECTIONS), 2).astype(float)
    without_trends = np.eye(SIGNATURE_LENGTH) - trends @ np.linalg.pinv(trends)
    weights /= weights.sum(axis=1, keepdims=True)
    pools, frequencies = np.nonzero(weights)
    starts = np.searchsorted(pools, np.arange(SIGNATURE_LENGTH))
    used = weights[pools, frequencies].astype(np.float32)
    return _Pools(frequencies.copy(), used, starts, without_trends.astype(np.float32))


def spectra(grey: Image, cloth: slice) -> Iterator[Floats]:
    """The power in a few patches of the cloth, as OpenCV packs it. Cloth smaller than a patch has none."""
    last_top, last_left = len(grey) - PATCH_PX, cloth.stop - PATCH_PX
    for across, along in _PLACES if last_top >= 0 and last_left >= cloth.start else ():
        top, left = round(along * last_top), round(cloth.start + across * (last_left - cloth.start))
        patch = grey[top : top + PATCH_PX, left : left + PATCH_PX]
        levels = np.subtract(patch, cv2.mean(patch)[0], dtype=np.float32)
        yield np.square(cv2.dft(levels * _WINDOW)).ravel()


def regularity(spectrum: Floats) -> float:
    """The share of its power in the strongest 1% of frequencies. White noise has 0.085."""
    strongest = -len(spectrum) // 100
    return float(np.partition(spectrum, strongest)[strongest:].sum() / (spectrum.sum() + 1e-6))


def signature(spectrum: Floats) -> Floats:
    pools = _pools()
    powers = np.add.reduceat(spectrum.take(pools.frequencies) * pools.weights, pools.starts)
    return np.asarray(pools.without_trends @ np.log(powers + 1e-3), np.float32)


def distance(seen: Floats, known: Sequence[Signature]) -> float:
    """To the nearest, as the root mean square of their log powers' differences."""
    return float(np.sqrt(np.square(_as_array(tuple(known)) - seen).sum(axis=1).min() / SIGNATURE_LENGTH))


@lru_cache(maxsize=16)
def _as_array(known: tuple[Signature, ...]) -> Floats:
    return np.array(known, np.float32)
