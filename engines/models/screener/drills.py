"""The examples that a screener is corrected on: painted cloth under dismissed marks, and reviewed photos."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from engines.arrays import Array, Floats
from engines.data.noise import Rng, log_uniform, sign
from engines.models.screener.examples import CROP_PX, Swatch, endless_examples, with_flaws
from engines.models.screener.marks import Mark, lifted, scattered
from engines.vision.tiles import CELL_PX

# Few painted flaws look like a mark, and those teach the difference. So the hardest crops come again.
_NEW_IN_BATCH, _AGAIN_IN_BATCH = 4, 6
_MOST_WAITING = 400
# Painted flaws are mostly too faint for the threshold. Those to be kept are the ones above it.
_STRENGTH = 2.0
_LEAST_COVER = 0.05


class Correction(NamedTuple):
    """A box that a person judged: the cloth around it, and which pixels of that it covers."""

    swatch: Swatch
    box: Array
    is_flaw: bool


class Drill(NamedTuple):
    """An (H, W) picture, and what its (forms, H/8, W/8) logits are to do. A batch of them is one too."""

    picture: Array
    # The logits before the correction, with no mark laid on the picture.
    were: Array
    # These are (1, H/8, W/8). How firmly each cell is to stay as it was, and to be quiet.
    hold: Array
    lower: Array
    # A confirmed flaw is somewhere among these cells.
    confirmed: Array


@dataclass
class _Crop:
    picture: Floats
    is_painted: Array
    were: Array
    # Those that it was last wrong about. Otherwise it gets new ones each time.
    marks: Mark | None = None
    error: float = 0.0


class Drills:
    """`logits_of` gives the logits of (N, H, W) pictures before the correction."""

    def __init__(
        self,
        swatches: Sequence[Swatch],
        corrections: Sequence[Correction],
        logits_of: Callable[[Array], Array],
        rng: Rng,
    ) -> None:
        self._logits_of, self._rng = logits_of, rng
        self._dismissed = [each for each in corrections if not each.is_flaw]
        self._confirmed = [each for each in corrections if each.is_flaw]
        self._marks = [mark for each in self._dismissed if (mark := lifted(each.swatch.cloth, each.box))]
        self._grain = float(np.median([each.swatch.grain for each in corrections]))
        self._painted = endless_examples(swatches, _NEW_IN_BATCH, rng, _STRENGTH)
        self._waiting: list[_Crop] = []
        self._given: list[_Crop] = []

    def batch(self) -> Drill:
        """Each kind of review has its own place in it, so that many of one do not crowd out the other."""
        pictures, _, clean = next(self._painted)
        new = list(map(_Crop, pictures, clean.min(1) < 1, self._logits_of(pictures)))
        self._given = new + self._hard_ones()
        self._waiting += new
        drills = [self._marked(crop) for crop in self._given]
        for kind in filter(None, (self._dismissed, self._confirmed)):
            drills.append(self._photographed(kind[self._rng.integers(len(kind))]))
        return Drill(*(np.stack(part).astype(np.float32) for part in zip(*drills, strict=True)))

    def note_errors(self, on_marks: Array, elsewhere: Array) -> None:
        """The worst in each picture of the last batch."""
        for crop, on_mark, other in zip(self._given, on_marks, elsewhere, strict=False):
            crop.error = float(max(on_mark, other))
            if on_mark <= other:
                crop.marks = None
        self._waiting = sorted(self._waiting, key=lambda crop: -crop.error)[:_MOST_WAITING]

    def _hard_ones(self) -> list[_Crop]:
        if len(self._waiting) < _AGAIN_IN_BATCH:
            return []
        odds = 1 + np.array([crop.error for crop in self._waiting])
        chosen = self._rng.choice(len(odds), _AGAIN_IN_BATCH, replace=False, p=odds / odds.sum())
        return [self._waiting[index] for index in chosen]

    def _marked(self, crop: _Crop) -> Drill:
        marks = crop.marks = crop.marks or scattered(self._marks, self._rng)
        # The threads beneath a mark show through it.
        picture = crop.picture * (1 - marks.cover + marks.departure) + marks.departure / self._grain
        cover = _in_cells(marks.cover)
        is_near_mark = grown(cover > _LEAST_COVER)
        hold = np.where(is_near_mark, crop.is_painted * (1 - cover) ** 2, 1)[None]
        lower = is_near_mark & ~grown(crop.is_painted, 1)
        return Drill(picture, crop.were, hold, lower[None], 0 * hold)

    def _photographed(self, correction: Correction) -> Drill:
        cloth, box = _moved(correction, self._rng)
        nothing = np.zeros_like(box)[None]
        if correction.is_flaw:
            # Nothing is held as it was: the photo may show harmless marks too.
            picture = (cloth - 1) / correction.swatch.grain
            return Drill(picture, 0 * self._given[0].were, nothing, nothing, box[None])
        # With flaws painted on it too, or a screener could learn that all is harmless in a JPEG.
        picture, _, clean = with_flaws(cloth, correction.swatch, self._rng, _STRENGTH)
        is_painted = clean.min(0) < 1
        # A box often holds only the strongest part of its mark, so all that is not painted is lowered.
        hold, lower = is_painted & ~grown(box > 0), ~grown(is_painted)
        were = self._logits_of(picture[None].astype(np.float32))[0]
        return Drill(picture, were, hold[None], lower[None], nothing)


def grown(cells: Array, by: int = 2) -> Array:
    return cv2.dilate(cells.view(np.uint8), np.ones((2 * by + 1,) * 2, np.uint8)) > 0


def _in_cells(pixels: Array) -> Array:
    return cv2.resize(pixels, (CROP_PX // CELL_PX,) * 2, interpolation=cv2.INTER_AREA)


def _moved(correction: Correction, rng: Rng) -> tuple[Floats, Array]:
    """A crop with the box somewhere in it, mirrored and a little resized; and the box's cells in that."""
    x, y, width, height = cv2.boundingRect(correction.box.view(np.uint8))
    scales = np.array([sign(rng), sign(rng)]) * log_uniform(rng, 0.85, 1.18)
    shift_px = np.rint(rng.uniform(0.3, 0.7, 2) * CROP_PX - scales * (x + width / 2, y + height / 2))
    move = np.column_stack([np.diag(scales), shift_px])
    layers = (
        (correction.swatch.cloth, cv2.INTER_CUBIC),
        (correction.box.astype(np.float32), cv2.INTER_NEAREST),
    )
    cloth, box = (
        cv2.warpAffine(each, move, (CROP_PX, CROP_PX), flags=method, borderMode=cv2.BORDER_REFLECT)
        for each, method in layers
    )
    return np.asarray(cloth, np.float32), _in_cells(box)
