"""A segmenter's accuracy on photographs that it never saw, and its speed beside the Attention U-Net.

python -m benchmarks.segmenter accuracy DATA [--folds 0 1 2 3 4] [any option of `train segmenter`]
python -m benchmarks.segmenter speed ENGINE... --image PICTURE
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from engines.bundle import Engine
from engines.data.masked import MaskedImage, MaskedSet, read_masked, write_masked
from engines.evaluate.masks import confusions, mask_figures
from engines.predict import Predictor
from engines.vision.images import read_image

FOLDS = 5
FRAME_SHAPE = (480, 640)
ROUNDS = 7


def accuracy(data: Path, folds: Sequence[int], options: Sequence[str], keep: Path | None) -> None:
    """Every fifth image, in name order, is a fold. The folds' pixels are pooled."""
    masked = read_masked([data])
    numbered = [replace(each, name=str(number)) for number, each in enumerate(masked.images)]
    tested: list[MaskedImage] = []
    normal, dim = [], []
    for fold in folds:
        held_out = MaskedSet(masked.classes, tuple(numbered[fold::FOLDS]))
        with tempfile.TemporaryDirectory() as folder:
            write_masked(
                Path(folder), masked.classes, (each for each in numbered if int(each.name) % FOLDS != fold)
            )
            out = (keep or Path(folder)) / f"fold-{fold}.engine"
            command = ["train", "segmenter", folder, "--out", str(out), *options]
            subprocess.run([sys.executable, "-m", "rollsight", *command], check=True)
            engine = Engine.load(out)
        print(engine.manifest.origin[0])
        tested += held_out.images
        normal += confusions(Predictor(engine), held_out, low_light=False)
        dim += confusions(Predictor(engine), held_out, low_light=True)
        for light, tables in (("normal", normal), ("low", dim)):
            figures = mask_figures(MaskedSet(masked.classes, tuple(tested)), tables)
            by_class = ", ".join(f"{name} {each.iou.value:.2f}" for name, each in figures.classes.items())
            mean = f"{figures.mean_iou.value:.3f} [{figures.mean_iou.low:.3f}, {figures.mean_iou.high:.3f}]"
            print(f"{len(tested)} images, {light} light: mean IoU {mean}; {by_class}", flush=True)


def speed(engines: Sequence[Path], image: Path) -> None:
    """From a decoded frame to its mask and flaws, on one core, taking turns."""
    cv2.setNumThreads(1)
    picture = read_image(image)
    margins = [(0, side_px) for side_px in FRAME_SHAPE] + [(0, 0)] * (picture.ndim - 2)
    frame = np.ascontiguousarray(np.pad(picture, margins, "symmetric")[: FRAME_SHAPE[0], : FRAME_SHAPE[1]])
    squeezed = np.asarray(cv2.resize(frame, (256, 256), interpolation=cv2.INTER_AREA), np.uint8)
    runs: dict[str, Callable[[], object]] = {}
    for path in engines:
        predictor = Predictor(Engine.load(path))
        runs[f"{path}, 640 x 480"] = partial(predictor.predict, frame)
        runs[f"{path}, squeezed to 256 x 256"] = partial(predictor.predict, squeezed)
    times_ms: dict[str, list[float]] = {name: [] for name in runs}
    for _ in range(ROUNDS):
        for name, run in runs.items():
            began_s = time.perf_counter()
            run()
            times_ms[name].append(1000 * (time.perf_counter() - began_s))
    for name, each in times_ms.items():
        print(f"{statistics.median(each):8.1f} ms  {name}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=["accuracy", "speed"])
    parser.add_argument("paths", type=Path, nargs="+")
    parser.add_argument("--folds", type=int, nargs="+", default=range(FOLDS))
    parser.add_argument("--keep", type=Path, help="A folder for the folds' engines.")
    parser.add_argument("--image", type=Path)
    arguments, train_options = parser.parse_known_args()
    if arguments.measure == "accuracy":
        accuracy(arguments.paths[0], arguments.folds, train_options, arguments.keep)
    else:
        speed(arguments.paths, arguments.image)
