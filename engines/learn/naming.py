"""Teaches an engine's detector the names that reviews gave, where torch is installed."""

from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

import cv2

from engines.bundle import Engine
from engines.data.labelled import Label, LabelledImage, LabelledSet
from engines.learn.reviewed import Reviewed
from engines.models.detector.infer import Detector
from engines.references import with_references
from protocol.errors import InputError
from protocol.records import UNCLASSIFIED

FEWEST_PICTURES = 40
KEPT_BACK_ONE_IN = 4


def with_better_names(
    engine: Engine, pictures: Sequence[Reviewed], minutes: float, folder: Path
) -> tuple[Engine, str]:
    """Keeps the detector that it has, unless a new one names more flaws rightly. Also says which, and why."""
    named = [each for each in pictures if each.names and UNCLASSIFIED not in each.names]
    if not minutes:
        return engine, "The names stay as they were: the article gives them no time to train."
    if len(named) < FEWEST_PICTURES:
        return (
            engine,
            f"The names stay as they were: {len(named)} photos have one, of {FEWEST_PICTURES} needed.",
        )
    if not (find_spec("torch") and find_spec("timm")):
        return engine, "The names stay as they were: training them needs the train extra on the runner."
    from engines.models.detector.train import train_detector
    from engines.models.training import Budget

    kept_back = named[::KEPT_BACK_ONE_IN]
    training = [each for index, each in enumerate(named) if index % KEPT_BACK_ONE_IN]
    images = tuple(_saved(each, folder / f"named-{index}.png") for index, each in enumerate(training))
    classes = tuple(sorted({name for each in training for name in each.names}))
    try:
        trained = train_detector(engine, LabelledSet(classes, images), Budget(minutes))
    except InputError as error:
        return engine, f"The names stay as they were. {error}"
    before, after = (_rightly_named(each, kept_back) for each in (engine, trained))
    tally = f"a new detector named {after} of the flaws kept back rightly, and the old one {before}"
    if after <= before:
        return engine, f"The names stay as they were: {tally}."
    return with_references(trained), f"The names were retrained: {tally}."


def _saved(picture: Reviewed, path: Path) -> LabelledImage:
    cv2.imwrite(str(path), picture.image)
    rows, columns = picture.image.shape[:2]
    labels = (
        Label(name, (box.x0 / columns, box.y0 / rows, box.x1 / columns, box.y1 / rows))
        for name, box in zip(picture.names, picture.flaws, strict=True)
    )
    return LabelledImage(path, tuple(labels), None)


def _rightly_named(engine: Engine, pictures: Sequence[Reviewed]) -> int:
    detector, count = Detector(engine), 0
    for picture in pictures:
        found = detector.detect(picture.image)
        for name, box in zip(picture.names, picture.flaws, strict=True):
            count += name == next((each.flaw_class for each in found if each.box.is_near(box)), None)
    return count
