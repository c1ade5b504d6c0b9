"""`rollsight evaluate`: an engine's accuracy on labelled images."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import msgspec
import typer

from protocol.errors import InputError
from protocol.recipe import Sensitivity
from rollsight.commands.options import (
    DEFAULT,
    MM_PER_PX,
    FalseAlarms,
    GroupBefore,
    SecondLookPercent,
    SmallestFlawMm,
)

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def evaluate(
    engine: Annotated[Path, typer.Argument(metavar="ENGINE", help="The engine file.")],
    data: Annotated[
        list[Path], typer.Argument(help="Labelled images, in a form that the engine's stage trains on.")
    ],
    as_json: Annotated[bool, typer.Option("--json", help="Print the figures as JSON.")] = False,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Write plots and report.json here.")] = None,
    false_alarms: FalseAlarms = DEFAULT.false_alarms_per_100_m2,
    second_look: SecondLookPercent = DEFAULT.second_look_percent,
    mm_per_px: Annotated[float | None, MM_PER_PX] = None,
    smallest_flaw_mm: SmallestFlawMm = DEFAULT.smallest_flaw_mm,
    group_before: GroupBefore = None,
) -> None:
    """Measures an engine on labelled images, with intervals and for each class.

    Example: rollsight evaluate poplin.engine poplin-test/ --out plots/
    """
    from engines.bundle import Engine
    from engines.data.classed import read_classed
    from engines.data.labelled import read_labelled
    from engines.data.masked import has_masks, read_masked
    from engines.evaluate import evaluate as evaluate_flaws
    from engines.evaluate import plots, text
    from engines.evaluate.label_text import describe_labels
    from engines.evaluate.labels import evaluate_labels
    from engines.evaluate.masks import evaluate_masks

    def show(report: object, described: str, figures: Iterable[tuple[str, "Figure"]]) -> None:
        report_json = msgspec.json.encode(report)
        print(report_json.decode() if as_json else described)
        if out:
            _write(out, report_json, figures)

    loaded = Engine.load(engine)
    if loaded.manifest.segmenter and (not loaded.manifest.classifier or any(map(has_masks, data))):
        masks = evaluate_masks(loaded, read_masked(data), mm_per_px)
        show(masks, text.describe_masks(masks), plots.mask_plots(masks))
    elif loaded.manifest.classifier:
        labels = evaluate_labels(loaded, read_classed(data, group_before=group_before))
        show(labels, describe_labels(labels), plots.label_plots(labels))
    else:
        sensitivity = Sensitivity(false_alarms, smallest_flaw_mm, second_look)
        flaws = evaluate_flaws(loaded, read_labelled(data), sensitivity, mm_per_px)
        show(flaws, text.describe(flaws), plots.flaw_plots(flaws))


def _write(folder: Path, report_json: bytes, figures: Iterable[tuple[str, "Figure"]]) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "report.json").write_bytes(report_json)
        for name, figure in figures:
            figure.savefig(folder / f"{name}.png", dpi=120)
    except OSError as error:
        raise InputError(f"Cannot write to the folder {folder}: {error.strerror}.") from error
