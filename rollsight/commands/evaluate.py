"""`rollsight evaluate`: an engine's accuracy on labelled images."""

from pathlib import Path
from typing import Annotated

import typer

from protocol.errors import InputError
from protocol.recipe import Sensitivity
from rollsight.commands.options import DEFAULT, MM_PER_PX, FalseAlarms, SecondLookPercent, SmallestFlawMm


def evaluate(
    engine: Annotated[Path, typer.Argument(metavar="ENGINE", help="The engine file.")],
    data: Annotated[
        list[Path], typer.Argument(help="A YOLO or COCO set, or folders of good and flawed images.")
    ],
    as_json: Annotated[bool, typer.Option("--json", help="Print the figures as JSON.")] = False,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Write plots and report.json here.")] = None,
    false_alarms: FalseAlarms = DEFAULT.false_alarms_per_100_m2,
    second_look: SecondLookPercent = DEFAULT.second_look_percent,
    mm_per_px: Annotated[float | None, MM_PER_PX] = None,
    smallest_flaw_mm: SmallestFlawMm = DEFAULT.smallest_flaw_mm,
) -> None:
    """Measures an engine on labelled images, with intervals and for each class.

    Example: rollsight evaluate poplin.engine poplin-test/ --out plots/
    """
    import msgspec

    from engines import evaluate as evaluation
    from engines.bundle import Engine
    from engines.data.labelled import read_labelled
    from engines.evaluate.text import describe

    sensitivity = Sensitivity(false_alarms, smallest_flaw_mm, second_look)
    report = evaluation.evaluate(Engine.load(engine), read_labelled(data), sensitivity, mm_per_px)
    report_json = msgspec.json.encode(report)
    print(report_json.decode() if as_json else describe(report))
    if out:
        from engines.evaluate.plots import write_plots

        try:
            out.mkdir(parents=True, exist_ok=True)
            (out / "report.json").write_bytes(report_json)
            write_plots(report, out)
        except OSError as error:
            raise InputError(f"Cannot write to the folder {out}: {error.strerror}.") from error
