"""`rollsight demo`: the whole system on this machine."""

from pathlib import Path
from typing import Annotated

import typer

from rollsight.commands.options import MM_PER_PX


def demo(
    source: Annotated[
        Path | None,
        typer.Option(metavar="PATH", help="Your own folder of images, or video, as a line of cloth."),
    ] = None,
    mm_per_px: Annotated[float, MM_PER_PX] = 0.25,
    port: Annotated[int, typer.Option(min=0, max=65_535, help="The console's port; 0 picks one.")] = 8080,
    no_browser: Annotated[bool, typer.Option("--no-browser", help="Do not open the console.")] = False,
) -> None:
    """Runs a hub, a worker, two simulated cloth lines, and a leather and a zipper station, until Ctrl-C.

    --mm-per-px is for --source.

    Example: rollsight demo --source roll-17/ --mm-per-px 0.2
    """
    from rollsight.demo.show import run_demo

    run_demo(source, mm_per_px, port, open_browser=not no_browser)
