"""The leather paper's classical baseline: five hand-made anomaly maps, blended and cut at a percentile.

It must be told which flaw to look for, so it is there to be measured and is no stage of an engine.
"""

from itertools import product

import cv2
import numpy as np

from engines.arrays import Array, Image
from engines.data.masked import MaskedImage, MaskedSet
from engines.models.detector.prepare import resized

REFERENCE_IMAGES = 50
GABOR_WAVELENGTHS_PX, GABOR_ANGLES = (4, 6, 9, 14, 20), 8
# The paper tunes these for each flaw by hand. Here each flaw gets the pair that does best in training.
BLENDS = (np.ones(5), *(1 + 5 * np.eye(5)))
PERCENTILES = (95, 96, 97)
SMALLEST_FLAW_PX = 30


class Classical:
    """Takes images of one size."""

    def __init__(self, training: MaskedSet) -> None:
        soundest = sorted(training.images, key=lambda each: np.count_nonzero(each.mask))[:REFERENCE_IMAGES]
        reference = np.stack([_grey_and_lab(each.image) for each in soundest])
        self._mean, self._spread = reference.mean(axis=0), reference.std(axis=0) + 1
        self._settings = {
            index: self._tuned([each for each in training.images if (each.mask == index).any()])
            for index in range(1, 1 + len(training.classes))
        }

    def mask(self, image: Image, flaw_index: int) -> Image:
        return _flawed(self._maps(image), *self._settings[flaw_index]) * np.uint8(flaw_index)

    def _tuned(self, images: list[MaskedImage]) -> tuple[Array, int]:
        examples = [(self._maps(each.image), each.mask > 0) for each in images]

        def summed_iou(setting: tuple[Array, int]) -> float:
            pairs = ((_flawed(maps, *setting) > 0, truth) for maps, truth in examples)
            return float(sum((found & truth).sum() / (found | truth).sum() for found, truth in pairs))

        settings: list[tuple[Array, int]] = list(product(BLENDS, PERCENTILES))
        return max(settings, key=summed_iou)

    def _maps(self, image: Image) -> Array:
        """(rows, columns, 5), each from 0 to 1."""
        levels = _grey_and_lab(image)
        grey, departures = levels[..., 0], (levels - self._mean) / self._spread
        gabors = (
            cv2.getGaborKernel((21, 21), 0.4 * wavelength_px, np.pi * turn / GABOR_ANGLES, wavelength_px, 0.5)
            for wavelength_px, turn in product(GABOR_WAVELENGTHS_PX, range(GABOR_ANGLES))
        )
        maps = [
            sum(np.abs(_blurred(departures[..., 0], sigma_px)) for sigma_px in (1, 3, 7)),
            np.linalg.norm(_blurred(departures[..., 1:], 2), axis=2),
            _blurred(
                sum(cv2.filter2D(grey, -1, kernel / np.linalg.norm(kernel)) ** 2 for kernel in gabors), 2
            ),
            np.abs(cv2.Laplacian(_blurred(grey, 2), -1)),
            _blurred(grey**2, 3) - _blurred(grey, 3) ** 2,
        ]
        return np.dstack([(each - each.min()) / (np.ptp(each) or 1) for each in map(np.asarray, maps)])


def _grey_and_lab(image: Image) -> Array:
    rgb = resized(image, 1, channels=3)
    levels = [cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), cv2.cvtColor(rgb, cv2.COLOR_RGB2LAB)]
    return np.dstack(levels).astype(np.float32)


def _blurred(levels: Array | int, sigma_px: float) -> Array:
    return cv2.GaussianBlur(np.asarray(levels), (0, 0), sigma_px)


def _flawed(maps: Array, weights: Array, percentile: int) -> Image:
    blend = maps @ weights
    marked: Array = (blend > np.percentile(blend, percentile)).astype(np.uint8)
    for operation, side_px in ((cv2.MORPH_CLOSE, 7), (cv2.MORPH_OPEN, 3)):
        marked = cv2.morphologyEx(
            marked, operation, cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (side_px,) * 2)
        )
    _, numbers, statistics, _ = cv2.connectedComponentsWithStats(marked)
    return np.asarray(
        marked * (statistics[:, cv2.CC_STAT_AREA].take(np.asarray(numbers)) >= SMALLEST_FLAW_PX), np.uint8
    )
