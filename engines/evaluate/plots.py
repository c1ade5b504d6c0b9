"""A report's curves as PNG files."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from matplotlib.figure import Figure

from engines.evaluate.report import Report
from engines.evaluate.statistics import Share
from engines.models.detector.quality import RECALL_STEPS


def write_plots(report: Report, folder: Path) -> None:
    for name, figure in _figures(report):
        figure.savefig(folder / f"{name}.png", dpi=120)


def _figures(report: Report) -> Iterator[tuple[str, Figure]]:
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


def _curves(curves: Mapping[str, Sequence[tuple[float, float]]], across: str, up: str) -> Figure:
    figure = Figure((5.5, 5), layout="constrained")
    axes = figure.add_subplot(xlabel=across, ylabel=up, xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    for label, points in curves.items():
        axes.plot(*zip(*points, strict=True), label=label)
    axes.grid(alpha=0.3)
    axes.legend()
    return figure


def _intervals(shares: Mapping[str, Share], across: str) -> Figure:
    figure = Figure((6.5, 1.2 + 0.4 * len(shares)), layout="constrained")
    axes = figure.add_subplot(xlabel=across, xlim=(-0.02, 1.02), ylim=(len(shares) - 0.5, -0.5))
    labels = [f"{name} ({share.count} of {share.total})" for name, share in shares.items()]
    axes.hlines(labels, [share.low for share in shares.values()], [share.high for share in shares.values()])
    axes.plot([share.count / share.total for share in shares.values()], labels, "o")
    axes.grid(alpha=0.3, axis="x")
    return figure
