"""The paper's experiment from start to end."""

import logging
import math

import numpy as np

from engines.bundle import Engine
from engines.data.labelled import LabelledSet
from engines.models.autoencoder.teacher import Teacher
from engines.models.detector.architectures import YOLO_BATCH_SIZE
from engines.models.detector.infer import Detector
from engines.models.detector.train import train_detector
from engines.models.training import Budget
from engines.vision.images import read_image
from rollsight.papers.fabric.autoencoder import shrunk, train_screen
from rollsight.papers.fabric.data import PAPERS_CLEAN, PAPERS_FLAWED, PAPERS_TRAINING, Parts
from rollsight.papers.fabric.detecting import CONFIDENCE, detector_figures
from rollsight.papers.fabric.screening import screening_figures
from rollsight.papers.fabric.timing import timing_figures
from rollsight.papers.table import Comparison, Figure

TITLE = "Low Cost Two-Stage Fabric Defect Detection at the Edge"

log = logging.getLogger(__name__)


def train_yolo(engine: Engine, parts: Parts, epochs: int, seed: int) -> Engine:
    steps = epochs * math.ceil(len(parts.training) / YOLO_BATCH_SIZE)
    log.info("Training YOLOv5n for %d steps.", steps)
    labelled = LabelledSet(parts.classes, tuple(parts.training))
    return train_detector(engine, labelled, Budget(steps=steps), "yolov5n", seed)


def compare(parts: Parts, engine: Engine, epochs: int, seed: int, notes: list[str]) -> Comparison:
    """`engine` holds stage 2. `notes` are what the caller did otherwise than the paper."""
    detector, teacher = Detector(engine), Teacher(engine)
    log.info("Testing the detector on %d images.", len(parts.validation))
    detecting = detector_figures(parts.validation, detector)
    clean = np.stack([shrunk(read_image(image.path)) for image in parts.training if not image.labels])
    log.info("Training the base autoencoder on %d clean images.", len(clean))
    base = train_screen(clean, None, epochs, seed)
    log.info("Training the modified autoencoder.")
    modified = train_screen(clean, teacher, epochs, seed)
    log.info("Testing and timing the cascade on %d images.", len(parts.benchmark))
    screening, threshold = screening_figures(parts.benchmark, base, modified)
    timing = timing_figures(
        [image.path for image in parts.benchmark],
        lambda image: modified.score(image) >= threshold,
        lambda image: detector.detect(image, CONFIDENCE),
    )
    flawed = sum(bool(image.labels) for image in parts.benchmark)
    counts = [
        ("Training images", PAPERS_TRAINING, len(parts.training)),
        ("Validation images", 202, len(parts.validation)),
        ("Benchmark: flawed images", PAPERS_FLAWED, flawed),
        ("Benchmark: clean images", PAPERS_CLEAN, len(parts.benchmark) - flawed),
    ]
    return Comparison(
        TITLE,
        [*(Figure(*count, ",.0f") for count in counts), *screening, *detecting, *timing],
        [
            *parts.notes,
            *notes,
            "As in the paper, the threshold is chosen on the benchmark, so the modified autoencoder's recall "
            "is 100% by construction. The rows at the reference threshold are the fair test.",
            "The paper's speeds are a Jetson Nano's, in FP16. These are this CPU's, one thread a stage.",
        ],
    )
