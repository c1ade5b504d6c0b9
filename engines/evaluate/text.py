"""A report as text for a terminal."""

from collections.abc import Iterator, Sequence

from engines.evaluate.forwarding import ForwardingFigures
from engines.evaluate.images import ImageFigures, Verdicts
from engines.evaluate.masks import MaskFigures, MaskReport
from engines.evaluate.report import Report
from engines.evaluate.roll import RollFigures
from engines.evaluate.statistics import Estimate, Share

MOST_UNINSPECTED_LISTED = 10


def describe(report: Report) -> str:
    sections = [
        [f"Engine {report.engine_id[:12]}. Brackets are 95% intervals.", *report.notes],
        list(uninspected_lines(report.uninspected)),
        list(_images(report.images)),
        list(_classes(report)),
        list(_roll(report.roll)) if report.roll else [],
        list(_forwarding(report.forwarding)) if report.forwarding else [],
    ]
    return "\n\n".join("\n".join(lines) for lines in sections if lines)


def describe_masks(report: MaskReport) -> str:
    def section(light: str, figures: MaskFigures) -> str:
        rows = [
            (
                name,
                estimate_text(each.iou),
                *(_number(share) for share in (each.dice, each.precision, each.recall)),
            )
            for name, each in figures.classes.items()
        ]
        lines = [f"{light}: mean IoU {estimate_text(figures.mean_iou)}"]
        if figures.uninspected:
            lines.append(f"{figures.uninspected} images could not be judged. Their flaws count as missed.")
        return "\n".join([*lines, *table([("Class", "IoU", "Dice", "Precision", "Recall"), *rows])])

    heading = f"Engine {report.engine_id[:12]} on {report.images} images. Brackets are 95% intervals."
    sections = section("Normal light", report.normal_light), section("Simulated low light", report.low_light)
    return "\n\n".join(["\n".join([heading, *report.notes]), *sections])


def _number(value: float | None) -> str:
    return "-" if value is None else f"{value:.3f}"


def share_text(share: Share) -> str:
    if share.value is None:
        return "-"
    return f"{share.count} of {share.total}, {share.value:.0%} [{share.low:.0%}, {share.high:.0%}]"


def estimate_text(estimate: Estimate | None, decimals: int = 3) -> str:
    if estimate is None:
        return "-"
    return f"{estimate.value:.{decimals}f} [{estimate.low:.{decimals}f}, {estimate.high:.{decimals}f}]"


def table(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    """Columns that have no figure at all are left out."""
    columns = [column for column in zip(*rows, strict=True) if set(column[1:]) - {"-"}]
    padded = [[cell.ljust(max(map(len, column))) for cell in column] for column in columns]
    yield from ("   ".join(row).rstrip() for row in zip(*padded, strict=True))


def uninspected_lines(reasons: dict[str, str]) -> Iterator[str]:
    if reasons:
        yield f"{len(reasons)} images could not be judged. Each counts against the engine:"
    yield from (f"  {path}: {why}" for path, why in list(reasons.items())[:MOST_UNINSPECTED_LISTED])


def _images(figures: ImageFigures) -> Iterator[str]:
    def row(threshold: str, verdicts: Verdicts) -> tuple[str, str, str]:
        return threshold, share_text(verdicts.flawed_flagged), share_text(verdicts.good_flagged)

    rows = [
        ("Threshold", "Flawed images flagged", "Good images flagged"),
        row("the engine's own", figures.verdicts),
    ]
    if figures.recall_first:
        rows.append(row("recall first, set on the other half", figures.recall_first))
    rows += [
        row(f"over {swept.threshold:.3f}, read off these images", swept.verdicts) for swept in figures.sweep
    ]
    yield from table(rows)
    if figures.auroc:
        yield f"AUROC {estimate_text(figures.auroc)}"


def _classes(report: Report) -> Iterator[str]:
    ap50 = {name: f"{value:.3f}" for name, value in report.boxes.ap50.items()} if report.boxes else {}
    rows = [
        (
            name,
            *map(share_text, (figures.images_flagged, figures.flaws_found, figures.named_right)),
            estimate_text(figures.auroc),
            ap50.get(name, "-"),
        )
        for name, figures in report.classes.items()
    ]
    yield from table([("Class", "Images flagged", "Flaws found", "Named right", "AUROC", "AP50"), *rows])
    if boxes := report.boxes:
        yield f"Detector alone: mAP50 {estimate_text(boxes.map50)}, mAP50-95 {boxes.map50_95:.3f}"


def _roll(roll: RollFigures) -> Iterator[str]:
    yield f"As one roll, {roll.area_m2:.2f} m² at {roll.mm_per_px:g} mm a pixel"
    if roll.flaws_found.total:
        yield f"  Flaws found: {share_text(roll.flaws_found)}"
    rate = estimate_text(roll.false_alarms_per_100_m2, 0)
    yield f"  False alarms: {roll.false_alarms}, or {rate} per 100 m²"
    yield f"  Points: {roll.reported_points} for {roll.labelled_points} labelled ({roll.error_in_points:+})"


def _forwarding(figures: ForwardingFigures) -> Iterator[str]:
    good = "" if figures.good_cloth is None else f" ({figures.good_cloth:.2%} in good images)"
    yield f"Forwarded to stage 2: {figures.cloth:.2%} of the cloth{good}"
    yield f"  Images with any part forwarded: {share_text(figures.images)}"
    yield f"  Stage 1: {figures.stage_1_ms_per_mpx:.0f} ms a megapixel"
    yield f"  Stage 2: {figures.stage_2_ms_per_mpx:.0f} ms a megapixel"
    yield f"  Predicted speed-up over stage 2 on every pixel: {figures.predicted_speed_up:.1f} times"
