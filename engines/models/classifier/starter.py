"""Trains the classifier that ships in the package, from scratch, on generated zippers alone.

OMP_NUM_THREADS=1 python -m engines.models.classifier.starter
"""

import logging
from collections import Counter
from itertools import cycle

import cv2
import numpy as np

from engines.arrays import Image
from engines.bundle import Engine
from engines.data.classed import Example, Examples
from engines.data.noise import Rng
from engines.data.zippers import FLAWS, GOOD, generated_zipper
from engines.models.classifier.architectures import Settings
from engines.models.classifier.infer import Classifier
from engines.models.classifier.spec import GRAPH_NAME
from engines.models.classifier.train import train_classifier
from engines.models.training import Budget
from engines.pieces.starters import keep_starter
from engines.vision.survey import grey_of

SEED = 0
STEPS = 3000
ZIPPERS, UNSEEN_ZIPPERS = 1200, 600
SIDE_PX = 192
# Tests and the demo draw small seeds.
FIRST_ZIPPER = 1_000_000
# Of belt on each side. A station cuts its picture close around the piece, and a triggered camera does not.
MARGINS_PX = (3, 45)
_TAPE_LEVELS_UNDER = 110


def _cut_out(image: Image, rng: Rng) -> Image:
    x, y, width, height = cv2.boundingRect((grey_of(image) < _TAPE_LEVELS_UNDER).view(np.uint8))
    top, bottom, left, right = rng.integers(*MARGINS_PX) + rng.integers(4, size=4)
    return image[max(0, y - top) : y + height + bottom, max(0, x - left) : x + width + right]


def generated_examples(first: int, count: int) -> list[Example]:
    """A third are good."""
    return [
        Example(_cut_out(generated_zipper(seed, flaw), np.random.default_rng(seed)), flaw or GOOD)
        for seed, flaw in zip(range(first, first + count), cycle((None, None, *FLAWS)))
    ]


if __name__ == "__main__":
    logging.basicConfig(level=logging.INFO)
    cv2.setNumThreads(1)
    examples = Examples(generated_examples(FIRST_ZIPPER, ZIPPERS), GOOD)
    starter = train_classifier(Engine.empty(), examples, Budget(steps=STEPS), "tiny", SEED, Settings(SIDE_PX))
    keep_starter(GRAPH_NAME, starter.files[GRAPH_NAME], starter.manifest.classifier)
    classifier, unseen = Classifier(starter), generated_examples(FIRST_ZIPPER + ZIPPERS, UNSEEN_ZIPPERS)
    named = Counter((each.label, classifier.classify(each.read()).label) for each in unseen)
    for (drawn, called), count in sorted(named.items()):
        print(f"{drawn} called {called}: {count}")
