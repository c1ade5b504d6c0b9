"""Pictures that people have judged, and what the screener is to learn from each."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import product

import numpy as np

from engines.arrays import Array, Image
from engines.data.flaws import Form
from engines.models.screener.correct import Correction
from engines.models.screener.examples import Swatch
from engines.vision.health import UnfitFrameError
from engines.vision.regions import Peak, cut_region
from engines.vision.scorer import Scored, Scorer
from engines.vision.tiles import CELL_PX
from protocol.geometry import PixelBox

# The cells of a flaw that are held up are those within this much of its best, in logits.
_CORE_LOGITS = 1.5
_WINDOW_SHIFTS_PX = (-13, 0, 13)
_MOST_WINDOWS = 900


@dataclass(frozen=True)
class Reviewed:
    """At the engine's pixel size. With no box of either kind, it is clean cloth."""

    name: str
    image: Image
    flaws: tuple[PixelBox, ...] = ()
    harmless: tuple[PixelBox, ...] = ()
    # The class of each flaw, where those are known.
    names: tuple[str, ...] = ()

    @property
    def is_clean(self) -> bool:
        return not (self.flaws or self.harmless)


def corrections_of(scorer: Scorer, pictures: Sequence[Reviewed]) -> tuple[list[Correction], list[str]]:
    """One for each box, and a note for each picture that is unfit."""
    corrections, notes = [], []
    for picture in pictures:
        try:
            scored = scorer.score(picture.image)
        except UnfitFrameError as unfit:
            notes.append(f"Left out {picture.name}: {unfit}.")
            continue
        swatch = Swatch(scored.reflectance(slice(None), slice(None)), scored.grain)
        for box in picture.harmless:
            if (cells := _cells(scored, box)).any():
                corrections.append(Correction(swatch, cells, None))
        for box in picture.flaws:
            if (cells := _cells(scored, box)).any():
                # A box does not say where in it the flaw is, or of what form. The screener's answer does.
                logits = np.where(cells, scored.raw[: len(Form)], -np.inf)
                form = int(logits.max((1, 2)).argmax())
                corrections.append(Correction(swatch, logits[form] > logits.max() - _CORE_LOGITS, form))
    return corrections, notes


def harmless_windows(scorer: Scorer, pictures: Sequence[Reviewed]) -> list[tuple[Image, PixelBox]]:
    """The second look's view of the newest dismissed marks, from each side that it might be sent."""
    windows: list[tuple[Image, PixelBox]] = []
    for picture in (each for each in pictures if each.harmless):
        if len(windows) >= _MOST_WINDOWS:
            break
        with suppress(UnfitFrameError):
            scored = scorer.score(picture.image)
            rows, columns = scored.picture.shape
            for box, (right_px, down_px) in product(picture.harmless, product(_WINDOW_SHIFTS_PX, repeat=2)):
                x = (box.x0 + box.x1) // 2 - scored.cloth.columns.start + right_px
                y = (box.y0 + box.y1) // 2 + down_px
                if 0 <= x < columns and 0 <= y < rows:
                    crop = cut_region(scored, Peak(0.0, PixelBox(x, y, x + 1, y + 1), x, y)).crop
                    windows.append((crop.pixels, crop.focus))
    return windows


def _cells(scored: Scored, box: PixelBox) -> Array:
    x0, y0, x1, y1 = (max(0, edge) for edge in box.moved(-scored.cloth.columns.start, 0))
    cells = np.zeros(scored.scores.shape, bool)
    cells[y0 // CELL_PX : -(-y1 // CELL_PX), x0 // CELL_PX : -(-x1 // CELL_PX)] = True
    return cells
