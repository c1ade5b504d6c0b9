"""Fits an article's engine to one of its colourways.

Pictures are evened before they are screened, so a dye changes only two things: how dark a picture may be
before it is unfit, and how much of the cloth's unevenness is the sensor's noise.
"""

import dataclasses

from msgspec.structs import replace

from engines.arrays import Image
from engines.bundle import Engine
from engines.vision.scorer import Scorer
from protocol.recipe import Dye


def dyed(engine: Engine, dye: Dye | None) -> Engine:
    """For use in memory: its id and its file stay the article's."""
    spec = engine.manifest.screener
    if dye is None or spec is None:
        return engine
    # A finer grain would ask for more contrast than an evened picture has room for.
    look = replace(spec.look, level=dye.level, grain=max(spec.look.grain, dye.grain))
    return dataclasses.replace(engine, manifest=replace(engine.manifest, screener=replace(spec, look=look)))


class DyeMeter:
    def __init__(self, engine: Engine, mm_per_px: float) -> None:
        self._scorer = Scorer(dyed(engine, Dye(level=0, grain=0)), mm_per_px)

    def measure(self, frame: Image) -> Dye:
        """Raises UnfitFrameError for a picture that is black, blurred or of another article."""
        light = self._scorer.score(frame).cloth.light
        return Dye(light.mean_level, light.grain)
