"""Sets a candidate beside the current engine, on pictures that neither learned from."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from engines.arrays import Image
from engines.bundle import Engine
from engines.data.flaws import paint, random_flaw
from engines.data.noise import log_uniform
from engines.gate.figures import Comparison, Figure
from engines.gate.tally import Errors, speed, why_worse
from engines.learn.reviewed import Reviewed
from engines.models.screener.examples import CROP_PX
from engines.predict import Prediction, Predictor
from engines.vision.cloth import find_cloth
from engines.vision.health import UnfitFrameError
from engines.vision.light import to_levels
from engines.vision.selvedge import USUAL_SELVEDGE_PX
from engines.vision.survey import grey_of
from protocol.geometry import PixelBox
from protocol.recipe import Sensitivity
from protocol.records import UNCLASSIFIED

NEAR_PX = 16
PAINTED_FLAWS = 200
_DEPTH_IN_GRAINS = (8, 24)


def compare(
    current: Engine,
    candidate: Engine,
    sensitivity: Sensitivity,
    pictures: Sequence[Reviewed],
    progress: Callable[[float], None] = lambda _: None,
) -> Comparison:
    """A picture that an engine cannot judge counts against it, whatever the picture shows."""
    predictors = [Predictor(engine, sensitivity) for engine in (current, candidate)]
    confirmed, painted = Errors("Confirmed flaws missed", []), Errors("Painted flaws missed", [])
    dismissed, clean = Errors("Dismissed marks flagged", []), Errors("Clean frames flagged", [])
    names = Errors("Confirmed flaws misnamed", [])
    frames = [each.image for each in pictures if each.is_clean]
    cases = [(each, confirmed) for each in pictures] + [(each, painted) for each in _painted(frames)]
    # A line's speed is that on plain cloth. One more flaw found and named would pass for a slower engine.
    plain: list[Image] = []
    for done, (picture, misses) in enumerate(cases):
        progress(done / len(cases))
        both = [predictor.predict(picture.image) for predictor in predictors]
        if all(each.uninspected_reason for each in both):
            continue
        misses.cases.extend(tuple(not _names_at(each, box) for each in both) for box in picture.flaws)
        names.cases.extend(
            tuple(name not in _names_at(each, box) for each in both)
            for box, name in zip(picture.flaws, picture.names, strict=False)
            if name != UNCLASSIFIED
        )
        dismissed.cases.extend(
            tuple(bool(each.uninspected_reason or _names_at(each, box)) for each in both)
            for box in picture.harmless
        )
        if picture.is_clean:
            clean.cases.append(tuple(bool(each.uninspected_reason or each.defects) for each in both))
            if not any(each.uninspected_reason or each.forwarded_px for each in both):
                plain.append(picture.image)
    figures = (
        confirmed.figure(),
        painted.figure(allow_for_chance=True),
        dismissed.figure(),
        clean.figure(),
        speed([each.predict for each in predictors], plain or frames or [each.image for each in pictures]),
        names.figure(decides=False),
    )
    flaws_tried, harmless_tried = len(confirmed.cases + painted.cases), len(dismissed.cases + clean.cases)
    return Comparison(current.id, figures, _objection(figures, flaws_tried, harmless_tried))


def _objection(figures: Sequence[Figure], flaws_tried: int, harmless_tried: int) -> str | None:
    if not flaws_tried:
        return "The held-out rolls have no flaw or clean frame that could show misses."
    if not harmless_tried:
        return "The held-out rolls have no dismissed mark or clean frame that could show false alarms."
    return why_worse(figures)


def _names_at(prediction: Prediction, box: PixelBox) -> list[str]:
    return [found.flaw_class for found in prediction.defects if found.box.is_near(box, NEAR_PX)]


def _painted(frames: Sequence[Image]) -> Iterator[Reviewed]:
    """Reviews name only what the current engine found. These show whether other kinds were forgotten."""
    cloths, rng = [], np.random.default_rng(0)
    for frame in frames:
        try:
            cloths.append(find_cloth(grey_of(frame)))
        except UnfitFrameError:
            continue
    for index in range(PAINTED_FLAWS if cloths else 0):
        cloth = cloths[index % len(cloths)]
        body = cloth.grey[:, cloth.body(USUAL_SELVEDGE_PX)]
        top, left = (rng.integers(max(1, size - 2 * CROP_PX)) for size in body.shape)
        patch = body[top : top + 2 * CROP_PX, left : left + 2 * CROP_PX].astype(np.float32)
        level = patch.mean()
        patch /= level
        flaw = paint(patch, random_flaw(rng), cloth.light.grain * log_uniform(rng, *_DEPTH_IN_GRAINS), rng)
        yield Reviewed("painted", to_levels(patch * level), (flaw.box,))
