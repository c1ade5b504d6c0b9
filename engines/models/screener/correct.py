"""Teaches a screener the marks that people reviewed, and holds its other answers as they were.

Training on flawed or clean alone does not do that. Thresholds lie at logits where cross-entropy has gone
flat, so real flaws that resemble a dismissed mark sink with it, unnoticed.
"""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from engines.arrays import Array
from engines.models.screener.backprop import Network
from engines.models.screener.descent import OnStep, descend, soap
from engines.models.screener.drills import Correction, Drill, Drills, grown
from engines.models.screener.examples import Swatch

_STEPS, _PEAK_RATE = 1200, 0.04
# What a cell weighs when it is held where it was: in a flaw, and in plain cloth.
_HOLD_FLAW, _HOLD_CLOTH = 0.1, 0.02
# And when a flaw's sinks, a dismissed mark's is high, or a confirmed flaw's is low.
_KEEP_UP, _LOWER, _RAISE = 0.3, 8.0, 15.0
_MOST_ERROR_LOGITS = 6.0
# A flaw is found by its peak, and a speck has little else. Heights run from quiet at 0 to sure at 1. A peak
# that was near the threshold is lifted clear of it, or it would be lost as often as not.
_KEEP_PEAK_UP, _LEAST_PEAK, _PEAK_LIFT = 10.0, 0.4, 0.3
# If plain cloth's highest logits rise, so do the thresholds, and faint flaws are lost. Those lie within
# this much of the quiet ones.
_KEEP_DOWN, _TAIL_LOGITS = 3.5, 3.5


def correct(
    graph: bytes,
    swatches: Sequence[Swatch],
    corrections: Sequence[Correction],
    quiet_logits: Sequence[float],
    sure_logits: Sequence[float],
    on_step: OnStep | None = None,
) -> bytes:
    """For each output, harmless marks go below its quiet logit, and confirmed flaws above its sure one."""
    network, before = Network(graph), Network(graph)
    quiet, sure = (np.array(each, np.float32)[:, None, None] for each in (quiet_logits, sure_logits))
    drills = Drills(swatches, corrections, lambda each: before.forward(each)[0], np.random.default_rng(0))

    def gradients() -> Iterator[tuple[dict[str, Array], float]]:
        while True:
            batch = drills.batch()
            logits, weight_gradients = network.forward(batch.picture)
            were, hold = batch.were, batch.hold
            plain = hold * np.stack([~grown(each) for each in (were - quiet).max(1) > 1])[:, None]
            peaks, peak_logits = _peak_targets(batch, logits, quiet, sure)
            # These weigh themselves too, since the worst cell alone decides what is flagged.
            excess, shortfall, rise = (
                error.clip(0, _MOST_ERROR_LOGITS)
                for error in (
                    logits - quiet,
                    peak_logits - logits,
                    logits - np.maximum(were, quiet - _TAIL_LOGITS),
                )
            )
            # Each is the slope of a Huber loss, which for all but the first is one-sided.
            pulls = (
                (hold * np.where(np.maximum(logits, were) > quiet, _HOLD_FLAW, _HOLD_CLOTH), logits - were),
                (_KEEP_UP * hold * (were > quiet), np.minimum(logits - np.minimum(were, sure), 0)),
                (_KEEP_PEAK_UP * peaks * shortfall, -shortfall),
                (_KEEP_DOWN * plain * (1 + rise), rise),
                (_LOWER * batch.lower * excess, excess),
                (_RAISE * _best(logits - sure, batch.confirmed > 0), np.minimum(logits - sure, 0)),
            )
            errors = batch.lower * excess**2, peaks * shortfall**2 + plain * (2 * rise) ** 2
            drills.note_errors(*(each.max((1, 2, 3)) for each in errors))
            slopes = np.sum([weight * error.clip(-1, 1) for weight, error in pulls], axis=0, dtype=np.float32)
            loss = sum(float((weight * np.abs(error)).sum()) for weight, error in pulls)
            yield weight_gradients(np.asarray(slopes)), loss / len(logits)

    descend(soap(network), gradients(), _STEPS, _PEAK_RATE, on_step)
    return network.to_onnx()


def _peak_targets(batch: Drill, logits: Array, quiet: Array, sure: Array) -> tuple[Array, Array]:
    """The weight and the logit to reach, where each old peak now is. It may move a cell, or change form."""
    were, heights = ((each - quiet) / (sure - quiet) for each in (batch.were, logits))
    tops = np.stack([cv2.dilate(highest, np.ones((3, 3), np.uint8)) for highest in were.max(1)])[:, None]
    weights, targets = np.zeros((2, *logits.shape), np.float32)
    for index, form, y, x in np.argwhere((were == tops) & (were > _LEAST_PEAK) & (batch.hold > 0)).tolist():
        around = np.s_[index, :, max(0, y - 1) : y + 2, max(0, x - 1) : x + 2]
        best = np.unravel_index(heights[around].argmax(), heights[around].shape)
        weights[around][best] = batch.hold[index, 0, y, x]
        targets[around][best] = min(were[index, form, y, x] + _PEAK_LIFT, 1)
    return weights, quiet + targets * (sure - quiet)


def _best(heights: Array, among: Array) -> Array:
    """Each picture's highest. A flaw's box may hold a harmless mark too, so this is chosen as marks sink."""
    heights = np.where(among, heights, -np.inf)
    return np.asarray((heights == heights.max((1, 2, 3), keepdims=True)) & among)
