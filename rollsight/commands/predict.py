"""`rollsight predict`: single images, a JSON line for each."""

from pathlib import Path
from typing import Annotated

import typer

from engines.runtimes.choice import open_device
from protocol.recipe import Sensitivity
from rollsight.commands.options import (
    DEFAULT,
    MM_PER_PX,
    DeviceOption,
    FalseAlarms,
    SecondLookPercent,
    SmallestFlawMm,
    TensorRtPython,
    a_number,
)


def predict(
    engine: Annotated[Path, typer.Argument(metavar="ENGINE", help="The engine file.")],
    images: Annotated[
        list[Path], typer.Argument(metavar="IMAGE_OR_DIR...", help="Images, or folders of them.")
    ],
    masks: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write <stem>.png of class indexes here.")
    ] = None,
    grad_cam: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write <stem>.jpg, with a classifier's evidence, here.")
    ] = None,
    min_score: Annotated[
        float | None, typer.Option(min=0, max=1, callback=a_number, help="Overrides the detector's cut-off.")
    ] = None,
    second_look: SecondLookPercent = DEFAULT.second_look_percent,
    false_alarms: FalseAlarms = DEFAULT.false_alarms_per_100_m2,
    smallest_flaw_mm: SmallestFlawMm = DEFAULT.smallest_flaw_mm,
    mm_per_px: Annotated[float | None, MM_PER_PX] = None,
    device: DeviceOption = "cpu",
    tensorrt_python: TensorRtPython = None,
) -> None:
    """Judges single images, and prints a JSON line for each.

    Example: rollsight predict poplin.engine photos/
    """
    from rollsight.prediction import run_prediction

    sensitivity = Sensitivity(false_alarms, smallest_flaw_mm, second_look)
    with open_device(device, tensorrt_python) as opened:
        run_prediction(engine, images, sensitivity, mm_per_px, min_score, masks, grad_cam, opened)
