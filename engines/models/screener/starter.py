"""Trains the screener that ships in the package, from scratch, on generated cloth alone.

OMP_NUM_THREADS=1 python -m engines.models.screener.starter
"""

import logging
from pathlib import Path

import cv2
import numpy as np

from engines.models.screener.examples import generated_swatches
from engines.models.screener.infer import SCREENER_NAME
from engines.models.screener.train import train_screener
from engines.models.training import Budget

SEED = 0
SWATCHES = 3000
STEPS = 8000

if __name__ == "__main__":
    logging.basicConfig(level=logging.INFO)
    cv2.setNumThreads(1)
    graph = train_screener(
        generated_swatches(SWATCHES, np.random.default_rng(SEED)), Budget(steps=STEPS), SEED
    )
    (Path(__file__).parents[2] / "starters" / SCREENER_NAME).write_bytes(graph)
