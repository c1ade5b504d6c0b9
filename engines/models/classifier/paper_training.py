"""The zipper paper's training: the head on frozen branches, then fine-tuning, each tuned by Optuna."""

import copy
import logging
import math
import time
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, replace
from functools import partial

import numpy as np
import optuna
import torch
from torch import Tensor, nn
from torch.nn import functional

from engines.arrays import Array, Image
from engines.data.noise import Rng
from engines.models.classifier.architectures import Settings
from engines.models.classifier.augment import as_in_the_paper
from engines.models.classifier.dual_fusion import DualFusionNet
from engines.models.classifier.pictures import Pictures
from engines.models.training import REPORT_EVERY_S, Budget, fast_precision

BATCH_SIZE = 16
# A run ends once this many epochs in a row have not lowered the validation loss by this much.
PATIENCE_EPOCHS, LEAST_GAIN = 10, 0.001
DROPOUTS, WEIGHT_DECAYS = (0.1, 0.5), (1e-5, 1e-3)
HEAD_RATES, FINE_RATES = (1e-4, 1e-2), (1e-6, 1e-4)
# Frozen branches give the same features each time, so the head draws on a few altered copies of a picture.
MOST_COPIES = 8
# The most of the time left that making those copies may take, and then the head.
COPYING_SHARE, HEAD_SHARE = 0.25, 0.7

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Hyperparameters:
    rate: float
    dropout: float
    weight_decay: float


@dataclass(frozen=True)
class Phase:
    name: str
    trained: nn.Module
    dropout: nn.Dropout
    rates: tuple[float, float]
    # How many training pictures there are, and the loss on those of the given indexes.
    count: int
    loss: Callable[[Array], Tensor]
    validation_loss: Callable[[], float]


def train_in_two_phases(
    network: DualFusionNet, training: Pictures, valid: Pictures, settings: Settings, budget: Budget, rng: Rng
) -> str:
    """Leaves the network with the weights of its lowest validation loss, and says how they were reached."""
    # The branches' batch norms keep ImageNet's statistics throughout.
    network.eval().requires_grad_(False)
    loss = partial(functional.cross_entropy, weight=training.class_weights())
    alter = partial(as_in_the_paper, rng=rng)
    labels, valid_labels = torch.from_numpy(training.labels), torch.from_numpy(valid.labels)

    def features(pictures: Tensor) -> Tensor:
        # Untrained fusions change nothing, so they need not run.
        return network.last_maps(pictures, is_fused=False).mean((2, 3))

    valid_features, copies = _over_all(features, valid), []
    for _, _ in zip(
        range(min(MOST_COPIES, settings.epochs)), budget.share(COPYING_SHARE).progress(), strict=False
    ):
        copies.append(_over_all(features, training, alter))
        log.info("Frozen branches: %d altered copies of each picture seen.", len(copies))
    stacked = torch.stack(copies)

    def head_loss(indexes: Array) -> Tensor:
        return loss(
            network.head(stacked[rng.integers(len(copies), size=len(indexes)), indexes]), labels[indexes]
        )

    def whole_loss(indexes: Array) -> Tensor:
        with fast_precision():
            return loss(network.logits(training.batch(indexes, alter)[0]), labels[indexes])

    frozen = Phase(
        "frozen",
        network.head,
        network.head.dropout,
        HEAD_RATES,
        len(training),
        head_loss,
        lambda: loss(network.head(valid_features), valid_labels).item(),
    )
    fine = replace(
        frozen,
        name="fine-tuned",
        trained=network.fine_tuned_parts(),
        rates=FINE_RATES,
        loss=whole_loss,
        validation_loss=lambda: loss(_over_all(network.logits, valid), valid_labels).item(),
    )
    # The head's steps cost next to nothing, so a budget of steps does not count them.
    for_head = budget.share(HEAD_SHARE) if budget.steps is None else Budget()
    first = tuned(frozen, settings, for_head, rng)
    return f"{first}; {tuned(fine, settings, budget, rng)}"


