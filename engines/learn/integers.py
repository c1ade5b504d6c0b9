"""Gives an engine a screener in 8-bit integers, if that scores this article as the exact one does."""

from collections.abc import Sequence

import numpy as np

from engines.bundle import Engine
from engines.models.screener.examples import Swatch, draw_examples
from engines.models.screener.infer import INT8_SCREENER_NAME, SCREENER_NAME
from engines.models.screener.quantise import quantised
from engines.references import SURE_SCORE, peak_scores
from engines.runtimes.cpu import CPU, CPU_INT8
from engines.vision.light import GOOD_LEVEL, to_levels

_TRIALS = 96
# A shift of 0.3 in every score changes the rate of false alarms by a third.
_MOST_SHIFT, _MOST_SPREAD = 0.3, 0.6


def with_integer_screener(engine: Engine, swatches: Sequence[Swatch]) -> Engine | None:
    spec = engine.manifest.screener
    assert spec is not None
    graph = quantised(engine.files[SCREENER_NAME], swatches, spec.look.levels_per_grain)
    engine = engine.changed("screener quantised", {INT8_SCREENER_NAME: graph})
    # Other flaws than those that set the ranges.
    painted = draw_examples(swatches, _TRIALS, np.random.default_rng(1)).pictures
    pictures = [to_levels(picture * spec.look.levels_per_grain + GOOD_LEVEL) for picture in painted]
    peaks = [peak_scores(engine.on(device), pictures) for device in (CPU_INT8, CPU)]
    errors = np.subtract(*np.minimum(peaks, SURE_SCORE))
    return engine if abs(errors.mean()) < _MOST_SHIFT and errors.std() < _MOST_SPREAD else None
