"""Scores every 8 x 8 pixels of a frame's cloth.

A score `s` is one that good cloth reaches once in e^s megapixels, whichever model or measure gave it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import tee
from threading import Semaphore

import cv2
import numpy as np

from engines.arrays import Floats, Image
from engines.bundle import Engine
from engines.cores import usable_cores
from engines.manifest import Tail
from engines.models.screener.infer import Screener
from engines.vision import health, weave
from engines.vision.camera_pattern import PATTERN_NAME, CameraPattern, PatternRemover
from engines.vision.cloth import Cloth, find_cloth
from engines.vision.light import GOOD_LEVEL, LIGHT_CELL_PX
from engines.vision.lines import with_lines
from engines.vision.selvedge import RAGGED_PX
from engines.vision.shade import colour_departures, shade_departures
from engines.vision.survey import grey_of
from engines.vision.tiles import CELL_PX, score_in_tiles
from protocol.errors import InputError

# Cloth is rougher in some frames than in others, but a frame that is all flaw must not hide itself.
GRAIN_LEEWAY = (0.8, 1.6)
# Taken off again at the very edge, where even good cloth has snags and temple marks.
_RAGGED_HANDICAP = 2.0
# Pixel sizes closer than this are taken as the same.
_SAME_SIZE_WITHIN = 0.05
# What a change of shade or colour scores at its limit, which is about the default threshold, and at twice it.
_SCORE_AT_LIMIT, _SCORE_AT_TWICE_LIMIT = 8.0, 48.0
# Half of a frame's time is hundreds of short calls. Two threads in those at once mostly wait for the
# interpreter, so they take turns: while one makes them, the other runs the network.
TURNS = Semaphore(max(1, usable_cores() // 2))


@dataclass(frozen=True)
class Scored:
    """A frame at the engine's pixel size."""

    image: Image
    cloth: Cloth
    grain: float
    # How many of the picture's levels lie between black and good cloth.
    contrast: float
    # These cover `cloth.columns`: the evened pixels, and each cell's raw outputs and score.
    picture: Image
    raw: Floats
    scores: Floats
    focus: health.Focus
    is_other_weave: bool

    def reflectance(self, rows: slice, columns: slice) -> Floats:
        """That part of the picture, where black is 0 and good cloth is 1."""
        levels = self.picture[rows, columns].astype(np.float32)
        return np.asarray((levels - GOOD_LEVEL) / self.contrast + 1, np.float32)


@lru_cache(maxsize=64)
def _tail_arrays(tails: tuple[Tail, ...]) -> Floats:
    return np.array([(tail.zero, tail.scale) for tail in tails or [Tail()]], np.float32).T[..., None, None]


def on_common_scale(raw: Floats, tails: Sequence[Tail]) -> Floats:
    """The highest of each cell's outputs, each measured against its own tail, if it has one yet."""
    zeros, scales = _tail_arrays(tuple(tails))
    scaled = raw - zeros
    scaled /= scales
    return np.asarray(scaled.max(0), np.float32)


