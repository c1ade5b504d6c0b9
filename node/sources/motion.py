"""How far cloth moved between two pictures, by phase correlation.

A weave matches itself at every period. Phase correlation gives each frequency one vote, so the weave's few
strong ones are outvoted by the yarn's irregularities, which match in one place only. The finest
frequencies get less of a vote, since sensor noise and a video codec's guesses lie there.
"""

from functools import lru_cache

import cv2
import numpy as np

from engines.arrays import Array, Floats, Image
from engines.vision.survey import grey_of

# A band down the middle of the picture is enough, and is quick.
BAND_WIDTH_PX = 384
# It is matched at half size, and the lengths below are in those pixels.
SHRINK = 2
# Cloth wanders a little. Anything more is not motion along the picture.
MOST_SIDEWAYS_PX = 16
LEAST_OVERLAP_SHARE = 1 / 8
VOTING_WAVES_PER_PX = 0.2
PEAK_RADIUS_PX = 2
# The true shift's peak stands this many times as high as any other. A weave's peaks are all alike.
LEAST_LEAD = 2.0
# It must also make the pixels agree. More is asked of no motion, where a camera's fixed pattern agrees too.
LEAST_AGREEMENT, LEAST_STILL_AGREEMENT = 0.25, 0.4
_BESIDE = np.arange(-1, 2)


def phases(levels: Array) -> Array:
    """The spectrum with every frequency at the same strength."""
    spectrum = np.fft.rfft2(levels)
    return np.asarray(spectrum / np.maximum(np.abs(spectrum), 1e-9))


@lru_cache(maxsize=8)
def _votes(shape: tuple[int, int]) -> Floats:
    waves_per_px = np.hypot(np.fft.fftfreq(shape[0])[:, None], np.fft.rfftfreq(shape[1]))
    return np.asarray(np.exp(-((waves_per_px / VOTING_WAVES_PER_PX) ** 2) / 2), np.float32)


class Texture:
    """The fine detail of one picture, ready to be matched with others."""

    def __init__(self, image: Image) -> None:
        left_px = max(0, (image.shape[1] - BAND_WIDTH_PX) // 2)
        band = cv2.pyrDown(grey_of(image[:, left_px : left_px + BAND_WIDTH_PX]).astype(np.float32))
        # Lighting, edges and streaks stand still while the cloth moves.
        detail = cv2.GaussianBlur(band, (3, 3), 0) - cv2.blur(band, (13, 13))
        self._detail: Floats = detail - detail.mean(axis=0)
        # Padded with blank rows, so that a long shift up is not taken for a short one down.
        self._padded_shape = (cv2.getOptimalDFTSize(2 * band.shape[0]), band.shape[1])
        padded = np.zeros(self._padded_shape, np.float32)
        # Faded at the borders, which would otherwise match each other.
        window = np.outer(_tapered(band.shape[0]), np.hanning(band.shape[1]))
        padded[: band.shape[0]] = (band - band.mean(axis=0)) * window
        self._phases = phases(padded)

    def rows_moved_since(self, earlier: "Texture") -> float | None:
        """How far the cloth has moved up the picture, or None if that cannot be told."""
        if self._detail.shape != earlier._detail.shape:
            return None
        rows_px, width_px = self._detail.shape
        surface = np.fft.irfft2(
            earlier._phases * self._phases.conj() * _votes(self._padded_shape), self._padded_shape
        )
        reach_px, sideways_px = int(rows_px * (1 - LEAST_OVERLAP_SHARE)), min(MOST_SIDEWAYS_PX, width_px // 4)
        ups, lefts = np.arange(-reach_px, reach_px + 1), np.arange(-sideways_px, sideways_px + 1)
        peaks = surface[np.ix_(ups, lefts)]
        heights, at_left = peaks.max(axis=1), lefts[peaks.argmax(axis=1)]
        # The camera's own fixed pattern peaks at no motion, so that peak is weighed against the best other.
        moving = np.abs(ups) > PEAK_RADIUS_PX
        best_moving, best_still = (int(np.where(part, heights, -1).argmax()) for part in (moving, ~moving))
        matches = []
        for row in (best_moving, best_still):
            rival = heights[moving & (np.abs(ups - ups[row]) > PEAK_RADIUS_PX)].max(initial=0)
            if heights[row] > LEAST_LEAD * rival:
                up_px, left_px = int(ups[row]), int(at_left[row])
                before, after = (
                    _shared(earlier._detail, up_px, left_px),
                    _shared(self._detail, -up_px, -left_px),
                )
                around = surface[np.ix_(up_px + _BESIDE, left_px + _BESIDE)].sum(axis=1)
                agreement = _correlation(before, after)
                if agreement >= (LEAST_AGREEMENT if moving[row] else LEAST_STILL_AGREEMENT):
                    matches.append((agreement, SHRINK * (up_px + _between_rows(around))))
        return max(matches)[1] if matches else None

    @property
    def strength(self) -> float:
        """In grey levels."""
        return float(self._detail.std())


def _between_rows(heights: Array) -> float:
    """Where a bell through three rows peaks. At a steady speed, rounding would always err the same way."""
    above, peak, below = np.log(np.maximum(heights, 1e-9))
    return float(np.clip((below - above) / (2 * max(2 * peak - above - below, 1e-9)), -1, 1))


def _tapered(length_px: int) -> Array:
    """A Tukey window: level but for an eighth at each end, so that long shifts keep some weight."""
    from_the_end = 1 - np.abs(np.linspace(-1, 1, length_px))
    return np.asarray(np.sin(np.pi / 2 * np.minimum(from_the_end / 0.25, 1)) ** 2)


def _shared(detail: Floats, up_px: int, left_px: int) -> Floats:
    """The part that is still in the picture after moving so far."""
    rows_px, width_px = detail.shape
    return detail[max(up_px, 0) : rows_px + min(up_px, 0), max(left_px, 0) : width_px + min(left_px, 0)]


def _correlation(first: Floats, second: Floats) -> float:
    return float((first * second).sum() / (np.linalg.norm(first) * np.linalg.norm(second) + 1e-9))
