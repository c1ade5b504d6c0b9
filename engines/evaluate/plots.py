"""A report's plots, each with a name for its file."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure

from engines.evaluate.labels import LabelReport
from engines.evaluate.masks import MaskReport
from engines.evaluate.report import Report
from engines.evaluate.statistics import Share
from engines.models.detector.quality import RECALL_STEPS


def mask_plots(report: MaskReport) -> Iterator[tuple[str, Figure]]:
    for name, figures in (("confusion", report.normal_light), ("confusion-low-light", report.low_light)):
        yield name, confusion_figure(("sound", *report.classes), figures.confusion)


def label_plots(report: LabelReport) -> Iterator[tuple[str, Figure]]:
    names = list(next(iter(report.confusion.values())))
    counts = [[report.confusion.get(true, {}).get(given, 0) for given in names] for true in names]
    yield "confusion", confusion_figure(names, counts)
    recalls = {name: shares.recall for name, shares in report.classes.items()}
    yield "classes", _intervals(recalls, "Named right, with 95% intervals")
    if verdicts := report.verdicts:
        curve = {f"AUC {verdicts.auc.value:.3f}": verdicts.roc}
        yield "roc", _curves(curve, "Good images flagged", "Flawed images flagged")


def confusion_figure(classes: Sequence[str], counts: Sequence[Sequence[int]]) -> Figure:
    """Each true class's row is shown in shares of its total."""
    table = np.array(counts)
    shares = table / table.sum(axis=1, keepdims=True).clip(1)
    figure = Figure((2.5 + 0.6 * len(classes),) * 2, layout="constrained")
    axes = figure.add_subplot(xlabel="Given", ylabel="True")
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1.5)
    labels = [_literal(name) for name in classes]
    axes.set_xticks(range(len(classes)), labels, rotation=45, ha="right")
    axes.set_yticks(range(len(classes)), labels)
    for row, column in np.argwhere(table):
        axes.text(column, row, f"{shares[row, column]:.0%}", ha="center", va="center")
    return figure


def flaw_plots(report: Report) -> Iterator[tuple[str, Figure]]:
    if auroc := report.images.auroc:
        curve = {f"AUROC {auroc.value:.3f}": report.images.roc}
        yield "roc", _curves(curve, "Good images flagged", "Flawed images flagged")
    if boxes := report.boxes:
        curves = {
            f"{name}: AP50 {boxes.ap50[name]:.3f}": list(zip(RECALL_STEPS, precision, strict=True))
            for name, precision in boxes.precision.items()
        }
        yield "precision", _curves(curves, "Recall", "Precision")
    if report.classes:
        found = {
            name: figures.flaws_found if figures.flaws_found.total else figures.images_flagged
            for name, figures in report.classes.items()
        }
        yield "classes", _intervals(found, "Found, with 95% intervals")


def _literal(name: str) -> str:
    """Matplotlib takes what lies between two dollar signs for mathematics."""
    return name.replace("$", r"\$")


def _curves(curves: Mapping[str, Sequence[tuple[float, float]]], across: str, up: str) -> Figure:
    figure = Figure((5.5, 5), layout="constrained")
    axes = figure.add_subplot(xlabel=across, ylabel=up, xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    for label, points in curves.items():
        axes.plot(*zip(*points, strict=True), label=_literal(label))
    axes.grid(alpha=0.3)
    axes.legend()
    return figure


def _intervals(shares: Mapping[str, Share], across: str) -> Figure:
    figure = Figure((6.5, 1.2 + 0.4 * len(shares)), layout="constrained")
    axes = figure.add_subplot(xlabel=across, xlim=(-0.02, 1.02), ylim=(len(shares) - 0.5, -0.5))
    labels = [f"{_literal(name)} ({share.count} of {share.total})" for name, share in shares.items()]
    axes.hlines(labels, [share.low for share in shares.values()], [share.high for share in shares.values()])
    axes.plot([share.count / share.total for share in shares.values()], labels, "o")
    axes.grid(alpha=0.3, axis="x")
    return figure
