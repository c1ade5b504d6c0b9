"""`rollsight train segmenter`, and the pairs that it generates for itself."""

from enum import Enum
from pathlib import Path
from typing import Annotated

import typer

from protocol.errors import InputError
from protocol.progress import with_progress
from rollsight.commands.learn import starting_engine
from rollsight.commands.options import MM_PER_PX
from rollsight.commands.training import Into, Minutes, Out, Seed, Steps, finish, start_budget

Masked = Annotated[
    list[Path], typer.Argument(help="Folders with images/, masks/ and classes.txt, or in MVTec AD's layout.")
]


class Architecture(str, Enum):
    SMALL = "small"
    TINY = "tiny"
    ATTENTION_UNET = "attention-unet"


def segmenter(
    data: Masked,
    out: Out,
    minutes: Minutes = 14,
    into: Into = None,
    architecture: Annotated[
        Architecture, typer.Option(help="Only `small` is pretrained. `attention-unet` is the paper's.")
    ] = Architecture.SMALL,
    mm_per_px: Annotated[float | None, MM_PER_PX] = None,
    steps: Steps = None,
    seed: Seed = 0,
) -> None:
    """Trains stage 2 to outline and name flaws in leather, from images with masks.

    Example: rollsight train segmenter calf-masks/ --out calf.engine --mm-per-px 0.2
    """
    budget, engine = start_budget(minutes, steps), starting_engine(into, out)
    from engines.data.masked import read_masked
    from engines.models.segmenter.train import train_segmenter

    finish(train_segmenter(engine, read_masked(data), budget, architecture.value, seed, mm_per_px), out)


def pairs(
    data: Masked,
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new folder for the pairs.")],
    count: Annotated[int, typer.Option(min=1, max=100_000, help="How many pairs.")] = 100,
    low_light: Annotated[bool, typer.Option("--low-light", help="Dim them with the simulator.")] = False,
    seed: Seed = 0,
) -> None:
    """Writes images and masks of real flaws blended onto sound leather, as training makes for itself.

    Example: rollsight train pairs calf-masks/ --out calf-pairs/ --count 20
    """
    from engines.data.masked import read_masked, write_masked
    from engines.models.segmenter.windows import generated_pairs

    if out.exists() and (out.is_file() or any(out.iterdir())):
        raise InputError(f"{out} is in use. Give a new or empty folder.")
    masked = read_masked(data).for_training()
    made = generated_pairs(masked, count, low_light, seed)
    write_masked(out, masked.classes, with_progress(made, "Writing pairs", count))
    print(f"Wrote {count} pairs to {out}.")
