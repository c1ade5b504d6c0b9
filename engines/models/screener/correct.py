"""Teaches a screener the marks that people reviewed, and holds all its other answers as they were.

Training on flawed or clean alone does not do that. Thresholds lie at logits where cross-entropy has gone
flat, so real flaws that resemble a dismissed mark sink with it, unnoticed.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from engines.arrays import Array, Floats
from engines.data.noise import Rng, log_uniform, sign
from engines.models.screener.adapt import OnStep, descend
from engines.models.screener.backprop import Network
from engines.models.screener.examples import CROP_PX, Swatch, endless_examples, with_flaws
from engines.vision.tiles import CELL_PX

_PAINTED_IN_BATCH, _DISMISSED_IN_BATCH, _CONFIRMED_IN_BATCH = 8, 3, 2
_STEPS, _PEAK_RATE = 700, 0.02
# What a cell weighs when it is held where it was: in a flaw, and in plain cloth.
_HOLD_FLAW, _HOLD_CLOTH = 0.3, 0.02
# And when a flaw's sinks, a dismissed mark's is high, or a confirmed flaw's is low.
_KEEP_UP, _LOWER, _RAISE = 1.0, 6.0, 15.0
_MOST_EXCESS_LOGITS = 6.0
# A flaw is found by its peak, and a speck has little else.
_KEEP_PEAK_UP = 10.0
# If plain cloth's highest logits rise, so do the thresholds, and faint flaws are lost. Those lie within
# this much of the quiet ones.
_KEEP_DOWN, _TAIL_LOGITS = 3.5, 3.5
# Painted flaws are mostly too faint for the threshold. Those to be kept are the ones above it.
_STRENGTH = 2.0


class Correction(NamedTuple):
    """A mark that a person judged: the cloth around it, and which cells of that it covers."""

    swatch: Swatch
    cells: Array
    # The output that is to answer to it. None if it is harmless.
    form: int | None


class _Batch(NamedTuple):
    """(N, H, W) pictures, and (N, forms, H/8, W/8) weights for what each cell's logit is to do."""

    pictures: Floats
    hold: Floats
    lower: Floats
    raise_: Floats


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

    def gradients() -> Iterator[tuple[dict[str, Array], float]]:
        for batch in _batches(swatches, corrections, len(quiet)):
            logits, weight_gradients = network.forward(batch.pictures)
            were = before.forward(batch.pictures)[0]
            stands_out = np.maximum(logits, were) > quiet
            keep_up = _KEEP_UP * (were > quiet) + _KEEP_PEAK_UP * _peaks((were - quiet) / (sure - quiet))
            is_plain = np.stack([_grown(each) == 0 for each in (were - quiet).max(1) > 1])[:, None]
            plain_top = np.maximum(were, quiet - _TAIL_LOGITS)
            # It weighs itself too, since only a mark's highest cell decides whether it is flagged.
            excess = (logits - quiet).clip(0, _MOST_EXCESS_LOGITS)
            # Each is the slope of a Huber loss, which for all but the first is one-sided.
            pulls = (
                (batch.hold * np.where(stands_out, _HOLD_FLAW, _HOLD_CLOTH), logits - were),
                (batch.hold * keep_up, np.minimum(logits - np.minimum(were, sure), 0)),
                (_KEEP_DOWN * batch.hold * is_plain, np.maximum(logits - plain_top, 0)),
                (_LOWER * batch.lower * excess, excess),
                (_RAISE * batch.raise_, np.minimum(logits - np.maximum(were, sure), 0)),
            )
            slopes = np.sum([weight * error.clip(-1, 1) for weight, error in pulls], axis=0, dtype=np.float32)
            loss = sum(float((weight * np.abs(error)).sum()) for weight, error in pulls)
            yield weight_gradients(np.asarray(slopes)), loss / len(logits)

    descend(network, gradients(), _STEPS, _PEAK_RATE, on_step)
    return network.to_onnx()


def _peaks(heights: Array) -> Array:
    """Of heights from quiet at 0 to sure at 1: the high ones that top all around them."""
    around = [cv2.dilate(highest, np.ones((3, 3), np.uint8)) for highest in heights.max(1)]
    return np.asarray((heights == np.stack(around)[:, None]) & (heights > 0.4))


def _batches(swatches: Sequence[Swatch], corrections: Sequence[Correction], forms: int) -> Iterator[_Batch]:
    """Each kind of review has its own places in a batch, so that many of one do not crowd out the other."""
    dismissed = [each for each in corrections if each.form is None]
    confirmed = [each for each in corrections if each.form is not None]
    kinds = ((dismissed, _DISMISSED_IN_BATCH), (confirmed, _CONFIRMED_IN_BATCH))
    rng = np.random.default_rng(0)
    for painted in endless_examples(swatches, _PAINTED_IN_BATCH, rng, _STRENGTH):
        chosen = [
            kind[index] for kind, count in kinds if kind for index in rng.integers(len(kind), size=count)
        ]
        nothing = np.zeros_like(painted.clean[0])
        examples = [(picture, nothing + 1, nothing, nothing) for picture in painted.pictures]
        examples += [_example(each, forms, rng) for each in chosen]
        yield _Batch(*(np.stack(part).astype(np.float32) for part in zip(*examples, strict=True)))


def _example(correction: Correction, forms: int, rng: Rng) -> tuple[Floats, Floats, Floats, Floats]:
    cloth, mark = _moved(correction, rng)
    hold, lower, raise_ = np.zeros((3, forms, *mark.shape), np.float32)
    if correction.form is not None:
        hold[:], raise_[correction.form] = _grown(mark > 0) == 0, mark
        return (cloth - 1) / correction.swatch.grain, hold, lower, raise_
    # With flaws painted on it too, or a screener could learn that all is harmless in a JPEG.
    picture, _, clean = with_flaws(cloth, correction.swatch, rng, _STRENGTH)
    is_painted = clean.min(0) < 1
    # A box often holds only the strongest part of its mark, so all that is not painted is lowered.
    hold[:], lower[:] = is_painted & (_grown(mark > 0) == 0), _grown(is_painted) == 0
    return picture, hold, lower, raise_


def _grown(cells: Array) -> Array:
    return cv2.dilate(cells.view(np.uint8), np.ones((5, 5), np.uint8))


def _moved(correction: Correction, rng: Rng) -> tuple[Floats, Floats]:
    """A crop with the mark somewhere in it, mirrored and a little resized; and the mark's cells in that."""
    rows, columns = correction.swatch.cloth.shape
    centres_px = (np.argwhere(correction.cells)[:, ::-1] + 0.5) * CELL_PX
    scales = np.array([sign(rng), sign(rng)]) * log_uniform(rng, 0.85, 1.18)
    shift_px = np.rint(rng.uniform(0.25, 0.75, 2) * CROP_PX - scales * rng.choice(centres_px))
    move = np.column_stack([np.diag(scales), shift_px])
    pixels = correction.cells.repeat(CELL_PX, 0).repeat(CELL_PX, 1)[:rows, :columns].astype(np.float32)
    cloth, mark = (
        cv2.warpAffine(each, move, (CROP_PX, CROP_PX), flags=method, borderMode=cv2.BORDER_REFLECT)
        for each, method in ((correction.swatch.cloth, cv2.INTER_CUBIC), (pixels, cv2.INTER_NEAREST))
    )
    cells = cv2.resize(mark, (CROP_PX // CELL_PX,) * 2, interpolation=cv2.INTER_AREA)
    return np.asarray(cloth, np.float32), np.asarray(cells, np.float32)
