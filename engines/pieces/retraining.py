"""Trains an engine's segmenter or classifier again, as it was made, on pictures that people have judged."""

from collections.abc import Callable, Sequence
from importlib.util import find_spec

from engines.bundle import Engine
from engines.data.classed import Example, Examples
from engines.data.masked import MaskedImage, MaskedSet
from engines.pieces.numbered import by_class
from engines.pieces.reviewed import Outlined
from engines.references import with_references
from protocol.errors import InputError
from protocol.roll.points import class_name


def retrained(
    parent: Engine, pictures: Sequence[Outlined], minutes: float, on_step: Callable[[float, float], None]
) -> Engine:
    """Its other stages stay as they are. An engine that has both models gets a new segmenter."""
    if not (find_spec("torch") and find_spec("timm")):
        raise InputError("Retraining for leather or zippers needs the train extra on the runner.")
    from engines.models.classifier.architectures import Settings
    from engines.models.classifier.train import train_classifier
    from engines.models.segmenter.train import train_segmenter
    from engines.models.training import Budget

    engine, budget = parent.changed(f"retrained from {parent.id[:12]}", {}), Budget(minutes, on_step=on_step)
    if segmenter := parent.manifest.segmenter:
        classes = tuple(_spellings(segmenter.classes, pictures).values())
        images = tuple(
            MaskedImage(each.name, each.image, by_class(each.flaw_numbers, each.names, classes))
            for each in pictures
        )
        trained = train_segmenter(
            engine,
            MaskedSet(classes, images),
            budget,
            segmenter.architecture,
            mm_per_px=segmenter.mm_per_px,
            scale=segmenter.scale,
        )
        return with_references(trained)
    classifier = parent.manifest.classifier
    assert classifier is not None
    spelt, good = _spellings(classifier.classes, pictures), classifier.good_class or "good"
    examples = [Example(each.image, spelt[each.names[0]] if each.names else good) for each in pictures]
    # A larger one would be slower, and the gate would refuse it.
    as_large = Settings(shape=classifier.shape)
    trained = train_classifier(
        engine, Examples(examples, good), budget, classifier.architecture, settings=as_large
    )
    return with_references(trained)


def _spellings(classes: Sequence[str], pictures: Sequence[Outlined]) -> dict[str, str]:
    """By `class_name`: the engine's classes in its own order and spelling, and then any new ones."""
    known = {class_name(name): name for name in classes}
    return known | {
        name: name for name in sorted({*(n for each in pictures for n in each.names)} - known.keys())
    }
