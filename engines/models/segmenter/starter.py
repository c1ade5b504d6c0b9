"""Trains the segmenter that ships in the package, from scratch, on generated leather alone.

OMP_NUM_THREADS=1 python -m engines.models.segmenter.starter
"""

import logging

import cv2
import numpy as np

from engines.bundle import Engine
from engines.data.leather import CLASSES, TAN, leather_swatch, random_finish
from engines.data.masked import MaskedImage, MaskedSet
from engines.models.segmenter.spec import GRAPH_NAME
from engines.models.segmenter.train import train_segmenter
from engines.models.training import Budget
from engines.pieces.starters import keep_starter

SEED = 0
STEPS = 2500
SWATCHES = 800
# Tests and the demo draw small seeds.
FIRST_SWATCH = 1_000_000


def generated_set() -> MaskedSet:
    """A quarter of it is the demo's leather."""
    rng = np.random.default_rng(SEED)
    images = []
    for number in range(SWATCHES):
        finish = random_finish(rng) if number % 4 else TAN
        images.append(MaskedImage(str(number), *leather_swatch(FIRST_SWATCH + number, 256, 2, finish)))
    return MaskedSet(CLASSES, tuple(images))


if __name__ == "__main__":
    logging.basicConfig(level=logging.INFO)
    cv2.setNumThreads(1)
    starter = train_segmenter(Engine.empty(), generated_set(), Budget(steps=STEPS), "tiny", SEED)
    keep_starter(GRAPH_NAME, starter.files[GRAPH_NAME], starter.manifest.segmenter)
