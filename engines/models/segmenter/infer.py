"""Stage 2 for leather: a class for every pixel of an image of any size."""

from dataclasses import dataclass

import cv2
import numpy as np

from engines.arrays import Array, Floats, Image
from engines.bundle import Engine
from engines.models.detector.infer import MIRRORS
from engines.models.detector.prepare import resized
from engines.models.segmenter.prepare import levelled
from engines.models.segmenter.spec import GRAPH_NAME, SegmenterSpec
from engines.runtimes.device import DeviceError
from engines.vision.tiles import GRID_PX
from engines.vision.tiling import tiles_of, within
from protocol.errors import InputError
from protocol.geometry import PixelBox

# In the graph's pixels. Tiles bound the memory, and each sees a margin beyond the part that it decides.
TILE_PX, MARGIN_PX = 1024, 128
_VOTING_CELL_PX = 8


@dataclass(frozen=True)
class Segmentation:
    """Both are the size of the image."""

    # 0 for sound leather, else 1 + the index of the flaw's class.
    mask: Image
    # The chance that a pixel is flawed at all. The mask is not 0 where this is over the spec's cut-off.
    flawed: Floats


class Segmenter:
    """An engine's segmenter. Several threads may use one at once."""

    def __init__(self, engine: Engine) -> None:
        if engine.manifest.segmenter is None:
            raise InputError("This engine has no segmenter. Add one with `rollsight train segmenter --into`.")
        self.spec = engine.manifest.segmenter
        self._model = engine.device.load(engine.files[GRAPH_NAME])

    def segment(self, image: Image, mm_per_px: float | None = None) -> Segmentation:
        """Takes grey or BGR. Raises `DeviceError` rather than answer with nothing."""
        picture = resized(image, self.spec.scale * self.spec.zoom(mm_per_px), channels=3)
        flawed, classes = np.empty(picture.shape[:2], np.float32), np.empty(picture.shape[:2], np.uint8)
        for tile in tiles_of(PixelBox(0, 0, *picture.shape[1::-1]), TILE_PX, MARGIN_PX, GRID_PX):
            parts = self._tile(picture[within(tile.seen)])
            own = within(tile.own)
            flawed[own], classes[own] = (part[within(tile.own_in_seen)] for part in parts)
        size = image.shape[1::-1]
        flawed = np.asarray(cv2.resize(flawed, size), np.float32)
        # Anything smoother than the nearest pixel would invent classes between two others.
        mask = cv2.resize(classes, size, interpolation=cv2.INTER_NEAREST_EXACT) * (flawed > self.spec.cut_off)
        return Segmentation(mask.astype(np.uint8, copy=False), flawed)

    def _tile(self, picture: Image) -> tuple[Array, Array]:
        """For each pixel: the chance that it is flawed, and its class if it is."""
        rows, columns = picture.shape[:2]
        padded = cv2.copyMakeBorder(
            levelled(picture, self.spec), 0, -rows % GRID_PX, 0, -columns % GRID_PX, cv2.BORDER_REFLECT
        )
        batch = np.stack(cv2.split(padded))[None]
        chances = np.mean([self._run(batch, *steps) for steps in MIRRORS[: self.spec.mirrors]], axis=0)
        if not np.isfinite(chances).all():
            raise DeviceError("the segmenter's output is not finite")
        size = padded.shape[1::-1]
        classes = _likeliest(chances[1:], size, self.spec.voting_px)
        return (
            cv2.resize(1 - chances[0], size)[:rows, :columns],
            cv2.resize(classes, size, interpolation=cv2.INTER_NEAREST_EXACT)[:rows, :columns],
        )

    def _run(self, batch: Array, row_step: int, column_step: int) -> Array:
        mirror = np.s_[..., ::row_step, ::column_step]
        return np.asarray(self._model(np.ascontiguousarray(batch[mirror]))[0][0][mirror])


def _likeliest(chances: Array, size_px: tuple[int, ...], voting_px: int) -> Array:
    """Class indexes from 1. A vote keeps one flaw from coming out as a patchwork of classes."""
    if voting_px:
        cells = [side_px // _VOTING_CELL_PX for side_px in size_px]
        coarse = (cv2.resize(chance, cells, interpolation=cv2.INTER_AREA) for chance in chances)
        chances = np.stack([cv2.GaussianBlur(one, (0, 0), voting_px / _VOTING_CELL_PX) for one in coarse])
    return np.asarray(chances.argmax(axis=0) + 1, np.uint8)


def with_segmenter(engine: Engine, graph: bytes, spec: SegmenterSpec, step: str) -> Engine:
    """The engine with this segmenter in place of any that it had."""
    return engine.changed(step, {GRAPH_NAME: graph}, segmenter=spec)
