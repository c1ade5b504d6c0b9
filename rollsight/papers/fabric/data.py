"""The paper's three parts of the data set dfab, from Roboflow's export of it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from engines.data.labelled import LabelledImage, read_labelled
from protocol.errors import InputError

# The paper's sections 5.1 and 5.3.
PAPERS_TRAINING, PAPERS_FLAWED, PAPERS_CLEAN = 3_939, 20, 229
FEWEST_OF_A_KIND = 2
# So that a small set keeps most of its images for training.
LARGEST_DRAWN_SHARE = 0.25
FEWEST_CLEAN_FOR_TRAINING = 4

Images = Sequence[LabelledImage]


@dataclass(frozen=True)
class Parts:
    classes: tuple[str, ...]
    training: Images
    # For the detector.
    validation: Images
    # For stage 1 and the timings.
    benchmark: Images
    notes: list[str]


def read_parts(folder: Path, seed: int) -> Parts:
    labelled = read_labelled([folder])
    training, validation, benchmark = (labelled.of_parts(part) for part in ("train", "valid", "test"))
    if not (training and any(image.labels for image in validation)):
        raise InputError(
            f"{folder} is not laid out as Roboflow exports dfab: it needs data.yaml, train/ and valid/, "
            "with boxes in both."
        )
    notes = []
    if len({bool(image.labels) for image in benchmark}) < 2:
        benchmark = _drawn_benchmark(training, seed)
        notes.append(
            "The paper does not list its 249 benchmark images, and there is no test/ with flawed and clean "
            f"images, so {len(benchmark)} were drawn from train/ and not trained on. "
            "Any generated image among them flatters the figures."
        )
    tested = {image.photograph for image in (*validation, *benchmark)}
    training = tuple(image for image in training if image.photograph not in tested)
    if (clean := sum(not image.labels for image in training)) < FEWEST_CLEAN_FOR_TRAINING:
        raise InputError(
            f"The autoencoder learns from images with no box, and {folder} leaves only {clean} in train/."
        )
    return Parts(labelled.classes, training, validation, benchmark, notes)


def _drawn_benchmark(training: Images, seed: int) -> tuple[LabelledImage, ...]:
    """As many flawed and clean photographs as the paper's, or a quarter of those that there are."""
    rng = np.random.default_rng(seed)
    photographs = {image.photograph: image for image in training}.values()
    drawn = []
    for flawed, papers_count in ((True, PAPERS_FLAWED), (False, PAPERS_CLEAN)):
        alike = [image for image in photographs if bool(image.labels) == flawed]
        count = min(papers_count, max(FEWEST_OF_A_KIND, round(len(alike) * LARGEST_DRAWN_SHARE)))
        drawn += [alike[index] for index in rng.permutation(len(alike))[:count]]
    return tuple(drawn)
