"""`rollsight learn`"""

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from protocol.errors import InputError
from rollsight.commands.options import MM_PER_PX

if TYPE_CHECKING:
    from engines.bundle import Engine

# More cloth than this adds time and memory, but no accuracy.
MOST_PIXELS = 64_000_000
MOST_FLAWS_LISTED = 20


def learn(
    good: Annotated[list[Path], typer.Argument(help="Folders, images or video of flawless material.")],
    out: Annotated[Path, typer.Option(help="The engine file to write.")],
    mm_per_px: Annotated[float | None, MM_PER_PX] = None,
    second_look: Annotated[bool, typer.Option(help="Fit the second look, which finds fainter flaws.")] = True,
    start_from: Annotated[
        Path | None,
        typer.Option("--from", metavar="ENGINE", help="Start from its screener, and keep its detector."),
    ] = None,
) -> None:
    """Makes an engine for a new article.

    Example: rollsight learn good-poplin/ --out poplin.engine --mm-per-px 0.25
    """
    import cv2

    from engines import learn as learning
    from node.sources import sample_frames

    into = starting_engine(start_from, out)
    learned = learning.learn(
        sample_frames(good, MOST_PIXELS),
        mm_per_px,
        second_look=second_look,
        into=into,
        progress=lambda step: print(step, file=sys.stderr),
    )
    learned.engine.save(out)
    print(f"Wrote {out}, engine {learned.engine.id[:12]}.")
    if learned.flaws:
        photos = out.with_name(f"{out.stem}-left-out")
        try:
            photos.mkdir(exist_ok=True)
        except OSError as error:
            raise InputError(
                f"Cannot make {photos} for photos of the flaws left out: {error.strerror}."
            ) from error
        print(f"Left out as flaws, with photos in {photos}:")
        strongest = sorted(learned.flaws, key=lambda flaw: -flaw[1].score)[:MOST_FLAWS_LISTED]
        for number, (frame, region) in enumerate(strongest, start=1):
            (photos / f"{number}.png").write_bytes(cv2.imencode(".png", region.crop.pixels)[1].tobytes())
            print(f"  {number}.png: {frame} at {list(region.box)}")
        if unlisted := len(learned.flaws) - len(strongest):
            print(f"  and {unlisted} weaker ones")
    print(*learned.notes, sep="\n")


def starting_engine(into: Path | None, out: Path) -> "Engine":
    """Also checks that `out` can be written, which is better known before the work than after."""
    from engines.bundle import Engine

    folder = next(above for above in out.absolute().parents if above.exists())
    if out.is_dir() or not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise InputError(
            f"Cannot write the engine {out}: it must be a file in a folder that you may write to."
        )
    return Engine.load(into) if into else Engine.empty()
