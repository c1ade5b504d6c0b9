"""A classifier's accuracy: by class, and as good against flawed, with all of the zipper paper's measures."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from engines.arrays import Array, Image
from engines.bundle import Engine
from engines.cores import usable_cores
from engines.data.classed import Example, Examples
from engines.data.labelled.records import spelling
from engines.evaluate.images import roc_curve
from engines.evaluate.statistics import Estimate, Share, area_under_roc, resampled, share
from engines.models.classifier.infer import Classified
from engines.references import prove_classifier
from engines.runtimes.device import DeviceError
from engines.vision.health import UnfitFrameError
from engines.vision.images import ImageError
from protocol.errors import InputError
from protocol.progress import with_progress

UNINSPECTED = "uninspected"


class Answer(NamedTuple):
    example: Example
    label: str
    # None if it could not be judged, and then there is a reason.
    score: float | None
    reason: str = ""


class ClassShares(Struct, frozen=True):
    recall: Share
    precision: Share


class VerdictFigures(Struct, frozen=True):
    """Flawed is the positive class, whatever the flaw."""

    accuracy: Share
    balanced_accuracy: Estimate
    tpr: Share
    tnr: Share
    ppv: Share
    npv: Share
    f1: Estimate
    kappa: Estimate
    auc: Estimate
    # Shares of good and of flawed pictures flagged, at every threshold.
    roc: tuple[tuple[float, float], ...]


class LabelReport(Struct, frozen=True):
    # What to bear in mind, a line each.
    notes: list[str]
    # The reason for each picture that could not be judged.
    uninspected: dict[str, str]
    accuracy: Share
    # The mean of the classes' recalls.
    balanced_accuracy: Estimate
    classes: dict[str, ClassShares]
    # Counts by true class, then by the class given.
    confusion: dict[str, dict[str, int]]
    # None without both good and flawed pictures.
    verdicts: VerdictFigures | None


def evaluate_labels(engine: Engine, examples: Examples) -> LabelReport:
    """On the test part, or else the valid part; never on the part that is for training."""
    classifier = prove_classifier(engine)
    spec = classifier.spec
    tested = examples.of_parts("test" if examples.of_parts("test").images else "valid", None)
    if not tested.images:
        raise InputError(
            "All of these images are for training. Give a valid or test part, kept apart from them."
        )
    known = {spelling(name): name for name in spec.classes}
    if tested.good_class and spec.good_class:
        known.setdefault(spelling(tested.good_class), spec.good_class)
    images = [replace(image, label=known.get(spelling(image.label), image.label)) for image in tested.images]
    notes = ["These figures hold only if the engine was made without these images."]
    if unknown := sorted({image.label for image in images}.difference(spec.classes)):
        notes.append(
            f"The classifier has no class named {', '.join(unknown)}, so those count as flawed, and misnamed."
        )
    with ThreadPoolExecutor(usable_cores()) as pool:
        judging = pool.map(lambda image: answer_of(classifier.classify, image), images)
        answers = list(with_progress(judging, "Judging images", len(images)))
    return label_report(answers, spec.good_class, [f"Engine {engine.id[:12]}.", *notes])


def answer_of(classify: Callable[[Image], Classified], example: Example) -> Answer:
    try:
        classified = classify(example.read())
    except (ImageError, UnfitFrameError, DeviceError) as error:
        return Answer(example, UNINSPECTED, None, str(error))
    return Answer(example, classified.label, classified.score)


def label_report(answers: Sequence[Answer], good_class: str | None, notes: list[str]) -> LabelReport:
    """A picture that could not be judged is wrong, whatever its class."""
    true, given = np.array([(answer.example.label, answer.label) for answer in answers]).T
    names = sorted({*true.tolist(), *given.tolist()})
    is_right = (true == given) & [answer.score is not None for answer in answers]
    return LabelReport(
        notes,
        {
            _name(answer, number): answer.reason
            for number, answer in enumerate(answers)
            if answer.score is None
        },
        _share_of(is_right),
        _balanced_accuracy(answers, true, is_right),
        {
            name: ClassShares(_share_of(is_right[true == name]), _share_of(is_right[given == name]))
            for name in names
            if name in true
        },
        {
            name: {other: int(np.sum((true == name) & (given == other))) for other in names}
            for name in names
            if name in true
        },
        _verdict_figures(answers, good_class) if 0 < np.sum(true == good_class) < len(true) else None,
    )


def _verdict_figures(answers: Sequence[Answer], good_class: str | None) -> VerdictFigures:
    flawed = np.array([answer.example.label != good_class for answer in answers])
    scores = np.array([answer.score for answer in answers], float)
    flagged = np.where(np.isnan(scores), ~flawed, [answer.label != good_class for answer in answers])
    scores = np.where(np.isnan(scores), np.where(flawed, -np.inf, np.inf), scores)
    is_right = flawed == flagged

    def of_both_kinds(figure: Callable[[Array], float]) -> Estimate:
        return _over_groups(answers, lambda some: figure(some) if 0 < flawed[some].mean() < 1 else np.nan)

    def kappa(some: Array) -> float:
        truly, said = flawed[some].mean(), flagged[some].mean()
        by_chance = truly * said + (1 - truly) * (1 - said)
        return float((is_right[some].mean() - by_chance) / (1 - by_chance))

    return VerdictFigures(
        accuracy=_share_of(is_right),
        balanced_accuracy=_balanced_accuracy(answers, flawed, is_right),
        tpr=_share_of(is_right[flawed]),
        tnr=_share_of(is_right[~flawed]),
        ppv=_share_of(is_right[flagged]),
        npv=_share_of(is_right[~flagged]),
        f1=of_both_kinds(
            lambda some: float(
                2 * (flawed & flagged)[some].sum() / (flawed[some].sum() + flagged[some].sum())
            )
        ),
        kappa=of_both_kinds(kappa),
        auc=of_both_kinds(
            lambda some: area_under_roc(scores[some][flawed[some]], scores[some][~flawed[some]])
        ),
        roc=roc_curve(scores[flawed], scores[~flawed]),
    )


def _over_groups(answers: Sequence[Answer], figure: Callable[[Array], float]) -> Estimate:
    """A bootstrap that draws whole groups, since copies of one photograph are right or wrong together."""
    members = defaultdict(list)
    for index, number in enumerate(Examples([answer.example for answer in answers], None).group_numbers()):
        members[number].append(index)
    return resampled(
        lambda drawn: figure(np.array([index for number in drawn for index in members[number]])), len(members)
    )


def _balanced_accuracy(answers: Sequence[Answer], true: Array, is_right: Array) -> Estimate:
    def mean_recall(some: Array) -> float:
        return float(np.mean([is_right[some][true[some] == name].mean() for name in np.unique(true[some])]))

    drawn = _over_groups(answers, mean_recall)
    # A bootstrap can only draw the errors that there are, so with very few it is too sure.
    exact = share(round(drawn.value * len(true)), len(true))
    return Estimate(drawn.value, min(drawn.low, exact.low), max(drawn.high, exact.high))


def _share_of(is_so: Array) -> Share:
    return share(int(is_so.sum()), len(is_so))


def _name(answer: Answer, number: int) -> str:
    source = answer.example.source
    return f"picture {number + 1}" if isinstance(source, np.ndarray) else str(source)
