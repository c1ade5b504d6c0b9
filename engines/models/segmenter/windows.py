"""Training windows: cut around a flaw or anywhere, turned, zoomed, pasted on and relit."""

import math
from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from engines.arrays import Array, Floats, Image
from engines.data import low_light
from engines.data.masked import MaskedImage, MaskedSet
from engines.data.noise import Rng, log_uniform
from engines.data.pasting import pasted
from engines.models.detector.prepare import resized
from engines.models.segmenter.prepare import levelled
from engines.models.segmenter.spec import SegmenterSpec

AT_A_FLAW_SHARE = 0.85
PASTED_SHARE = 0.25
LOW_LIGHT_SHARE = 0.45
# Wider than the simulator's own, so that its pictures are not the worst that a network has seen.
GAMMAS = (1.2, 3.0)
MOST_LAMPS_A_SIDE = 6
MOST_NOISE = 12.0
# Noise beyond this many times the leather's own grain hides a faint flaw, and teaches a network to guess.
MOST_NOISE_OVER_GRAIN = 1.5
MOST_ZOOM, MOST_STRETCH = 1.35, 1.15
# A window is levelled with this much leather around it, as it will be in a whole picture.
SURROUND_PX = 16
PAIR_SIDE_PX = 256
_PLACES_A_CLASS = 64


class Windows:
    """Draws from images at the spec's scale. Every class is drawn as often as any other."""

    def __init__(self, images: Sequence[MaskedImage], spec: SegmenterSpec, side_px: int, rng: Rng) -> None:
        self._spec, self._side_px, self._rng = spec, side_px, rng
        self._pictures = [resized(each.image, spec.scale, channels=3) for each in images]
        self._masks = [each.mask for each in images]
        # For each class: the images that have it, and some of its places in each, as shares of their sides.
        by_class: dict[int, list[tuple[int, Array]]] = {}
        for number, mask in enumerate(self._masks):
            flawed = np.argwhere(mask)
            indexes = mask[tuple(flawed.T)]
            for index in np.unique(indexes):
                places = rng.choice(flawed[indexes == index], _PLACES_A_CLASS) / mask.shape
                by_class.setdefault(index, []).append((number, places))
        self._flaws = list(by_class.values())

    def batch(self, count: int) -> tuple[Floats, Image]:
        """Levelled pictures (count, side, side, 3), and their masks (count, side, side)."""
        pictures, masks = zip(*(self._window() for _ in range(count)), strict=True)
        return np.stack(pictures), np.stack(masks)

    def pair(self) -> tuple[Image, Image]:
        """An RGB picture of leather with real flaws blended onto it, and its mask."""
        return pasted(*self._anywhere(), *self._at_a_flaw(), self._rng)

    def _window(self) -> tuple[Floats, Image]:
        if self._rng.random() < PASTED_SHARE:
            picture, mask = self.pair()
        else:
            picture, mask = self._at_a_flaw() if self._rng.random() < AT_A_FLAW_SHARE else self._anywhere()
        inner = (slice(SURROUND_PX, -SURROUND_PX),) * 2
        contrast = np.float32(log_uniform(self._rng, 0.8, 1.25))
        levels = levelled(self._relit(picture), self._spec)[inner]
        return levels * contrast if self._spec.levels == "contrast" else levels, mask[inner]

    def _at_a_flaw(self) -> tuple[Image, Image]:
        showing = self._flaws[self._rng.integers(len(self._flaws))]
        number, places = showing[self._rng.integers(len(showing))]
        return self._view(number, self._rng.choice(places), off_centre_px=0.35 * self._side_px)

    def _anywhere(self) -> tuple[Image, Image]:
        return self._view(int(self._rng.integers(len(self._masks))), self._rng.random(2), off_centre_px=0)

    def _view(self, number: int, place: Array, off_centre_px: float) -> tuple[Image, Image]:
        """An image and its mask around a place, which is down and across as shares of their sides."""
        rng, side_px = self._rng, self._side_px + 2 * SURROUND_PX
        # Square turns keep a line that is one pixel wide sharp.
        angle = rng.uniform(0, math.tau) if rng.random() < 0.7 else rng.integers(4) * math.tau / 4
        turn = np.array([[math.cos(angle), -math.sin(angle)], [math.sin(angle), math.cos(angle)]])
        zooms = log_uniform(rng, 1 / MOST_ZOOM, MOST_ZOOM) * MOST_STRETCH ** rng.uniform(-1, 1, 2)
        steps = turn * zooms * [rng.choice([-1, 1]), 1]
        picture, mask = self._pictures[number], self._masks[number]
        centre = side_px / 2 + rng.uniform(-off_centre_px, off_centre_px, 2)
        corner = place[::-1] * picture.shape[1::-1] - steps @ centre

        def warped(pixels: Image, interpolation: int) -> Image:
            # A mask stays at its own size, which is finer than the picture's.
            finer = np.divide(pixels.shape[1::-1], picture.shape[1::-1])[:, None]
            to_source = finer * np.column_stack([steps, corner + steps.sum(axis=1) / 2])
            to_source[:, 2] -= 0.5
            flags = interpolation | cv2.WARP_INVERSE_MAP
            view = cv2.warpAffine(
                pixels, to_source, (side_px,) * 2, flags=flags, borderMode=cv2.BORDER_REFLECT
            )
            return np.asarray(view, np.uint8)

        return warped(picture, cv2.INTER_CUBIC), warped(mask, cv2.INTER_NEAREST)

    def _relit(self, picture: Image) -> Image:
        rng = self._rng
        tint = (log_uniform(rng, 0.75, 1.15) * rng.uniform(0.92, 1.08, 3)).tolist()
        picture = np.asarray(cv2.transform(picture, np.diag(tint)), np.uint8)
        if rng.random() >= LOW_LIGHT_SHARE:
            return picture
        dim = low_light.dimmed(
            picture, rng.uniform(*GAMMAS), rng, int(rng.integers(2, MOST_LAMPS_A_SIDE + 1))
        )
        grain = float(np.abs(dim[::4, 4::4] - dim[::4, :-4:4]).mean())
        # Shrinking a picture averages its noise.
        most_noise = min(MOST_NOISE * self._spec.scale, MOST_NOISE_OVER_GRAIN * grain)
        return low_light.with_noise(dim, rng.uniform(0, most_noise), rng)


def generated_pairs(masked: MaskedSet, count: int, in_low_light: bool, seed: int) -> Iterator[MaskedImage]:
    rng = np.random.default_rng(seed)
    windows = Windows(masked.images, SegmenterSpec(masked.classes), PAIR_SIDE_PX - 2 * SURROUND_PX, rng)
    for number in range(1, count + 1):
        picture, mask = windows.pair()
        image = np.ascontiguousarray(picture[..., ::-1])
        yield MaskedImage(
            f"pair-{number}", low_light.in_low_light(image, rng) if in_low_light else image, mask
        )