def tuned(phase: Phase, settings: Settings, budget: Budget, rng: Rng) -> str:
    """Each trial starts from the same weights. A last run, with the best hyperparameters, is kept."""
    phase.trained.requires_grad_(True)
    start = copy.deepcopy(phase.trained.state_dict())
    best = Hyperparameters(_middle(phase.rates), sum(DROPOUTS) / 2, _middle(WEIGHT_DECAYS))

    def objective(trial: optuna.Trial) -> float:
        tried = Hyperparameters(
            trial.suggest_float("rate", *phase.rates, log=True),
            trial.suggest_float("dropout", *DROPOUTS),
            trial.suggest_float("weight_decay", *WEIGHT_DECAYS, log=True),
        )
        runs_left = settings.trials + 1 - trial.number
        lowest, _ = stopped_early(phase, tried, settings.epochs, budget.share(1 / runs_left), rng)
        phase.trained.load_state_dict(start)
        log.info(
            "%s, trial %d of %d: validation loss %.4f", phase.name, trial.number + 1, settings.trials, lowest
        )
        return lowest

    if settings.trials:
        optuna.logging.set_verbosity(optuna.logging.WARNING)
        study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=int(rng.integers(2**32))))
        study.optimize(objective, settings.trials)
        best = Hyperparameters(**study.best_params)
    lowest, epochs = stopped_early(phase, best, settings.epochs, budget, rng)
    values = ", ".join(f"{name} {value:.2g}" for name, value in asdict(best).items())
    account = f"{phase.name} for {epochs} epochs ({values}) to a validation loss of {lowest:.3f}"
    log.info("Trained %s.", account)
    return account


def stopped_early(
    phase: Phase, chosen: Hyperparameters, most_epochs: int, budget: Budget, rng: Rng
) -> tuple[float, int]:
    """One run. Keeps the weights of the lowest validation loss, and returns that and the epochs begun."""
    phase.dropout.p = chosen.dropout
    optimiser = torch.optim.AdamW(
        phase.trained.parameters(), chosen.rate, weight_decay=chosen.weight_decay, fused=True
    )
    lowest, best = phase.validation_loss(), copy.deepcopy(phase.trained.state_dict())
    ticks, epochs, stale_epochs, reported_s = budget.progress(), 0, 0, time.monotonic()
    while epochs < most_epochs and stale_epochs < PATIENCE_EPOCHS and _epoch(phase, optimiser, ticks, rng):
        epochs += 1
        loss = phase.validation_loss()
        stale_epochs = 0 if loss < lowest - LEAST_GAIN else stale_epochs + 1
        if loss < lowest:
            lowest, best = loss, copy.deepcopy(phase.trained.state_dict())
        if time.monotonic() - reported_s >= REPORT_EVERY_S:
            log.info("Training: %s, epoch %d, validation loss %.4f", phase.name, epochs, loss)
            reported_s = time.monotonic()
    phase.trained.load_state_dict(best)
    return lowest, epochs


def _epoch(phase: Phase, optimiser: torch.optim.Optimizer, ticks: Iterator[float], rng: Rng) -> bool:
    """Whether the budget allowed any step of it."""
    has_stepped = False
    phase.dropout.train()
    for indexes, _ in zip(_batches(rng.permutation(phase.count)), ticks, strict=False):
        optimiser.zero_grad()
        torch.autograd.backward(phase.loss(indexes))
        optimiser.step()
        has_stepped = True
    phase.dropout.eval()
    return has_stepped


def _over_all(
    function: Callable[[Tensor], Tensor], pictures: Pictures, alter: Callable[[Image], Image] = np.asarray
) -> Tensor:
    with torch.no_grad(), fast_precision():
        batches = _batches(np.arange(len(pictures)))
        return torch.cat([function(pictures.batch(indexes, alter)[0]).float() for indexes in batches])


def _batches(indexes: Array) -> list[Array]:
    return np.array_split(indexes, math.ceil(len(indexes) / BATCH_SIZE))


def _middle(bounds: tuple[float, float]) -> float:
    return math.sqrt(math.prod(bounds))
