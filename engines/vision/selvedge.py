"""A selvedge is woven differently from the cloth, but alike all along. Only what breaks that is a flaw."""

import cv2
import numpy as np

from engines.arrays import Array, Floats

USUAL_SELVEDGE_PX = 128
WIDEST_SELVEDGE_PX = 256
# Even a good edge frays and curls, so a flaw must be plainer the nearer it lies, within this.
RAGGED_PX = 48
# A stripe that sways or breaks leaves about this share of its contrast behind.
_LEFT_BY_STRIPES = 0.25
# No selvedge excuses a patch this wide and this much darker or brighter.
_GROSS_PX, _GROSS_CONTRAST = 13, 0.45
_NEARBY = np.ones((1, 9), np.uint8)


def _ranked(strip: Array, low: float, high: float) -> Array:
    """(1, columns): each column's mean between these quantiles, which a flaw does not reach."""
    values = np.sort(strip[:: len(strip) // 96 * 2 + 1], axis=0)
    return np.asarray(values[int(low * len(values)) : int(high * len(values))].mean(0, keepdims=True))


def _weights(flat: Array, stripes: Array, selvedge_px: int) -> Array:
    """For each column of the selvedge, the factor that makes it no rougher than the plain cloth beside it."""
    contrast = cv2.morphologyEx(cv2.blur(stripes, (3, 1)), cv2.MORPH_GRADIENT, _NEARBY)
    roughness = (
        cv2.blur(_ranked(np.abs(cv2.blur(flat, (3, 7))), 0.5, 0.8), (3, 1)) + _LEFT_BY_STRIPES * contrast
    )
    excess = cv2.dilate(roughness, _NEARBY)[:, :selvedge_px] / (
        1.2 * roughness[:, selvedge_px:].mean() + 1e-6
    )
    return np.asarray(
        np.minimum(np.arange(selvedge_px, dtype=np.float32) / RAGGED_PX, 1) / np.maximum(excess, 1)
    )


def _gross_patches(selvedge: Array, flat: Array, grain: float) -> Array:
    """1 where the selvedge is far from both the cloth and the rest of itself, and 0 elsewhere."""
    is_gross = np.abs(cv2.blur(flat, (_GROSS_PX, _GROSS_PX))) > _GROSS_CONTRAST / grain
    is_gross[:, :_GROSS_PX] = False
    if not is_gross.any():
        return np.zeros((1, 1), np.uint8)
    is_gross &= np.abs(cv2.blur(selvedge, (_GROSS_PX, _GROSS_PX))) > _GROSS_CONTRAST / grain
    return cv2.dilate(is_gross.view(np.uint8), np.ones((_GROSS_PX, _GROSS_PX), np.uint8))


def flatten_selvedge(picture: Floats, edge_px: Array, selvedge_px: int, grain: float) -> None:
    """In place: blanks all left of `edge_px`, and takes the selvedge's own stripes and roughness out."""
    rows, columns = picture.shape
    selvedge_px = min(selvedge_px, (columns - int(edge_px.max())) // 3)
    outer = picture[:, : edge_px.max()]
    outer[np.arange(outer.shape[1]) < edge_px[:, None]] = 0
    if selvedge_px < 1:
        return
    # Each row from its own edge in, so that stripes run straight: the selvedge, then as much plain cloth.
    by_start = np.lib.stride_tricks.sliding_window_view(picture, 2 * selvedge_px, axis=1, writeable=True)
    strip = by_start[np.arange(rows), edge_px]
    selvedge, plain = np.s_[:, :selvedge_px], np.s_[:, selvedge_px:]
    stripes = _ranked(strip, 0.25, 0.75)
    # A weave's middle shades are not its mean, and the difference would show as a step.
    stripes += strip[plain].mean() - stripes[plain].mean()
    flat = strip - stripes
    spared = _gross_patches(strip[selvedge], flat[selvedge], grain)
    strip[selvedge] = flat[selvedge] * np.maximum(_weights(flat, stripes, selvedge_px), spared)
    # The shade that was taken out fades back in, or the selvedge would end in a step.
    strip[plain] -= cv2.blur(stripes[plain], (25, 1)) * np.linspace(1, 0, selvedge_px, dtype=np.float32)
    by_start[np.arange(rows), edge_px] = strip
