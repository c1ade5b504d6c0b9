"""What the commands that train share: their options, their clock and their ending."""

import time
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from protocol.errors import InputError
from rollsight.commands.options import a_number

if TYPE_CHECKING:
    from engines.bundle import Engine
    from engines.models.training import Budget

Out = Annotated[Path, typer.Option(help="The engine file to write.")]
Into = Annotated[Path | None, typer.Option(metavar="ENGINE", help="Keep this engine's other stages.")]
Minutes = Annotated[float, typer.Option(min=0.05, max=10_080, callback=a_number, help="Finish within this.")]
Steps = Annotated[int | None, typer.Option(min=1, help="Train for this many steps instead: repeatable.")]
Seed = Annotated[int, typer.Option(min=0, max=2**32 - 1, help="Seeds every random choice.")]


def start_budget(minutes: float, steps: int | None) -> "Budget":
    """Call it first: the minutes include importing torch."""
    started_s = time.monotonic()
    if not (find_spec("torch") and find_spec("timm")):
        raise InputError("Training needs the train extra. In the checkout, run: pip install '.[train]'")
    from engines.models.training import Budget

    return Budget(minutes, steps, started_s)


def finish(engine: "Engine", out: Path) -> None:
    from engines.references import with_references

    engine = with_references(engine)
    engine.save(out)
    print(f"Wrote {out}, engine {engine.id[:12]}.")
