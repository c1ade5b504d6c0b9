"""Trains a classifier on pictures with one class each, within a budget."""

import logging
import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import msgspec
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from engines.arrays import Array, Image
from engines.bundle import Engine
from engines.data.classed import Examples
from engines.data.noise import Rng
from engines.models.classifier import networks
from engines.models.classifier.architectures import VARIANTS, Architecture, Settings
from engines.models.classifier.augment import varied_batches
from engines.models.classifier.dual_fusion import SIDE_PX, DualFusionNet
from engines.models.classifier.infer import Classified, classify, with_classifier
from engines.models.classifier.likeness import Likeness, Texture
from engines.models.classifier.pictures import Pictures, check_trainable, load_pictures
from engines.models.classifier.spec import ClassifierSpec
from engines.models.training import Budget, adamw, export_onnx, fit
from protocol.errors import InputError

BATCH_SIZE = 8
LABEL_SMOOTHING = 0.05
# The learning rates of the trunk and of the head.
RATES = {Architecture.SMALL: (1e-3, 3e-3), Architecture.TINY: (4e-3, 4e-3)}
# The most of the minutes that remembering pictures may take.
LIKENESS_SHARE = 0.4
# The paper validates on a tenth of the training pictures.
VALIDATION_FOLDS = 10
# The cut-off is lowered until it flags this share of so many flawed training pictures.
LEAST_RECALL, CHECKED_PICTURES = 0.9, 40
# Proving the engine, writing it, and ending the process.
CLOSING_S = 3.0

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Trained:
    network: nn.Module
    spec: ClassifierSpec
    # How it was made.
    account: str

    def classify(self, image: Image) -> Classified:
        """As its engine would."""
        return classify(self._run, self.spec, image)

    def _run(self, *inputs: Array) -> list[Array]:
        with torch.no_grad():
            return [output.numpy() for output in self.network(torch.from_numpy(inputs[0]))]

    def packed(self, engine: Engine) -> Engine:
        graph = export_onnx(self.network, torch.zeros(1, 3, *self.spec.shape), ("logits", "maps"), False)
        return with_classifier(engine, graph, self.spec, self.account)


class _Fitted(NamedTuple):
    architecture: Architecture
    network: nn.Module
    pictures: Pictures
    # Of the pictures with these indexes, with no help from having remembered them.
    logits_of: Callable[[Array], Tensor]
    how: str


def train_classifier(
    engine: Engine,
    examples: Examples,
    budget: Budget,
    architecture: str = "small",
    seed: int = 0,
    settings: Settings = Settings(),  # noqa: B008
) -> Engine:
    """The engine with a new classifier. A set's valid and test parts are left for `evaluate`."""
    training = examples.for_training()
    check_trainable(training)
    return train_network(training, budget, Architecture(architecture), seed, settings).packed(engine)


def train_network(
    examples: Examples, budget: Budget, architecture: Architecture, seed: int, settings: Settings
) -> Trained:
    """On all of the examples. It ends in time for the network to be packed and written."""
    torch.manual_seed(seed)
    rng = np.random.default_rng(seed)
    train = _train_paper if architecture in VARIANTS else _train_light
    architecture, network, pictures, logits_of, how = train(examples, budget, architecture, settings, rng)
    spec = msgspec.structs.replace(
        pictures.spec, cut_off=_cut_off(pictures, logits_of, rng), architecture=architecture.value
    )
    return Trained(
        network, spec, f"{architecture.value} classifier on {len(pictures)} pictures, seed {seed}: {how}"
    )


