"""Fits the second look to an article, on the windows that the screener likes least."""

from collections.abc import Sequence
from concurrent.futures import Executor

import numpy as np

from engines.bundle import Engine
from engines.calibrate import fit_tail, flaw_level
from engines.manifest import SecondLookSpec
from engines.models.second_look.infer import STATISTICS_NAME, Gaussian, backbone, features
from engines.models.second_look.weights import SHA256
from engines.vision.regions import Peak, cut_region
from engines.vision.scorer import Scored

_STRONGEST, _OTHERS = 900, 500
_FOLDS = 4


def with_second_look(
    engine: Engine, peaks: Sequence[tuple[Scored, Peak]], mpx: float, pool: Executor
) -> Engine:
    """`peaks` are those of every block of `mpx` megapixels of good cloth."""
    session = backbone(SHA256)
    ranked = sorted(peaks, key=lambda pair: -pair[1].score)
    rest = ranked[_STRONGEST:]
    chosen = ranked[:_STRONGEST] + rest[:: len(rest) // _OTHERS + 1]
    crops = [(region.crop, region.focus) for region in (cut_region(*pair) for pair in chosen)]
    batches = (crops[start : start + 64] for start in range(0, len(crops), 64))
    windows = np.concatenate(list(pool.map(lambda batch: features(session, batch), batches)))

    # Each window is scored by statistics that never saw it, as new cloth will be.
    oddness = np.empty(len(windows), np.float32)
    folds = np.arange(len(windows)) % _FOLDS
    for fold in range(_FOLDS):
        oddness[folds == fold] = Gaussian.fit(windows[folds != fold]).oddness(windows[folds == fold])
    scores = np.array([peak.score for _, peak in chosen])
    # The two get an equal say: the weight is the ratio of their tails' scales.
    weight = 1 / fit_tail(oddness, mpx).scale
    together = scores + weight * oddness
    good = Gaussian.fit(windows[together <= flaw_level(together, mpx)])
    spec = SecondLookSpec(SHA256, weight, fit_tail(together, mpx))
    step = f"second look fitted to {len(windows)} windows"
    return engine.changed(step, {STATISTICS_NAME: good.to_bytes()}, second_look=spec)