def broad_departures(image: Image, cloth: Cloth, selvedge_px: int) -> list[tuple[int, Floats]]:
    """Those of shade between the selvedges and, in a colour frame, of colour, each with its first column."""
    body, start = cloth.body(selvedge_px), cloth.columns.start
    first, last = -(-(body.start - start) // LIGHT_CELL_PX), (body.stop - start) // LIGHT_CELL_PX
    if last <= first:
        return []
    shade = shade_departures(np.ascontiguousarray(cloth.light.unexplained[:, first:last]))
    size = (shade.shape[1] * LIGHT_CELL_PX // CELL_PX, -(-len(image) // CELL_PX))
    departures = [(first * LIGHT_CELL_PX, np.asarray(cv2.resize(shade, size), np.float32))]
    if image.ndim == 3:
        inside = cloth.body(2 * CELL_PX)
        selvedges = (
            slice((body.start - inside.start) // CELL_PX),
            slice((body.stop - inside.start) // CELL_PX, None),
        )
        departures.append((inside.start - start, colour_departures(image[:, inside], selvedges)))
    return departures


class Scorer:
    """Several threads may use one at once."""

    def __init__(self, engine: Engine, mm_per_px: float | None = None) -> None:
        if engine.manifest.screener is None:
            raise InputError("This engine has no screener. Make one with `rollsight learn`.")
        self.spec = engine.manifest.screener
        self._screener = Screener(engine)
        zoom = mm_per_px / self.spec.mm_per_px if mm_per_px and self.spec.mm_per_px else 1.0
        if not 1 / 4 <= zoom <= 4:
            raise InputError(
                f"The engine was learned at {self.spec.mm_per_px:g} mm a pixel, which is too far from "
                f"{mm_per_px:g}. Learn the article again on this camera."
            )
        # The engine's pixels for each of the camera's.
        self.zoom = 1.0 if abs(zoom - 1) < _SAME_SIZE_WITHIN else zoom
        pattern = engine.files.get(PATTERN_NAME) if self.zoom == 1 else None
        self._camera = PatternRemover(CameraPattern.from_bytes(pattern)) if pattern else None

    def score(self, image: Image) -> Scored:
        """Raises UnfitFrameError where a score would mean nothing."""
        look = self.spec.look
        image = self._at_engine_size(image)
        grey = grey_of(image)
        with TURNS:
            cloth, focus, is_other_weave = self._fit_cloth(grey)
            grain = look.grain * min(max(cloth.light.grain / look.grain, GRAIN_LEEWAY[0]), GRAIN_LEEWAY[1])
            contrast = look.levels_per_grain / grain
            picture = cloth.evened(contrast, look.selvedge_px, self._camera)
        outputs = score_in_tiles(self._screener, picture, self.spec.reach_px)
        with TURNS:
            raw = with_lines(outputs, self.spec.line_outputs, cloth.body_cells(look.selvedge_px))
            scores = self._scores(image, cloth, raw)
        return Scored(image, cloth, grain, contrast, picture, raw, scores, focus, is_other_weave)

    def raw_scores(self, picture: Image) -> Floats:
        """Of an evened picture with no selvedge."""
        outputs = score_in_tiles(self._screener, picture, self.spec.reach_px)
        return with_lines(outputs, self.spec.line_outputs, slice(None))

    def _fit_cloth(self, grey: Image) -> tuple[Cloth, health.Focus, bool]:
        """With its focus, and whether its weave is another."""
        look = self.spec.look
        cloth = find_cloth(grey, look.level)
        # Any other pixel size loses some of the weave.
        sharpest = min(self.zoom, 1 / self.zoom) ** 2
        along, across = (sharpness * sharpest for sharpness in look.sharpness)
        focus = health.check_focus(cloth.survey, cloth.edges.inner, (along, across))
        health.check_view(cloth.survey, cloth.edges, grey.shape[1], look.view)
        spectra, again = tee(weave.spectra(grey, cloth.edges.inner))
        health.check_article(spectra, cloth.light.grain, look)
        return cloth, focus, health.is_other_weave(again, look)

    def _scores(self, image: Image, cloth: Cloth, raw: Floats) -> Floats:
        look = self.spec.look
        if not np.isfinite(raw).all():
            raise health.UnfitFrameError("score not finite")
        scores = on_common_scale(raw, self.spec.tails)
        for margin_px, handicap in (
            (look.selvedge_px, look.selvedge_handicap),
            (RAGGED_PX, _RAGGED_HANDICAP),
        ):
            body = cloth.body_cells(margin_px)
            scores[:, : body.start] -= handicap
            scores[:, body.stop :] -= handicap
        broad = broad_departures(image, cloth, look.selvedge_px)
        for (left_px, departures), limit in zip(broad, (look.shade_limit, look.colour_limit), strict=False):
            if limit is not None:
                own = scores[:, left_px // CELL_PX :][: len(departures), : departures.shape[1]]
                excess = departures[: len(own), : own.shape[1]] / limit - 1
                np.maximum(own, _SCORE_AT_LIMIT + (_SCORE_AT_TWICE_LIMIT - _SCORE_AT_LIMIT) * excess, out=own)
        return scores

    def _at_engine_size(self, image: Image) -> Image:
        if self.zoom == 1:
            return image
        size = [max(1, round(side * self.zoom)) for side in image.shape[1::-1]]
        method = cv2.INTER_AREA if self.zoom < 1 else cv2.INTER_CUBIC
        return np.asarray(cv2.resize(image, size, interpolation=method), np.uint8)
