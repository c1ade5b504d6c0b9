"""Faults that show only beside earlier frames: a frozen picture, and a sudden loss of width."""

import statistics
from collections import deque
from dataclasses import dataclass

import cv2
import numpy as np

from engines.arrays import Array, Image
from engines.vision.survey import grey_of
from node.sources.motion import phases

FROZEN = "frozen picture: the frame repeats the one before it"

# Fingerprints are at half size, which leaves most sensor and JPEG noise behind.
FINGERPRINT_ROWS = 48
COMPARED_COLUMNS = 128
# Different stretches of one cloth score near 0, however regular its weave; noisy copies score over this.
LEAST_REPEAT_LIKENESS = 0.3
# Unrelated stretches differ by twice their variance.
PLAINLY_DIFFERENT = 1.3

# Real edges wander by about 5% of the width between frames.
MOST_WIDTH_LOSS = 0.1
RECENT_FRAMES = 15
SETTLING_FRAMES = 5


@dataclass(frozen=True)
class Cloth:
    """The cloth in one frame."""

    left_px: int
    right_px: int
    shade: float
    fingerprint: Array


def fingerprint(image: Image) -> Array:
    """A band across the middle of the frame, grey and at half size."""
    top_px = max(0, image.shape[0] // 2 - FINGERPRINT_ROWS)
    band = grey_of(image[top_px : top_px + 2 * FINGERPRINT_ROWS])
    return cv2.resize(band, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)


def likeness(earlier: Cloth, later: Cloth) -> float:
    """How well the two agree in the middle of the cloth, from 0 to 1, with every frequency given one vote."""
    first_column = max(0, (later.left_px + later.right_px) // 4 - COMPARED_COLUMNS // 2)
    columns = slice(first_column, first_column + COMPARED_COLUMNS)
    before, after = earlier.fingerprint[:, columns], later.fingerprint[:, columns]
    if np.array_equal(before, after):
        return 1.0
    # Most frames differ from the last by more than their own texture, which is far quicker to tell.
    if cv2.subtract(before, after, dtype=cv2.CV_32F).var() > PLAINLY_DIFFERENT * after.var():
        return 0.0
    window = np.outer(*map(np.hanning, after.shape))
    votes = phases((before - before.mean()) * window) * phases((after - after.mean()) * window).conj()
    # The lowest frequencies along the roll hold what stands still: lighting, edges and warp stripes.
    return float(votes[2:-1].real.mean())


class Continuity:
    """Follows one camera through one roll."""

    def __init__(self) -> None:
        self._last: Cloth | None = None
        self._widths_px: deque[int] = deque(maxlen=RECENT_FRAMES)

    def is_repeat(self, cloth: Cloth) -> bool:
        last, self._last = self._last, cloth
        return last is not None and likeness(last, cloth) >= LEAST_REPEAT_LIKENESS

    def width_fault(self, cloth: Cloth) -> str | None:
        width_px = cloth.right_px - cloth.left_px
        usual_px = statistics.median_high(self._widths_px or [width_px])
        narrowed = width_px < usual_px * (1 - MOST_WIDTH_LOSS)
        # Once the width is settled, a lens that stays half covered never comes to look usual.
        if not narrowed or len(self._widths_px) < SETTLING_FRAMES:
            self._widths_px.append(width_px)
        if narrowed:
            return (
                f"sudden loss of width: under {1 - MOST_WIDTH_LOSS:.0%} of the usual {usual_px} px is in view"
            )
        return None
