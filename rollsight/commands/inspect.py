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
    a_number,
)


def inspect(
    source: Annotated[
        str,
        typer.Argument(metavar="SOURCE", help="A folder of images, an image, a video, a tape or a camera."),
    ],
    mm_per_px: Annotated[float | None, MM_PER_PX] = None,
    engine: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Without one, it learns from the source itself.")
    ] = None,
    false_alarms: FalseAlarms = DEFAULT.false_alarms_per_100_m2,
    second_look: SecondLookPercent = DEFAULT.second_look_percent,
    smallest_flaw_mm: SmallestFlawMm = DEFAULT.smallest_flaw_mm,
    profile: Annotated[Path | None, typer.Option(metavar="FILE", help="The buyer's grading rules.")] = None,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Write the map, JSON and CSV here.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the result as JSON.")] = False,
    m_per_min: Annotated[
        float | None,
        typer.Option(
            min=0.001,
            max=1_000,
            callback=a_number,
            help="A camera's set speed, if its frames do not overlap.",
        ),
    ] = None,
    metres: Annotated[
        float | None,
        typer.Option(min=0.001, callback=a_number, help="A camera's roll ends after this, or at Ctrl-C."),
    ] = None,
    runs_down: Annotated[
        bool, typer.Option("--runs-down", help="Cloth runs down a camera's picture.")
    ] = False,
    device: DeviceOption = "cpu",
    tensorrt_python: TensorRtPython = None,
) -> None:
    """Inspects one roll and grades it."""
    from protocol.roll.profile import Profile, load_profile
    from rollsight.inspection import run_inspection
    from rollsight.subjects import open_subject

    sensitivity = Sensitivity(false_alarms, smallest_flaw_mm, second_look)
    rules = load_profile(profile) if profile else Profile()
    subject = open_subject(source, mm_per_px, m_per_min, metres, runs_down=runs_down)
    with open_device(device, tensorrt_python) as opened:
        run_inspection(subject, engine, sensitivity, rules, out, opened, as_json=as_json)
