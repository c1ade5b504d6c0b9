"""Fits an article's engine to one of its colourways.

Pictures are evened before they are screened, so a dye changes only three things: how dark a picture may be
before it is unfit, how much of the cloth's unevenness is the sensor's noise, and which colour is right.
"""

import dataclasses

from msgspec.structs import replace

from engines.arrays import Image
from engines.bundle import Engine
from engines.vision.colour import colours_in
from engines.vision.hue import LEAST_HUE_LIMIT, hue_of
from engines.vision.scorer import Scorer
from protocol.calibration import Calibration
from protocol.recipe import Dye


def dyed(engine: Engine, dye: Dye | None, *, any_colour: bool = False) -> Engine:
    """For use in memory: its id and its file stay the article's."""
    spec = engine.manifest.screener
    if spec is None or not (dye or any_colour):
        return engine
    dye = dye or Dye(spec.look.level, spec.look.grain)
    # A finer grain would ask for more contrast than an evened picture has room for.
    look = replace(
        spec.look,
        level=dye.level,
        grain=max(spec.look.grain, dye.grain),
        hue=dye.hue,
        hue_limit=max(spec.look.hue_limit, LEAST_HUE_LIMIT),
    )
    return dataclasses.replace(engine, manifest=replace(engine.manifest, screener=replace(spec, look=look)))


class DyeMeter:
    def __init__(self, engine: Engine, mm_per_px: float) -> None:
        self._scorer = Scorer(dyed(engine, Dye(level=0, grain=0)), mm_per_px)

    def measure(self, frame: Image, calibration: Calibration | None = None) -> Dye:
        """Raises UnfitFrameError for a picture that is black, blurred or of another article."""
        scored = self._scorer.score(frame)
        light, cloth = scored.cloth.light, scored.cloth.edges.inner
        # Its middle third, in the frame's own pixels.
        third_px = (cloth.stop - cloth.start) / 3
        middle = slice(*(round((cloth.start + thirds * third_px) / self._scorer.zoom) for thirds in (1, 2)))
        [colour] = colours_in(frame, [middle], calibration)
        return Dye(light.mean_level, light.grain, hue_of(scored.image, cloth), colour)
