"""The zipper paper's experiment: five stratified folds of all of MVTec AD's zippers, as good or defective."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from engines.data.classed import Examples, read_classed
from engines.evaluate.labels import VerdictFigures, label_report
from engines.evaluate.statistics import Estimate
from engines.models.classifier.architectures import PAPER_TRANSFORMER, VARIANTS, Architecture, Settings
from engines.models.classifier.cross_validation import cross_validate
from engines.models.training import Budget
from rollsight.papers.table import Comparison, Figure

FOLDS, TRIALS, EPOCHS = 5, 20, 100
# Good, and defective.
PICTURES = (272, 119)

MEASURES = {
    "accuracy": ("Accuracy", ".2%"),
    "balanced_accuracy": ("Balanced accuracy", ".2%"),
    "tpr": ("TPR", ".2%"),
    "tnr": ("TNR", ".2%"),
    "ppv": ("PPV", ".2%"),
    "npv": ("NPV", ".2%"),
    "f1": ("F1", ".2%"),
    "kappa": ("Cohen's kappa", ".4f"),
    "auc": ("AUC", ".2%"),
}
_BEST = {"accuracy": 0.9974, "balanced_accuracy": 0.9958, "npv": 0.9964, "f1": 0.9957, "kappa": 0.9939}
# Worked out from the gains and the error reductions that the paper's text gives.
_ABLATED = {
    Architecture.FUSION_ECA: {"accuracy": 0.9949},
    Architecture.FUSION_COORDINATE: {"accuracy": 0.9949},
    Architecture.FUSION_PLAIN: {"accuracy": 0.9923, "balanced_accuracy": 0.9875},
    Architecture.NO_FUSION: {"accuracy": 0.9872, "balanced_accuracy": 0.9813},
    Architecture.RESNET50: {"accuracy": 0.9795},
    Architecture.TRANSFORMER: {"accuracy": 0.9821},
}


def read_zippers(folder: Path, group_before: str | None = None) -> Examples:
    """The folder of zippers, or all of MVTec AD."""
    category = folder / "zipper" if (folder / "zipper").is_dir() else folder
    return read_classed([category], group_before=group_before).unsplit().as_good_or_not()


def compare(
    zippers: Examples, architecture: Architecture, settings: Settings, budget: Budget, seed: int
) -> Comparison:
    answers = cross_validate(zippers, FOLDS, budget, architecture, seed, settings)
    by_fold = [label_report(fold, zippers.good_class, []).verdicts for fold in answers]
    pooled = label_report([each for fold in answers for each in fold], zippers.good_class, [])
    assert pooled.verdicts is not None
    published = _ABLATED.get(architecture, _BEST)
    figures = [
        Figure(
            name,
            published.get(field),
            _mean(field, [each for each in by_fold if each], pooled.verdicts),
            form,
        )
        for field, (name, form) in MEASURES.items()
    ]
    notes = list(_departures(zippers, architecture, settings, budget))
    if pooled.uninspected:
        notes.append(f"{len(pooled.uninspected)} pictures could not be judged, and count as wrong.")
    return Comparison(
        f"Zippers, {architecture.value}: means of {FOLDS} folds, and intervals of all together",
        figures,
        notes,
    )


def _mean(field: str, by_fold: list[VerdictFigures], pooled: VerdictFigures) -> Estimate | None:
    """Over the folds that have the figure: one that rejects nothing has no PPV."""
    values = [value for figures in by_fold if (value := getattr(figures, field).value) is not None]
    interval = getattr(pooled, field)
    return Estimate(float(np.mean(values)), interval.low, interval.high) if values else None


def _departures(
    zippers: Examples, architecture: Architecture, settings: Settings, budget: Budget
) -> Iterator[str]:
    good = sum(image.label == zippers.good_class for image in zippers.images)
    if (counts := (good, len(zippers.images) - good)) != PICTURES:
        yield _differs("Good and defective pictures", counts, PICTURES)
    if any(image.group for image in zippers.images):
        yield "Groups of pictures were kept within one fold."
    if np.isfinite(budget.minutes) or budget.steps:
        yield "Training was held to the minutes or steps given, where the paper has only early stopping."
    if architecture not in VARIANTS:
        yield "This model is not the paper's, whose figures are those of DualFusionNet."
        return
    if VARIANTS[architecture].has_transformer and settings.transformer != PAPER_TRANSFORMER:
        yield f"The transformer is {settings.transformer}, where the paper has Swin V2-L."
    if (counts := (settings.trials, settings.epochs)) != (TRIALS, EPOCHS):
        yield _differs("Trials and epochs", counts, (TRIALS, EPOCHS))
    if architecture in _ABLATED:
        yield "The paper's figures for this ablation are worked out from the gains that its text gives."
    yield "The fusion's width and the layers that are fine-tuned are our choice: see docs/classifier.md."


def _differs(what: str, here: tuple[int, int], paper: tuple[int, int]) -> str:
    return f"{what}: {here[0]} and {here[1]}, where the paper has {paper[0]} and {paper[1]}."
