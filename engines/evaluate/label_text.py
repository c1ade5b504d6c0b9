"""A classifier's report as text for a terminal."""

from collections.abc import Iterator

from engines.evaluate.labels import LabelReport, VerdictFigures
from engines.evaluate.text import estimate_text, share_text, table, uninspected_lines


def describe_labels(report: LabelReport) -> str:
    classes = [
        (name, share_text(each.recall), share_text(each.precision)) for name, each in report.classes.items()
    ]
    given = next(iter(report.confusion.values()))
    confusion = [(name, *map(str, counts.values())) for name, counts in report.confusion.items()]
    sections = [
        [*report.notes, "Brackets are 95% intervals."],
        list(uninspected_lines(report.uninspected)),
        [
            f"Accuracy {share_text(report.accuracy)}",
            f"Balanced accuracy {estimate_text(report.balanced_accuracy)}",
        ],
        list(table([("Class", "Recall", "Precision"), *classes])),
        list(table([("Is \\ Called", *given), *confusion])),
        list(_verdicts(report.verdicts)) if report.verdicts else [],
    ]
    return "\n\n".join("\n".join(lines) for lines in sections if lines)


def _verdicts(figures: VerdictFigures) -> Iterator[str]:
    return table(
        [
            ("Flawed or good", ""),
            ("Accuracy", share_text(figures.accuracy)),
            ("Balanced accuracy", estimate_text(figures.balanced_accuracy)),
            ("Flawed pieces rejected (TPR)", share_text(figures.tpr)),
            ("Good pieces passed (TNR)", share_text(figures.tnr)),
            ("Rejects that are flawed (PPV)", share_text(figures.ppv)),
            ("Passes that are good (NPV)", share_text(figures.npv)),
            ("F1", estimate_text(figures.f1)),
            ("Cohen's kappa", estimate_text(figures.kappa)),
            ("AUC", estimate_text(figures.auc)),
        ]
    )
