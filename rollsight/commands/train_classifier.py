"""`rollsight train classifier`."""

from pathlib import Path
from typing import Annotated

import typer

from engines.models.classifier.architectures import PAPER_TRANSFORMER, VARIANTS, Architecture, Settings
from protocol.errors import InputError
from rollsight.commands.learn import starting_engine
from rollsight.commands.options import GroupBefore
from rollsight.commands.training import Into, Minutes, Out, Seed, Steps, finish, start_budget

ArchitectureOption = Annotated[
    Architecture,
    typer.Option(help="`small` is for the line, and `tiny` needs no download. The rest are the paper's."),
]
Transformer = Annotated[str, typer.Option(metavar="NAME", help="The paper's models: any Swin in timm.")]
Trials = Annotated[int, typer.Option(min=0, help="The paper's models: Optuna's trials in each phase.")]


def classifier(
    data: Annotated[
        list[Path], typer.Argument(help="Folders with a folder for each class, or in MVTec AD's layout.")
    ],
    out: Out,
    minutes: Minutes = 10,
    into: Into = None,
    good: Annotated[
        str | None,
        typer.Option(metavar="CLASS", help="The flawless class, if not named good, ok or the like."),
    ] = None,
    folds: Annotated[
        int | None,
        typer.Option(
            min=2, max=100, help="First cross-validate, in this many folds. They share the minutes."
        ),
    ] = None,
    group_before: GroupBefore = None,
    side_px: Annotated[
        int | None, typer.Option(min=32, max=4_096, help="The longer side that pictures are brought to.")
    ] = None,
    architecture: ArchitectureOption = Architecture.SMALL,
    transformer: Transformer = PAPER_TRANSFORMER,
    trials: Trials = 0,
    steps: Steps = None,
    seed: Seed = 0,
) -> None:
    """Trains stage 2 to give a whole piece one class, such as good or defective.

    Example: rollsight train classifier zippers/ --out zipper.engine --minutes 5
    """
    if architecture not in VARIANTS and (trials or transformer != PAPER_TRANSFORMER):
        raise InputError(
            "--trials and --transformer are for the paper's models: add --architecture dualfusionnet."
        )
    budget, engine = start_budget(minutes, steps), starting_engine(into, out)
    from engines.data.classed import read_classed
    from engines.models.classifier.train import train_classifier

    examples = read_classed(data, good, group_before).for_training()
    settings = Settings(side_px, transformer, trials)
    if folds:
        from engines.evaluate.label_text import describe_labels
        from engines.evaluate.labels import label_report
        from engines.models.classifier.cross_validation import cross_validate

        answers = cross_validate(
            examples, folds, budget.share(folds / (folds + 1)), architecture, seed, settings
        )
        note = f"Each picture as judged by the one of {folds} networks that never saw it or its group."
        report = label_report([each for fold in answers for each in fold], examples.good_class, [note])
        print(describe_labels(report), end="\n\n", flush=True)
    finish(train_classifier(engine, examples, budget, architecture.value, seed, settings), out)
