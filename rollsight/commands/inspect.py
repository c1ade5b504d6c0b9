"""`rollsight inspect`: one roll, with no hub."""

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
)


def inspect(
    source: Annotated[
        Path, typer.Argument(metavar="SOURCE", help="A folder of images, an image or a video.")
    ],
    mm_per_px: Annotated[float, MM_PER_PX],
    engine: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Without one, it learns from the source itself.")
    ] = None,
    false_alarms: FalseAlarms = DEFAULT.false_alarms_per_100_m2,
    second_look: SecondLookPercent = DEFAULT.second_look_percent,
    smallest_flaw_mm: SmallestFlawMm = DEFAULT.smallest_flaw_mm,
    profile: Annotated[Path | None, typer.Option(metavar="FILE", help="The buyer's grading rules.")] = None,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Write the map, JSON and CSV here.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the result as JSON.")] = False,
    device: DeviceOption = "cpu",
    tensorrt_python: TensorRtPython = None,
) -> None:
    """Inspects one roll and grades it."""
    from protocol.roll.profile import Profile, load_profile
    from rollsight.inspection import run_inspection

    sensitivity = Sensitivity(false_alarms, smallest_flaw_mm, second_look)
    rules = load_profile(profile) if profile else Profile()
    with open_device(device, tensorrt_python) as opened:
        run_inspection(source, engine, mm_per_px, sensitivity, rules, out, opened, as_json=as_json)
