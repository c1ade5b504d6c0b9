"""Faults that show only beside earlier frames: a frozen picture, the wrong article, a sudden change."""

import math
import statistics
from collections import deque
from dataclasses import dataclass
from functools import lru_cache
from hashlib import sha256

import cv2
import numpy as np

from engines.arrays import Array, Image
from engines.vision.health import FLAGGED_ALL_OVER, UNLIKE
from engines.vision.light import halved
from engines.vision.survey import grey_of

FROZEN = "frozen picture: the frame repeats an earlier one"
NARROWED = "sudden loss of width: something hides an edge, or the cloth is folded or narrower"
OTHER_SHADE = "sudden change of shade: in the lamps, the exposure or the cloth's whole width"
WRONG_ARTICLE = "wrong article: frame after frame is unlike the one that the roll was started with"

# Fingerprints are at half size, which leaves most sensor and JPEG noise behind.
FINGERPRINT_ROWS = 48
COMPARED_COLUMNS = 128
# Different stretches of one cloth score near 0, however regular its weave; noisy copies score over this.
LEAST_REPEAT_LIKENESS = 0.3
# A stalled camera driver may go round its few buffers, rather than repeat the last.
REMEMBERED_FRAMES = 4
# Such frames are exact copies, so a live camera's are known by their checksums for much longer.
REMEMBERED_CHECKSUMS = 256
_WANDER_COLUMNS = 32

# Real edges wander by about 5% of the width between frames.
MOST_WIDTH_LOSS = 0.1
RECENT_FRAMES = 15
SETTLING_FRAMES = 5
# The least steps that are told, as shares, where recent frames have held steady.
LEAST_WIDTH_STEP = 0.02
# With an edge out of view, cloth that shifts sideways looks narrower too.
LEAST_ONE_EDGE_STEP = 0.05
LEAST_SHADE_STEP = 0.15

# So many strange frames in a row are another article.
STRANGE_FRAMES = 3
# After so many, one frame that passes does not end the alarm.
SURELY_STRANGE_FRAMES = 10


@dataclass(frozen=True)
class Cloth:
    """The cloth in one frame."""

    left_px: int
    right_px: int
    shade: float
    fingerprint: Array
    is_other_weave: bool = False


def fingerprint(image: Image) -> Array:
    """A band across the middle of the frame, grey and at half size."""
    top_px = max(0, image.shape[0] // 2 - FINGERPRINT_ROWS)
    band = grey_of(image[top_px : top_px + 2 * FINGERPRINT_ROWS])
    return halved(band)


@lru_cache(maxsize=8)
def _window(rows: int, columns: int) -> Array:
    return np.outer(np.hanning(rows), np.hanning(columns)).astype(np.float32)


def _phases(patch: Array) -> Array:
    """A unit vector in which every frequency has one vote. The product of two is how well they agree."""
    levels = patch.astype(np.float32)
    levels -= levels.sum() / levels.size
    levels *= _window(*levels.shape)
    # The lowest frequencies along the roll hold what stands still: lighting, edges and warp stripes.
    spectrum = cv2.dft(levels, flags=cv2.DFT_COMPLEX_OUTPUT).view(np.complex64)[2 : len(levels) // 2]
    spectrum *= spectrum.size**-0.5 / (np.abs(spectrum) + 1e-9)
    return spectrum.view(np.float32).ravel()


class _Steady:
    """Tells a step in a measure. The more it has varied lately, the larger a step must be."""

    def __init__(self) -> None:
        self._usual: deque[float] = deque(maxlen=RECENT_FRAMES)
        self._stepped: list[float] = []

    def is_step(self, value: float, least_fall: float, least_rise: float) -> bool:
        """One that lasts for SETTLING_FRAMES becomes the usual."""
        if len(self._usual) >= SETTLING_FRAMES:
            low, high = min(self._usual), max(self._usual)
            slack = 2 * (high - low)
            if not low - max(slack, least_fall * low) <= value <= high + max(slack, least_rise * high):
                self._stepped.append(value)
                if len(self._stepped) == SETTLING_FRAMES:
                    self._usual, self._stepped = deque(self._stepped, RECENT_FRAMES), []
                return True
        self._usual.append(value)
        self._stepped.clear()
        return False


class Continuity:
    """Follows one camera through one roll."""

    def __init__(self) -> None:
        self._columns = slice(0, 0)
        self._fingerprints: deque[Array] = deque(maxlen=REMEMBERED_FRAMES)
        self._phases: deque[Array] = deque(maxlen=REMEMBERED_FRAMES)
        self._checksums: deque[bytes] = deque(maxlen=REMEMBERED_CHECKSUMS)
        self._widths_px: deque[int] = deque(maxlen=RECENT_FRAMES)
        self._width, self._shade = _Steady(), _Steady()
        self._strange_frames = 0

    def article_fault(self, cloth: Cloth | None, reason: str | None) -> str | None:
        """Takes a frame's own reason, if it has one."""
        if (cloth and cloth.is_other_weave) or (reason and reason.startswith((UNLIKE, FLAGGED_ALL_OVER))):
            self._strange_frames += 1
        elif reason is None:
            self._strange_frames = STRANGE_FRAMES if self._strange_frames >= SURELY_STRANGE_FRAMES else 0
        else:
            return None
        return WRONG_ARTICLE if self._strange_frames >= STRANGE_FRAMES else None

    def is_repeat(self, cloth: Cloth, *, is_live: bool = False) -> bool:
        """Whether it shows what an earlier frame did, in the middle of the cloth.

        Files are compared with the last few only, since people repeat a few to make a long roll.
        """
        middle = (cloth.left_px + cloth.right_px) // 4
        if (
            not self._fingerprints
            or abs(self._columns.start + COMPARED_COLUMNS // 2 - middle) > _WANDER_COLUMNS
        ):
            first = max(0, middle - COMPARED_COLUMNS // 2)
            self._columns = slice(first, first + COMPARED_COLUMNS)
            self._phases.clear()
            self._phases.extend(_phases(earlier[:, self._columns]) for earlier in self._fingerprints)
        phases = _phases(cloth.fingerprint[:, self._columns])
        repeats = any(phases @ earlier >= LEAST_REPEAT_LIKENESS for earlier in self._phases)
        self._fingerprints.append(cloth.fingerprint)
        self._phases.append(phases)
        if is_live:
            checksum = sha256(cloth.fingerprint.data).digest()
            repeats = repeats or checksum in self._checksums
            self._checksums.append(checksum)
        return repeats

    def sudden_change(self, cloth: Cloth) -> str | None:
        """A dark strip along an edge passes for background, and a darker frame for dimmer light."""
        has_both_edges = cloth.left_px > 0 and cloth.right_px < 2 * cloth.fingerprint.shape[1]
        least_loss = LEAST_WIDTH_STEP if has_both_edges else LEAST_ONE_EDGE_STEP
        is_narrowed = self._width.is_step(cloth.right_px - cloth.left_px, least_loss, math.inf)
        is_other_shade = self._shade.is_step(cloth.shade, LEAST_SHADE_STEP, LEAST_SHADE_STEP)
        return self._lasting_loss(cloth) or (
            NARROWED if is_narrowed else OTHER_SHADE if is_other_shade else None
        )

    def _lasting_loss(self, cloth: Cloth) -> str | None:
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
