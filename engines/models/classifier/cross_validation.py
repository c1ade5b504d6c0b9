"""Every picture's answer from a network that was trained without it, and without its group."""

import logging
from dataclasses import replace

from engines.data.classed import Examples
from engines.evaluate.labels import Answer, answer_of
from engines.models.classifier.architectures import Architecture, Settings
from engines.models.classifier.folds import folds
from engines.models.classifier.pictures import check_trainable
from engines.models.classifier.train import train_network
from engines.models.training import Budget

log = logging.getLogger(__name__)


def cross_validate(
    examples: Examples, count: int, budget: Budget, architecture: Architecture, seed: int, settings: Settings
) -> list[list[Answer]]:
    """The answers of each fold. The folds share the budget's minutes."""
    check_trainable(examples)
    settings, answers = replace(settings, is_packed=False), []
    for number, (training, kept_back) in enumerate(folds(examples, count, seed), start=1):
        log.info("Fold %d of %d: %d pictures kept back.", number, count, len(kept_back))
        share = budget.share(1 / (count + 1 - number))
        trained = train_network(examples.picked(training), share, architecture, seed, settings)
        answers.append([answer_of(trained.classify, image) for image in examples.picked(kept_back).images])
        # The paper's network takes gigabytes, so it must go before the next is made.
        del trained
    return answers
