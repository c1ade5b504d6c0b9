"""`rollsight train`: makes one stage of an engine."""

from enum import Enum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from rollsight.commands import train_classifier, train_segmenter
from rollsight.commands.learn import MOST_PIXELS, starting_engine
from rollsight.commands.options import MM_PER_PX
from rollsight.commands.training import Into, Minutes, Out, Seed, Steps, finish, start_budget

if TYPE_CHECKING:
    from engines.bundle import Engine
    from engines.learn import Frames

# Calibrating an autoencoder, which follows its training: a fixed part, and a part for each megapixel.
CALIBRATION_S, CALIBRATION_S_PER_MPX = 8.0, 1.0
# Calibrating a screener and fitting its second look, on two slow cores.
LEARNING_S = 30.0

app = typer.Typer(help="Trains one stage of an engine.", rich_markup_mode=None)
app.command()(train_segmenter.segmenter)
app.command()(train_segmenter.pairs)
app.command()(train_classifier.classifier)

Good = Annotated[list[Path], typer.Argument(help="Folders, images or video of flawless material.")]


class Architecture(str, Enum):
    RESNET18 = "resnet18"
    YOLOV5N = "yolov5n"


@app.command()
def screener(
    articles: Annotated[
        list[Path], typer.Argument(help="Flawless material: one folder, image or video for each article.")
    ],
    out: Out,
    minutes: Minutes = 10,
    into: Into = None,
    mm_per_px: Annotated[float | None, MM_PER_PX] = None,
    steps: Steps = None,
    seed: Seed = 0,
) -> None:
    """Trains stage 1 for longer than `learn` does. The engine is for the first article.

    Example: rollsight train screener good-poplin/ good-twill/ --out poplin.engine
    """
    budget, engine = start_budget(minutes, steps), starting_engine(into, out)
    from engines.learn import good_swatches, learn, screener_of
    from engines.models.screener.examples import with_generated
    from engines.models.screener.train import train_screener
    from node.sources import sample_frames

    samples = [sample_frames([article], MOST_PIXELS // len(articles)) for article in articles]
    swatches = with_generated([swatch for frames in samples for swatch in good_swatches(frames)], seed)
    graph = train_screener(swatches, budget.keeping_back(LEARNING_S), seed, screener_of(engine))
    engine = engine.changed(f"screener trained on {len(articles)} articles, seed {seed}", {})
    learned = learn(samples[0], mm_per_px, quick=True, into=engine, screener=graph)
    print(*learned.notes, sep="\n")
    finish(learned.engine, out)


@app.command()
def detector(
    data: Annotated[list[Path], typer.Argument(help="YOLO folders or COCO JSON.")],
    out: Out,
    minutes: Minutes = 60,
    into: Into = None,
    architecture: Annotated[
        Architecture, typer.Option(help="A pretrained ResNet-18, or the paper's YOLOv5n from scratch.")
    ] = Architecture.RESNET18,
    steps: Steps = None,
    seed: Seed = 0,
) -> None:
    """Trains stage 2 to find and name flaws, from images with boxes.

    Example: rollsight train detector labelled/ --into poplin.engine --out poplin.engine
    """
    budget, engine = start_budget(minutes, steps), starting_engine(into, out)
    from engines.data.labelled import read_labelled
    from engines.models.detector.train import train_detector

    finish(train_detector(engine, read_labelled(data), budget, architecture.value, seed), out)


@app.command("import")
def import_detector(
    model: Annotated[Path, typer.Argument(help="A YOLOv5 or YOLOv8 detector, as ONNX.")],
    out: Out,
    into: Into = None,
    classes: Annotated[str, typer.Option(help="Names in order, with commas, if the file has none.")] = "",
    image_px: Annotated[
        int | None,
        typer.Option(min=32, help="The longer side of its training images, as the camera took them."),
    ] = None,
) -> None:
    """Takes a detector that was trained elsewhere as stage 2.

    Example: rollsight train import best.onnx --into poplin.engine --out poplin.engine
    """
    from engines.models.detector.foreign import with_imported_detector

    names = classes.split(",") if classes else []
    finish(with_imported_detector(starting_engine(into, out), model, names, image_px), out)


@app.command()
def autoencoder(
    good: Good,
    out: Out,
    minutes: Minutes = 5,
    into: Into = None,
    mm_per_px: Annotated[float | None, MM_PER_PX] = None,
    attention: Annotated[bool, typer.Option(help="Attention gates in the decoder.")] = True,
    edge_loss: Annotated[bool, typer.Option(help="Weigh the error more at edges.")] = True,
    distil: Annotated[bool, typer.Option(help="Learn from the detector's features too.")] = True,
    steps: Steps = None,
    seed: Seed = 0,
) -> None:
    """Trains the paper's stage 1, as a baseline.

    Example: rollsight train autoencoder good-poplin/ --out baseline.engine --no-distil
    """
    budget, engine = start_budget(minutes, steps), starting_engine(into, out)
    from engines.models.autoencoder.train import Switches, train_autoencoder
    from engines.models.detector.infer import with_starter_detector
    from node.sources import sample_frames

    frames = sample_frames(good, MOST_PIXELS)
    megapixels = sum(image.shape[0] * image.shape[1] for _, image in frames) / 1e6
    budget = budget.keeping_back(CALIBRATION_S + CALIBRATION_S_PER_MPX * megapixels)
    engine = engine if engine.manifest.detector else with_starter_detector(engine)
    switches = Switches(attention, edge_loss, distil)
    graph, steps = train_autoencoder(frames, engine, switches, budget, seed)
    engine = engine.changed(f"autoencoder, {steps} steps, seed {seed}, {switches}", {})
    finish(_with_baseline(engine, graph, frames, mm_per_px), out)


@app.command()
def canny(
    good: Good, out: Out, into: Into = None, mm_per_px: Annotated[float | None, MM_PER_PX] = None
) -> None:
    """Fits the paper's Canny baseline as stage 1.

    Example: rollsight train canny good-poplin/ --out canny.engine
    """
    from engines.models.canny import fit_canny
    from node.sources import sample_frames

    engine, frames = starting_engine(into, out), sample_frames(good, MOST_PIXELS)
    finish(_with_baseline(engine.changed("Canny baseline", {}), fit_canny(frames), frames, mm_per_px), out)


def _with_baseline(engine: "Engine", graph: bytes, frames: "Frames", mm_per_px: float | None) -> "Engine":
    """Calibrated as any stage 1 is. A baseline is there to be measured, so a blind one is written too."""
    from engines.learn import learn

    if mm_per_px is None and engine.manifest.screener:
        mm_per_px = engine.manifest.screener.mm_per_px
    second_look = engine.manifest.second_look is not None
    learned = learn(frames, mm_per_px, second_look=second_look, screener=graph, into=engine, baseline=True)
    print(*learned.notes, sep="\n")
    return learned.engine
