"""A selvedge is woven differently from the cloth, but alike all along. Only what breaks that is a flaw."""

from functools import lru_cache

import cv2
import numpy as np
from numpy.lib.stride_tricks import as_strided

from engines.arrays import Array, Floats, Image
from engines.vision.light import GOOD_LEVEL, to_levels

USUAL_SELVEDGE_PX = 128
WIDEST_SELVEDGE_PX = 256
# Even a good edge frays and curls, so a flaw must be plainer the nearer it lies, within this.
RAGGED_PX = 48
# A stripe that sways or breaks leaves about this share of its contrast behind.
_LEFT_BY_STRIPES = 0.25
# No selvedge excuses a patch this wide and this much darker or brighter.
_GROSS_PX, _GROSS_CONTRAST = 13, 0.45
# Roughness is measured on blocks of this many rows by three columns.
_BLOCK_ROWS = 7
_NEARBY = np.ones((1, 9), np.uint8)


@lru_cache(maxsize=16)
def _ramps(selvedge_px: int) -> tuple[Array, Array]:
    """One that rises over the ragged edge, and one that falls over a selvedge's width."""
    rising = np.minimum(np.arange(selvedge_px, dtype=np.float32) / RAGGED_PX, 1)
    return rising, np.linspace(1, 0, selvedge_px, dtype=np.float32)


def _ranked(strip: Array, low: float, high: float) -> Array:
    """(1, columns): each column's mean between these quantiles, which a flaw does not reach."""
    values = cv2.transpose(strip[:: len(strip) // 96 * 2 + 1])
    values.sort()
    first, last = int(low * values.shape[1]), int(high * values.shape[1])
    return cv2.reduce(values[:, first:last], 1, cv2.REDUCE_AVG).T


def _weights(blocks: Array, stripes: Array, selvedge_px: int) -> Array:
    """For each column of the selvedge, the factor that makes it no rougher than the plain cloth beside it."""
    contrast = cv2.morphologyEx(cv2.blur(stripes, (3, 1)), cv2.MORPH_GRADIENT, _NEARBY)
    roughness = cv2.blur(_ranked(blocks, 0.5, 0.8), (3, 1)) + _LEFT_BY_STRIPES * contrast
    plain = 1.2 * roughness[:, selvedge_px:].sum() / selvedge_px + 1e-6
    excess = cv2.dilate(roughness, _NEARBY)[:, :selvedge_px] / plain
    return np.asarray(_ramps(selvedge_px)[0] / np.maximum(excess, 1))


def _gross_patches(selvedge: Floats, flat: Floats, gross_levels: float) -> Array:
    """1 where the selvedge is far from both the cloth and the rest of itself, and 0 elsewhere."""
    is_gross = np.abs(cv2.blur(flat, (_GROSS_PX, _GROSS_PX))) > gross_levels
    is_gross[:, :_GROSS_PX] = False
    is_gross &= np.abs(cv2.blur(selvedge, (_GROSS_PX, _GROSS_PX)) - GOOD_LEVEL) > gross_levels
    return cv2.dilate(is_gross.view(np.uint8), np.ones((_GROSS_PX, _GROSS_PX), np.uint8))


def _flattened(strip: Floats, selvedge_px: int, contrast: float) -> Image:
    """`strip` is the selvedge and then as much plain cloth, with its stripes running straight."""
    selvedge, plain = np.s_[:, :selvedge_px], np.s_[:, selvedge_px:]
    block_means = strip[: len(strip) // _BLOCK_ROWS * _BLOCK_ROWS].reshape(-1, _BLOCK_ROWS, strip.shape[1])
    block_means = block_means.sum(1) / _BLOCK_ROWS
    stripes = _ranked(strip, 0.25, 0.75)
    # A weave's middle shades are not its mean, and the difference would show as a step.
    stripes += cv2.mean(block_means[plain])[0] - cv2.mean(stripes[plain])[0]
    blocks = np.abs(cv2.blur(block_means - stripes, (3, 1)))
    flat, weights = strip[selvedge] - stripes[selvedge], _weights(blocks, stripes, selvedge_px)
    gross_levels = _GROSS_CONTRAST * contrast
    if blocks[selvedge].max() > gross_levels / 2:
        weights = np.maximum(weights, _gross_patches(strip[selvedge], flat, gross_levels))
    flat *= weights
    np.add(flat, GOOD_LEVEL, out=strip[selvedge])
    # The shade that was taken out fades back in, or the selvedge would end in a step.
    strip[plain] -= (cv2.blur(stripes[plain], (25, 1)) - GOOD_LEVEL) * _ramps(selvedge_px)[1]
    return to_levels(strip)


def flatten_selvedge(picture: Image, edge_px: Array, selvedge_px: int, contrast: float) -> None:
    """In place: blanks all left of `edge_px`, and takes the selvedge's own stripes and roughness out."""
    rows, columns = picture.shape
    nearest_px, furthest_px = sorted((int(edge_px[0]), int(edge_px[-1])))
    picture[:, :nearest_px] = GOOD_LEVEL
    picture[:, nearest_px:furthest_px][np.arange(nearest_px, furthest_px) < edge_px[:, None]] = GOOD_LEVEL
    selvedge_px = min(selvedge_px, (columns - furthest_px) // 3)
    if selvedge_px < 1:
        return
    # Each row from its own edge in.
    by_start = as_strided(
        picture, (rows, furthest_px + 1, 2 * selvedge_px), (*picture.strides, picture.strides[1])
    )
    own_edges = (np.arange(rows), edge_px)
    by_start[own_edges] = _flattened(by_start[own_edges].astype(np.float32), selvedge_px, contrast)
