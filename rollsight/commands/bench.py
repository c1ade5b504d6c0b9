"""`rollsight bench`"""

import re
import sys
from functools import partial
from pathlib import Path
from typing import Annotated

import msgspec
import typer

from protocol.errors import InputError
from rollsight.commands.options import a_number

SIZES = ("640x480", "2448x1200", "4096x256", "8192x512")
SMALLEST_SIDE_PX, MOST_FRAME_PIXELS = 256, 20_000_000
MOST_SAMPLE_PIXELS = 64_000_000


def _parsed(size: str) -> tuple[int, int]:
    sides = re.fullmatch(r"\s*([0-9]{1,6})\s*x\s*([0-9]{1,6})\s*", size, re.IGNORECASE)
    if sides is None:
        raise InputError(f"--size takes a width and a height, such as 4096x256, not {size!r}.")
    width_px, rows_px = map(int, sides.groups())
    if min(width_px, rows_px) < SMALLEST_SIDE_PX or width_px * rows_px > MOST_FRAME_PIXELS:
        raise InputError(
            f"--size {size} is not between {SMALLEST_SIDE_PX} px a side "
            f"and {MOST_FRAME_PIXELS // 10**6} megapixels."
        )
    return width_px, rows_px


def bench(
    good: Annotated[
        list[Path] | None, typer.Argument(help="Flawless material. Without it, cloth is generated.")
    ] = None,
    size: Annotated[
        list[str] | None,
        typer.Option(metavar="WxH", help="Frames' size; may be repeated. [default: 4096x256]"),
    ] = None,
    colour: Annotated[bool, typer.Option("--colour", help="Colour frames, not grey.")] = False,
    every: Annotated[bool, typer.Option("--all", help=f"{', '.join(SIZES)}; grey and colour.")] = False,
    rounds: Annotated[int, typer.Option(min=1, max=100)] = 3,
    seconds: Annotated[
        float, typer.Option(min=0.01, max=600, callback=a_number, help="For each contender in each round.")
    ] = 1.5,
    as_json: Annotated[bool, typer.Option("--json", help="One JSON line for each kind of frame.")] = False,
) -> None:
    """Times rollsight beside its peers, on this machine.

    Example: rollsight bench good-poplin/ --size 8192x512
    """
    sizes = [_parsed(text) for text in size or (SIZES if every else ["4096x256"])]

    from node.sources import sample_frames
    from rollsight.bench.material import FEWEST_IMAGES, Case
    from rollsight.bench.race import race
    from rollsight.bench.table import describe

    images = [image for _, image in sample_frames(good, MOST_SAMPLE_PIXELS)] if good else []
    if 0 < len(images) < FEWEST_IMAGES:
        raise InputError(f"Give {FEWEST_IMAGES} images or more: half are learned from, and half are timed.")
    cases = [Case(*sides, dyed) for sides in sizes for dyed in ((False, True) if every else (colour,))]
    for result in race(cases, images, rounds, seconds, partial(print, file=sys.stderr)):
        print(
            msgspec.json.encode(result).decode() if as_json else "\n".join([*describe(result), ""]),
            flush=True,
        )
