"""`rollsight paper`: a paper's own protocol, on the user's copy of its data set."""

import math
from pathlib import Path
from typing import Annotated

import typer

from engines.models.classifier.architectures import PAPER_TRANSFORMER, VARIANTS, Architecture, Settings
from protocol.errors import InputError
from rollsight.commands.learn import starting_engine
from rollsight.commands.options import GroupBefore, a_number
from rollsight.commands.train_classifier import ArchitectureOption, Transformer, Trials
from rollsight.commands.training import Seed, Steps, start_budget

# The fabric paper's section 5.2.
DETECTOR_EPOCHS, AUTOENCODER_EPOCHS = 120, 60

app = typer.Typer(
    help="Repeats a paper's experiment on its data set, and prints the figures beside the paper's.",
    rich_markup_mode=None,
)

AsJson = Annotated[bool, typer.Option("--json", help="Print the figures as JSON.")]


@app.command()
def fabric(
    data: Annotated[Path, typer.Argument(help="The data set dfab, version 7, as Roboflow exports it.")],
    out: Annotated[Path | None, typer.Option(metavar="ENGINE", help="Keep the trained YOLOv5n here.")] = None,
    detector: Annotated[
        Path | None, typer.Option(metavar="ENGINE", help="Use this engine's detector, and train none.")
    ] = None,
    detector_epochs: Annotated[int, typer.Option(min=1, help="For YOLOv5n.")] = DETECTOR_EPOCHS,
    autoencoder_epochs: Annotated[int, typer.Option(min=1, help="For each of the two.")] = AUTOENCODER_EPOCHS,
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """The autoencoder and YOLOv5n cascade. At the paper's epochs it takes many hours on a CPU.

    Example: rollsight paper fabric dfab-7/ --out yolov5n.engine
    """
    if out and detector:
        raise InputError("With --detector none is trained, so there is nothing for --out to keep.")
    start_budget(math.inf, None)
    from engines.bundle import Engine
    from engines.references import with_references
    from rollsight.papers.fabric.data import read_parts
    from rollsight.papers.fabric.experiment import compare, train_yolo
    from rollsight.papers.table import written

    parts, notes = read_parts(data, seed), []
    if detector:
        engine = Engine.load(detector)
        notes.append(f"The detector is that of {detector}. If it has seen the test images, it is flattered.")
    else:
        engine = train_yolo(
            starting_engine(None, out) if out else Engine.empty(), parts, detector_epochs, seed
        )
        if detector_epochs != DETECTOR_EPOCHS:
            notes.append(f"YOLOv5n's epochs: {detector_epochs}, where the paper has {DETECTOR_EPOCHS}.")
        if out:
            with_references(engine).save(out)
    if autoencoder_epochs != AUTOENCODER_EPOCHS:
        notes.append(
            f"The autoencoders' epochs: {autoencoder_epochs}, where the paper has {AUTOENCODER_EPOCHS}."
        )
    print(written(compare(parts, engine, autoencoder_epochs, seed, notes), as_json))


@app.command()
def leather(
    data: Annotated[Path, typer.Argument(help="MVTec AD's leather folder.")],
    minutes: Annotated[float, typer.Option(min=0.05, callback=a_number, help="For each network.")] = 120,
    steps: Steps = None,
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """The Attention U-Net and the classical baseline, in normal and low light, beside our default.

    Example: rollsight paper leather mvtec/leather/ --minutes 60
    """
    start_budget(minutes, steps)
    from engines.data.masked import read_masked
    from rollsight.papers.leather import compare
    from rollsight.papers.table import written

    print(written(compare(read_masked([data]), minutes, steps, seed), as_json))


@app.command()
def zipper(
    data: Annotated[Path, typer.Argument(help="MVTec AD, or its zipper folder.")],
    architecture: ArchitectureOption = Architecture.DUALFUSIONNET,
    transformer: Transformer = PAPER_TRANSFORMER,
    trials: Trials = 20,
    epochs: Annotated[int, typer.Option(min=1, help="The most in any one run.")] = 100,
    minutes: Annotated[
        float | None, typer.Option(min=0.05, callback=a_number, help="Cut the runs short, to finish in this.")
    ] = None,
    group_before: GroupBefore = None,
    steps: Steps = None,
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """DualFusionNet or an ablation, in five folds. With the paper's search it takes weeks on a CPU.

    Example: rollsight paper zipper mvtec_anomaly_detection/ --trials 0 --minutes 600
    """
    if architecture not in VARIANTS and not (minutes or steps):
        raise InputError(f"The {architecture.value} classifier does not stop by itself. Give --minutes.")
    budget = start_budget(minutes or math.inf, steps)
    from rollsight.papers.table import written
    from rollsight.papers.zipper import compare, read_zippers

    settings = Settings(transformer=transformer, trials=trials, epochs=epochs)
    print(written(compare(read_zippers(data, group_before), architecture, settings, budget, seed), as_json))
