"""Fits the second look to an article: on its good windows, and on copies of them with flaws painted in."""

import math
from collections.abc import Sequence
from concurrent.futures import Executor
from functools import partial
from itertools import cycle

import cv2
import numpy as np
from msgspec.structs import replace

from engines.arrays import Floats, Image
from engines.bundle import Engine
from engines.calibrate import fit_tail
from engines.data.flaws import paint, random_flaw
from engines.data.noise import Rng, log_uniform
from engines.manifest import SecondLookSpec
from engines.models.second_look.backbone import SIDE_PATCHES, backbone
from engines.models.second_look.infer import STATISTICS_NAME, Crops, Statistics, features
from engines.models.second_look.weights import SHA256
from engines.runtimes.cpu import CPU
from engines.vision.light import to_levels
from engines.vision.regions import Peak, cut_region
from engines.vision.scorer import Scored
from engines.vision.survey import grey_of
from protocol.geometry import PixelBox

# Windows: those that the screener likes least, a spread of the rest, and painted ones.
_STRONGEST, _OTHERS, _PAINTED = 600, 600, 1000
_DEPTH_IN_GRAINS = (5, 14)
# Good cloth varies in hundreds of directions that no flaw takes. Counting those buries a small flaw.
_DIRECTIONS = 8
# The second look's say beside the screener's, each measured in the scale of its own tail.
_SAY = 0.6
_HARMLESS_WEIGHT = 1.0
_FOLDS = 3
_BATCH = 16


def _statistics(good: Floats, flawed_patches: Floats, harmless: Floats) -> Statistics:
    patches = good.reshape(-1, good.shape[-1])
    mean = patches.mean(0)
    covariance = np.cov(patches.T, dtype=np.float32)
    if len(harmless):
        # The ways in which dismissed marks differ from cloth become ways in which good cloth varies.
        departures = harmless.reshape(-1, len(mean)) - mean
        covariance += _HARMLESS_WEIGHT * departures.T @ departures / len(departures)
    variances, axes = np.linalg.eigh(covariance)
    # The floor keeps directions that a small sample barely shows from swamping the rest.
    whitening = axes / np.sqrt(variances + variances.mean() * 3e-3)
    pushes = (flawed_patches - mean) @ whitening
    pushes /= np.linalg.norm(pushes, axis=1, keepdims=True)
    commonest = np.linalg.eigh(pushes.T @ pushes)[1][:, -_DIRECTIONS:]
    return Statistics(mean, (whitening @ commonest).astype(np.float32))


def _painted(crop: Image, focus: PixelBox, grain: float, rng: Rng) -> tuple[Image, Floats]:
    """The crop with a flaw in its window, and how much of each of the window's patches that covers."""
    level = float(grey_of(crop).mean()) + 1
    cloth = grey_of(crop).astype(np.float32) / np.float32(level)
    window = cloth[focus.y0 : focus.y1, focus.x0 : focus.x1]
    flaw = paint(window, random_flaw(rng), grain * log_uniform(rng, *_DEPTH_IN_GRAINS), rng)
    cover = cv2.resize(flaw.cover(window.shape), (SIDE_PATCHES, SIDE_PATCHES), interpolation=cv2.INTER_AREA)
    return to_levels(cloth * level), np.asarray(cover.ravel(), np.float32)


def with_second_look(
    engine: Engine, peaks: Sequence[tuple[Scored, Peak]], mpx: float, pool: Executor, harmless: Crops = ()
) -> Engine:
    """`peaks` are of every block of `mpx` megapixels of good cloth. `harmless` shows dismissed marks."""
    for device in CPU.precisions():
        backbone(SHA256, device)

    def features_of(crops: Crops) -> Floats:
        batches = (crops[start : start + _BATCH] for start in range(0, len(crops), _BATCH))
        # Both precisions take turns, so that the statistics lean on nothing in which they differ.
        return np.concatenate(list(pool.map(partial(features, SHA256), cycle(CPU.precisions()), batches)))

    ranked = sorted(peaks, key=lambda pair: -pair[1].score)
    chosen = ranked[:_STRONGEST] + ranked[_STRONGEST :: len(ranked) // _OTHERS + 1]
    crops = [cut_region(*pair).crop for pair in chosen]
    good = features_of([(crop.pixels, crop.focus) for crop in crops])

    rng, flawed_crops, covers = np.random.default_rng(0), [], []
    for index in rng.integers(len(crops), size=_PAINTED):
        pixels, cover = _painted(crops[index].pixels, crops[index].focus, chosen[index][0].grain, rng)
        flawed_crops.append((pixels, crops[index].focus))
        covers.append(cover >= 0.8 * cover.max())
    flawed_patches = features_of(flawed_crops)[np.array(covers)]

    marks = features_of(harmless) if harmless else good[:0]

    # Each window is scored by statistics that never saw it, as new cloth will be.
    oddness, folds = np.empty(len(good), np.float32), np.arange(len(good)) % _FOLDS
    for fold in range(_FOLDS):
        oddness[folds == fold] = _statistics(good[folds != fold], flawed_patches, marks).oddness(
            good[folds == fold]
        )
    weight = _SAY / fit_tail(oddness, mpx).scale
    together = np.array([peak.score for _, peak in chosen]) + weight * oddness
    tail = fit_tail(together, mpx)
    # A sum's tail is no thinner than its parts', even where a small sample makes it look so.
    tail = replace(tail, scale=max(tail.scale, math.hypot(1, _SAY)))
    return engine.changed(
        f"second look fitted to {len(good)} windows",
        {STATISTICS_NAME: _statistics(good, flawed_patches, marks).to_bytes()},
        second_look=SecondLookSpec(SHA256, weight, tail),
    )
