"""Options that several commands share."""

import math
from pathlib import Path
from typing import Annotated

import typer

from engines.runtimes.choice import DeviceKind
from protocol.recipe import Sensitivity

DEFAULT = Sensitivity()


def a_number(value: float | None) -> float | None:
    """A range check alone lets NaN through."""
    if value is not None and math.isnan(value):
        raise typer.BadParameter("nan is not a number.")
    return value


MM_PER_PX = typer.Option(min=0.001, max=100, callback=a_number, help="The size of a pixel on the cloth.")
FalseAlarms = Annotated[
    float, typer.Option(min=0.001, max=100_000, callback=a_number, help="Allowed per 100 m² of good cloth.")
]
SecondLookPercent = Annotated[
    float, typer.Option(min=0, max=100, callback=a_number, help="Percentage of clean cloth sent to stage 2.")
]
SmallestFlawMm = Annotated[
    float, typer.Option(min=0, max=1_000, callback=a_number, help="Smaller flaws do not count.")
]
GroupBefore = Annotated[
    str | None,
    typer.Option(
        metavar="TEXT", help="Files whose names agree up to this text show one piece, and stay together."
    ),
]
DeviceOption = Annotated[
    DeviceKind, typer.Option(help="Where the models run. It never falls back to the CPU.")
]
TensorRtPython = Annotated[
    Path | None,
    typer.Option(
        metavar="FILE", help="The Python that has TensorRT: by default JetPack's, or else this one."
    ),
]
ConfigOption = Annotated[Path, typer.Option(metavar="FILE", help="Its settings, in TOML.")]
PrintKeyOption = Annotated[
    bool, typer.Option("--print-key", help="Print its public key, making one if it has none, and exit.")
]
