"""Pictures that people have judged, and what the screener is to learn from each."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import product

import numpy as np

from engines.arrays import Array, Image
from engines.models.screener.drills import Correction
from engines.models.screener.examples import Swatch
from engines.vision.health import UnfitFrameError
from engines.vision.regions import Peak, cut_region
from engines.vision.scorer import Scored, Scorer
from protocol.geometry import PixelBox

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
        # All of a dismissed mark's picture is taught as good cloth, so one with a flaw cannot serve.
        for box in picture.flaws or picture.harmless:
            if (pixels := _pixels(scored, box)).any():
                corrections.append(Correction(swatch, pixels, is_flaw=bool(picture.flaws)))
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


def _pixels(scored: Scored, box: PixelBox) -> Array:
    x0, y0, x1, y1 = (max(0, edge) for edge in box.moved(-scored.cloth.columns.start, 0))
    pixels = np.zeros(scored.picture.shape, bool)
    pixels[y0:y1, x0:x1] = True
    return pixels
