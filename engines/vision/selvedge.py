"""A selvedge is woven differently from the cloth, but alike all along. Only what breaks that is a flaw."""

import cv2
import numpy as np

from engines.arrays import Array, Floats

USUAL_SELVEDGE_PX = 128
WIDEST_SELVEDGE_PX = 256
# A stripe that sways or breaks leaves about this share of its contrast behind.
_LEFT_BY_STRIPES = 0.2
# Even a good edge frays and curls, so a flaw must be plainer the nearer it lies, within this.
RAGGED_PX = 48
_NEARBY = np.ones((1, 9), np.uint8)


def flatten_selvedge(picture: Floats, edge_px: Array, selvedge_px: int) -> None:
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
    stripes = np.sort(strip[:: rows // 64 * 2 + 1], axis=0)
    stripes = stripes[len(stripes) // 4 : -(len(stripes) // 4)].mean(0, keepdims=True)
    # A weave's middle shades are not its mean, and the difference would show as a step.
    stripes += strip[:, selvedge_px:].mean() - stripes[:, selvedge_px:].mean()
    flat = strip - stripes
    contrast = cv2.morphologyEx(cv2.blur(stripes, (3, 1)), cv2.MORPH_GRADIENT, _NEARBY)
    roughness = (
        cv2.blur(np.abs(cv2.blur(flat, (3, 7))).mean(0, keepdims=True), (3, 1)) + _LEFT_BY_STRIPES * contrast
    )
    excess = cv2.dilate(roughness, _NEARBY) / (1.2 * roughness[:, selvedge_px:].mean() + 1e-6)
    weights = np.minimum(np.arange(2 * selvedge_px, dtype=np.float32) / RAGGED_PX, 1) / np.maximum(excess, 1)
    strip[:, :selvedge_px] = (flat * weights)[:, :selvedge_px]
    # The shade that was taken out fades back in, or the selvedge would end in a step.
    fading = np.linspace(1, 0, selvedge_px, dtype=np.float32)
    strip[:, selvedge_px:] -= cv2.blur(stripes[:, selvedge_px:], (25, 1)) * fading
    by_start[np.arange(rows), edge_px] = strip
