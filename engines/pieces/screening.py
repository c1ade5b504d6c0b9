"""Stage 1 for a hide: one map of scores for all of it, so that no flaw ends where a tile does."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from engines.arrays import Array, Floats, Image
from engines.bundle import Engine
from engines.pieces.surface import Surface
from engines.runtimes.device import DeviceError
from engines.vision.cascade import thresholds
from engines.vision.health import UnfitFrameError
from engines.vision.hue import WRONG_COLOUR, hue_of, is_other_hue
from engines.vision.regions import EXTENT_SCORE
from engines.vision.scorer import Scorer
from engines.vision.tiles import CELL_PX, GRID_PX
from engines.vision.tiling import tiles_of, within
from protocol.geometry import PixelBox
from protocol.recipe import Sensitivity

_TILE_PX, _MARGIN_PX = 1536, 96
# Where there is no leather to score.
_NOTHING = -1e6
# A strong flaw lifts the cells beside it too, but not to this share of its own score.
_CORE_SHARE = 0.45


@dataclass(frozen=True)
class Flagged:
    """Grids of cells, `CELL_PX` a side."""

    # Those that the segmenter is to look at.
    doubtful: Array
    # Those that are flawed whatever it says.
    sure: Array
    uninspected_reason: str | None


def cells_of(box: PixelBox) -> PixelBox:
    return PixelBox(box.x0 // CELL_PX, box.y0 // CELL_PX, -(-box.x1 // CELL_PX), -(-box.y1 // CELL_PX))


def _reaching(cells: Array, seeds: Array) -> Array:
    """The patches of cells that hold a seed. A gap of a cell or two does not end a patch."""
    _, labels = cv2.connectedComponents(cv2.dilate(cells.view(np.uint8), np.ones((3, 3), np.uint8)))
    return np.asarray(cells & np.isin(labels, np.unique(labels[seeds])))


class HideScreener:
    """Threads may share one."""

    def __init__(self, engine: Engine, sensitivity: Sensitivity, mm_per_px: float) -> None:
        self._scorer = Scorer(engine, mm_per_px)
        self._lower, self._upper = thresholds(self._scorer, sensitivity, mm_per_px, can_confirm=True)

    def screen(self, surface: Surface) -> Flagged:
        whole = surface.leather.overview.whole
        cells, reason = cells_of(whole), None
        scores = np.full((cells.height, cells.width), _NOTHING, np.float32)
        for tile in tiles_of(whole, _TILE_PX, _MARGIN_PX, GRID_PX):
            if not surface.has_any(tile.own):
                continue
            try:
                seen = self._scores(surface.picture(tile.seen), surface.leather.fills_picture)
            except (UnfitFrameError, DeviceError) as error:
                reason = reason or str(error)
            else:
                scores[within(cells_of(tile.own))] = seen[within(cells_of(tile.own_in_seen))]
        is_leather = cv2.resize(surface.sound_cells.view(np.uint8), scores.shape[::-1]) > 0
        is_unscored = is_leather & (scores == _NOTHING)
        scores[~is_leather] = _NOTHING
        doubtful = _reaching(scores > min(self._lower, EXTENT_SCORE), scores > self._lower) & is_leather
        nearby = cv2.dilate(scores, np.ones((9, 9), np.uint8))
        sure = _reaching(scores > np.maximum(_CORE_SHARE * nearby, self._upper / 2), scores > self._upper)
        if reason is None:
            doubtful |= is_unscored
        return Flagged(doubtful, sure, reason)

    def _scores(self, picture: Image, may_be_belt: bool) -> Floats:
        """For each cell of a picture that is all leather."""
        scored, look = self._scorer.score(picture), self._scorer.spec.look
        if may_be_belt and is_other_hue(hue_of(picture, slice(None)), look.hue, look.hue_limit):
            raise UnfitFrameError(WRONG_COLOUR)
        # Whatever the scorer took for the machine beside a web is left unscored.
        width = math.ceil(scored.image.shape[1] / CELL_PX)
        scores = np.full((len(scored.scores), width), _NOTHING, np.float32)
        inner = cells_of(PixelBox(scored.cloth.edges.inner.start, 0, scored.cloth.edges.inner.stop, 0))
        first = scored.cloth.columns.start // CELL_PX
        scores[:, first : first + scored.scores.shape[1]] = scored.scores
        scores[:, : inner.x0] = scores[:, inner.x1 :] = _NOTHING
        # Where several of the engine's cells fall in one of the camera's, the highest stands for them.
        scores = cv2.dilate(scores, np.ones((math.ceil(self._scorer.zoom),) * 2, np.uint8))
        cells = cells_of(PixelBox(0, 0, picture.shape[1], picture.shape[0]))
        return np.asarray(cv2.resize(scores, cells[2:], interpolation=cv2.INTER_NEAREST_EXACT), np.float32)
