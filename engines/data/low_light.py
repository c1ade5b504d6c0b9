"""The leather paper's low-light simulator: gamma, a vignette, uneven lamps and sensor noise.

The paper names the four steps but not their strength, except that a gamma of 4 was too dark.
"""

import cv2
import numpy as np

from engines.arrays import Array, Floats, Image
from engines.data.noise import Rng

GAMMAS = (1.5, 2.5)
# The share of the light that is lost in a corner.
VIGNETTES = (0.1, 0.4)
# How far a patch's light strays from the mean.
UNEVENNESS = 0.15
# In grey levels.
NOISES = (2.0, 6.0)


def in_low_light(image: Image, rng: Rng) -> Image:
    return with_noise(dimmed(image, rng.uniform(*GAMMAS), rng), rng.uniform(*NOISES), rng)


def dimmed(image: Image, gamma: float, rng: Rng, lamps_a_side: int = 3) -> Floats:
    """The first three steps. Levels are 0 to 255."""
    down, across = np.mgrid[-1:1:16j, -1:1:16j]
    vignette = 1 - rng.uniform(*VIGNETTES) * (down**2 + across**2) / 2
    lamps = cv2.resize(
        rng.uniform(1 - UNEVENNESS, 1 + UNEVENNESS, (lamps_a_side,) * 2),
        (16, 16),
        interpolation=cv2.INTER_CUBIC,
    )
    light = cv2.resize((vignette * lamps).astype(np.float32), image.shape[1::-1])
    darker = cv2.LUT(image, (255 * np.linspace(0, 1, 256) ** gamma).astype(np.float32))
    return np.asarray(darker * (light if image.ndim == 2 else light[..., None]), np.float32)


def with_noise(levels: Array, sigma: float, rng: Rng) -> Image:
    noisy = levels + np.float32(sigma) * rng.standard_normal(levels.shape, np.float32)
    return np.asarray(noisy.round().clip(0, 255), np.uint8)