def _train_light(
    examples: Examples, budget: Budget, architecture: Architecture, settings: Settings, rng: Rng
) -> _Fitted:
    pictures = load_pictures(examples, settings.side_px, settings.shape)
    is_flaw = [name != examples.good_class for name in pictures.spec.classes]
    texture = None
    if architecture is Architecture.SMALL:
        try:
            network, texture = networks.small(is_flaw), Texture()
        except InputError as error:
            log.warning("%s Training the tiny classifier instead, which is far less accurate.", error)
    if texture is None:
        architecture, network = Architecture.TINY, networks.tiny(is_flaw)
    whole: nn.Module = network.to(memory_format=torch.channels_last)
    weight, left_out = 1.0, torch.zeros(len(pictures), 1)
    if texture is not None:
        likeness = Likeness(texture, pictures, budget.share(LIKENESS_SHARE))
        # Where likeness is all but always right, the network has half a say.
        weight, left_out = 1 - likeness.skill / 2, likeness.left_out
        whole = networks.Together([networks.Mirrored(network, weight), likeness])
    batches, weights = varied_batches(pictures, BATCH_SIZE, rng), pictures.class_weights()

    def batch_loss(_progress: float) -> Tensor:
        inputs, targets, labels = next(batches)
        logits = network(inputs)[0]
        losses = functional.cross_entropy(logits, targets, reduction="none", label_smoothing=LABEL_SMOOTHING)
        # By picture. The loss's own weights would make a rare class pull on every smoothed target.
        return (weights[labels] * losses).mean()

    def logits_of(indexes: Array) -> Tensor:
        logits: Tensor = network(pictures.batch(indexes)[0])[0]
        return weight * logits + left_out[indexes]

    trunk_rate, head_rate = RATES[architecture]
    optimiser = adamw({network.trunk: trunk_rate, network.head: head_rate})
    steps = fit(network, optimiser, batch_loss, _leaving_the_ending(budget, whole, pictures.spec, settings))
    return _Fitted(architecture, whole, pictures, logits_of, f"{steps} steps")


def _train_paper(
    examples: Examples, budget: Budget, architecture: Architecture, settings: Settings, rng: Rng
) -> _Fitted:
    # These bring in scikit-learn and Optuna, which would cost the default seconds of its minutes.
    from engines.models.classifier.folds import fewest_groups, folds
    from engines.models.classifier.paper_training import train_in_two_phases

    pictures = load_pictures(examples, settings.side_px or SIDE_PX, settings.shape, square=True)
    groups, name = fewest_groups(examples)
    if groups < 2:
        raise InputError(f"Early stopping needs two groups or more in each class; {name!r} has one.")
    training, valid = map(
        pictures.picked, folds(examples, min(VALIDATION_FOLDS, groups), int(rng.integers(2**32)))[0]
    )
    network = DualFusionNet(len(pictures.spec.classes), VARIANTS[architecture], settings)
    budget = _leaving_the_ending(budget, network, pictures.spec, settings)
    how = train_in_two_phases(network, training, valid, settings, budget, rng)
    return _Fitted(
        architecture, network, training, lambda indexes: network.logits(training.batch(indexes)[0]), how
    )


def _leaving_the_ending(
    budget: Budget, network: nn.Module, spec: ClassifierSpec, settings: Settings
) -> Budget:
    """A rehearsal of the ending shows how long to leave for it, and that it will work."""
    if budget.steps is not None or math.isinf(budget.minutes):
        return budget
    began_s = time.monotonic()
    network.eval()
    if settings.is_packed:
        Trained(network, spec, "rehearsal").packed(Engine.empty())
    packed_s = time.monotonic()
    with torch.no_grad():
        network(torch.zeros(1, 3, *spec.shape))
    # The last step may have only just begun, and a picture in it costs about three of these passes.
    passes = CHECKED_PICTURES + 3 * 2 * BATCH_SIZE
    return budget.keeping_back(3 * (packed_s - began_s) + passes * (time.monotonic() - packed_s) + CLOSING_S)


def _cut_off(pictures: Pictures, logits_of: Callable[[Array], Tensor], rng: Rng) -> float:
    """A half, unless that passes flaws that it was trained on: a half-trained network must err to rejects."""
    spec = pictures.spec
    if spec.good_class is None:
        log.warning(
            "No class is known to be the good one, so every piece will be defective. Name it with --good."
        )
        return spec.cut_off
    good = spec.classes.index(spec.good_class)
    flawed = rng.permutation(np.flatnonzero(pictures.labels != good))[:CHECKED_PICTURES]
    with torch.no_grad():
        scores = [1 - logits_of(index).softmax(1)[0, good].item() for index in flawed[:, None]]
    needed = float(np.quantile(scores, 1 - LEAST_RECALL, method="lower"))
    if needed >= spec.cut_off:
        return spec.cut_off
    log.warning(
        "The classifier passes flaws that it was trained on, so its cut-off is lowered to %.2f, and it will "
        "reject good pieces too. It needs more minutes, or its labels checked.",
        needed,
    )
    # Just under it, so that rounding cannot pass that picture.
    return needed * 0.999
