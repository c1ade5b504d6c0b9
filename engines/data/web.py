"""A generated web under a generated camera: frames with edges, uneven light, noise and known flaws."""

import math

import cv2
import numpy as np

from engines.arrays import Floats, Image
from engines.data import chalk
from engines.data.cloth import draw_cloth, random_article
from engines.data.flaws import CLASSES, Painted, paint, random_flaw
from engines.data.noise import Rng, smooth_noise
from engines.vision.light import grain_of
from protocol.geometry import PixelBox

# The share of the frame, on each side, where the machine shows.
_BACKGROUND_SHARE = 0.04
# Planted flaws are this many times the cloth's own grain. Most, but not all, can be seen by eye.
_DEPTH_IN_GRAINS = (10, 16)


class GeneratedWeb:
    """One article. A frame depends only on the seed and its index, so a test can tell what a node saw."""

    def __init__(
        self,
        seed: int,
        kind: str = "plain",
        width_px: int = 2048,
        rows_px: int = 256,
        flaws_per_frame: float = 0.0,
        colour: bool = False,
        flaw_strength: float = 1.0,
        marks_per_frame: float = 0.0,
    ) -> None:
        rng = np.random.default_rng(seed)
        self._seed, self._shape, self._flaws_per_frame = seed, (rows_px, width_px), flaws_per_frame
        self._flaw_strength, self._marks_per_frame = flaw_strength, marks_per_frame
        self.article = random_article(rng, kind)
        self._level = rng.uniform(105, 150)
        self._tint = rng.uniform(0.6, 1.1, 3).astype(np.float32) if colour else None

    def frame(self, index: int) -> tuple[Image, list[Painted]]:
        rng = np.random.default_rng([self._seed, index])
        rows_px, width_px = self._shape
        left_px = round(width_px * _BACKGROUND_SHARE * (1 + 0.15 * math.sin(index / 40)))
        cloth = draw_cloth(self.article, (rows_px, round(width_px * (1 - 2 * _BACKGROUND_SHARE))), rng)
        planted = self._plant(cloth, rng)
        scene = 0.2 + 0.01 * smooth_noise(rng, self._shape, 60, 20)
        scene[:, left_px : left_px + cloth.shape[1]] = cloth
        for box in self.marks(index):
            chalk.draw_ring(scene, box, np.random.default_rng([self._seed, index, *box]))
        levels = scene * self._light(index) + 1.2 * rng.standard_normal(self._shape, np.float32)
        if self._tint is not None:
            levels = levels[..., None] * self._tint
        image = np.asarray(cv2.convertScaleAbs(np.maximum(levels, 0)), np.uint8)
        return image, [Painted(flaw.flaw_class, flaw.box.moved(left_px, 0), flaw.mask) for flaw in planted]

    def marks(self, index: int) -> list[PixelBox]:
        """Where that frame has harmless chalk rings."""
        rng = np.random.default_rng([self._seed, index, 1])
        count = rng.poisson(self._marks_per_frame)
        return chalk.places(self._shape, count, rng) if count else []

    def _plant(self, cloth: Floats, rng: Rng) -> list[Painted]:
        count = rng.poisson(self._flaws_per_frame)
        grain = self._flaw_strength * grain_of(cloth) if count else 0.0
        return [
            paint(
                cloth, random_flaw(rng, str(rng.choice(CLASSES))), grain * rng.uniform(*_DEPTH_IN_GRAINS), rng
            )
            for _ in range(count)
        ]

    def _light(self, index: int) -> Floats:
        """Brightest in the middle, and drifting in strength and tilt as the roll runs."""
        across = np.linspace(-1, 1, self._shape[1], dtype=np.float32)
        strength = self._level * (1 + 0.12 * math.sin(index / 90))
        return np.asarray(strength * (1 - 0.2 * across**2 + 0.08 * math.sin(index / 55) * across), np.float32)
