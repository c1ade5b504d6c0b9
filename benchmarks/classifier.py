"""The classifier's targets: accuracy on real pictures that it never saw, and speed beside the paper's.

python -m benchmarks.classifier leather --minutes 15
python -m benchmarks.classifier zipper --minutes 75
python -m benchmarks.classifier speed
"""

import logging
import statistics
import time

import typer

from benchmarks.commands import real_data
from engines.bundle import Engine
from engines.data.classed import Example, Examples, read_classed
from engines.data.zippers import FLAWS, GOOD, generated_zipper
from engines.evaluate.label_text import describe_labels
from engines.evaluate.labels import Answer, answer_of, label_report
from engines.models.classifier.architectures import PAPER_TRANSFORMER, VARIANTS, Architecture, Settings
from engines.models.classifier.cross_validation import cross_validate
from engines.models.classifier.dual_fusion import SIDE_PX, DualFusionNet
from engines.models.classifier.infer import Classifier
from engines.models.classifier.prepare import fitted
from engines.models.classifier.spec import ClassifierSpec
from engines.models.classifier.train import Trained, train_classifier, train_network
from engines.models.training import Budget
from rollsight.commands.train_classifier import ArchitectureOption, Transformer
from rollsight.commands.training import Minutes, Seed, Steps

HELD_OUT_EVERY = 4
FOLDS = 5
BAND_SHAPE = (128, 512)
ROUNDS = 9

app = typer.Typer(help=__doc__, rich_markup_mode=None)


@app.command()
def leather(
    minutes: Minutes = 15,
    steps: Steps = None,
    architecture: ArchitectureOption = Architecture.SMALL,
    transformer: Transformer = PAPER_TRANSFORMER,
    seed: Seed = 0,
) -> None:
    """Trains on three pictures in four, and tests on the fourth. The target is an accuracy of 98%."""
    examples = read_classed([real_data() / "leather-classes"])
    training = examples.picked(index for index in range(len(examples.images)) if index % HELD_OUT_EVERY)
    settings = Settings(transformer=transformer, is_packed=False)
    trained = train_network(training, Budget(minutes, steps), architecture, seed, settings)
    _show([answer_of(trained.classify, image) for image in examples.images[::HELD_OUT_EVERY]], examples)


@app.command()
def zipper(
    minutes: Minutes = FOLDS * 15,
    steps: Steps = None,
    architecture: ArchitectureOption = Architecture.SMALL,
    transformer: Transformer = PAPER_TRANSFORMER,
    seed: Seed = 0,
) -> None:
    """Five folds, grouped by source, which share the minutes. The target is a balanced accuracy of 95%."""
    examples = read_classed([real_data() / "zipper"], group_before="--")
    folds = cross_validate(
        examples, FOLDS, Budget(minutes, steps), architecture, seed, Settings(transformer=transformer)
    )
    _show([answer for fold in folds for answer in fold], examples)


@app.command()
def speed(transformer: Transformer = PAPER_TRANSFORMER) -> None:
    """Both engines in turn on one thread, from a zipper band to its Grad-CAM. The target is 20 times."""
    kinds = [None, FLAWS[0]] * 50
    bands = [
        Example(fitted(generated_zipper(seed, flaw), BAND_SHAPE), flaw or GOOD)
        for seed, flaw in enumerate(kinds)
    ]
    small = Classifier(train_classifier(Engine.empty(), Examples(bands, GOOD), Budget(steps=1)))
    # Its weights do not change its speed.
    settings = Settings(transformer=transformer, is_pretrained=False)
    network = DualFusionNet(2, VARIANTS[Architecture.DUALFUSIONNET], settings)
    spec = ClassifierSpec(small.spec.classes, GOOD, (SIDE_PX, SIDE_PX), small.spec.aspects)
    engine = Trained(network, spec, "untrained").packed(Engine.empty())
    paper = Classifier(engine)
    rounds = [[_milliseconds(each, band) for each in (small, paper)] for band in bands[:ROUNDS]]
    small_ms, paper_ms = map(statistics.median, zip(*rounds, strict=True))
    megabytes = sum(map(len, engine.files.values())) / 1e6
    print(
        f"small: {small_ms:.1f} ms. DualFusionNet with {transformer}, {megabytes:.0f} MB: {paper_ms:.0f} ms."
    )
    print(f"{paper_ms / small_ms:.1f} times as fast.")


def _milliseconds(classifier: Classifier, band: Example) -> float:
    """Of processor time, and on the second of two calls, as on a line that runs one model."""
    classifier.classify(band.read())
    began_s = time.thread_time()
    classifier.classify(band.read())
    return 1000 * (time.thread_time() - began_s)


def _show(answers: list[Answer], examples: Examples) -> None:
    print(describe_labels(label_report(answers, examples.good_class, [])), end="\n\n")
    for answer in answers:
        if answer.label != answer.example.label:
            print(f"Called {answer.label}, scoring {answer.score}: {answer.example.source}")
    print(f"{time.process_time() / 60:.1f} minutes of processor time.")


if __name__ == "__main__":
    logging.getLogger("engines").setLevel(logging.INFO)
    logging.basicConfig()
    app()
