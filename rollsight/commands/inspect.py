"""`rollsight inspect`: one roll, with no hub."""

import math
from pathlib import Path
from typing import Annotated

import typer

from protocol.recipe import Sensitivity

_DEFAULT = Sensitivity()


def a_number(value: float) -> float:
    """A range check alone lets NaN through."""
    if math.isnan(value):
        raise typer.BadParameter("nan is not a number.")
    return value


def inspect(
    source: Annotated[
        Path, typer.Argument(metavar="SOURCE", help="A folder of images, an image or a video.")
    ],
    mm_per_px: Annotated[
        float, typer.Option(min=0.001, max=100, callback=a_number, help="The size of a pixel on the cloth.")
    ],
    engine: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Without one, it learns from the source itself.")
    ] = None,
    false_alarms: Annotated[
        float,
        typer.Option(min=0.001, max=100_000, callback=a_number, help="Allowed per 100 m² of good cloth."),
    ] = _DEFAULT.false_alarms_per_100_m2,
    second_look: Annotated[
        float,
        typer.Option(min=0, max=100, callback=a_number, help="Percentage of clean cloth sent to stage 2."),
    ] = _DEFAULT.second_look_percent,
    smallest_flaw_mm: Annotated[
        float, typer.Option(min=0, max=1_000, callback=a_number, help="Smaller flaws do not count.")
    ] = _DEFAULT.smallest_flaw_mm,
    profile: Annotated[Path | None, typer.Option(metavar="FILE", help="The buyer's grading rules.")] = None,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Write the map, JSON and CSV here.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the result as JSON.")] = False,
) -> None:
    """Inspects one roll and grades it."""
    from protocol.roll.profile import Profile, load_profile
    from rollsight.inspection import run_inspection

    sensitivity = Sensitivity(false_alarms, smallest_flaw_mm, second_look)
    rules = load_profile(profile) if profile else Profile()
    run_inspection(source, engine, mm_per_px, sensitivity, rules, out, as_json=as_json)
