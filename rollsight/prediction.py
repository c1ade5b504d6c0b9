"""Wires `rollsight predict`: files in, JSON lines and masks out."""

import json
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import msgspec
import numpy as np

from engines.bundle import Engine
from engines.cores import usable_cores
from engines.predict import Prediction, Predictor
from engines.runtimes.device import Device
from engines.vision.heat_map import heat_overlay
from engines.vision.images import ImageError, list_images, read_image
from protocol.errors import InputError
from protocol.piece.areas import Areas, measure
from protocol.progress import with_progress
from protocol.recipe import Sensitivity
from protocol.roll.profile import Profile

# Fills the mask of an image that could not be judged, so that it does not read as clean.
UNINSPECTED_INDEX = 255


def _image_paths(given: Sequence[Path]) -> list[Path]:
    paths = []
    for path in given:
        if not path.exists():
            raise InputError(f"There is no file or folder {path}.")
        found = list_images(path) if path.is_dir() else [path]
        if not found:
            raise InputError(f"The folder {path} has no PNG, JPEG, TIFF or BMP images.")
        paths += found
    return paths


def _prepare_folder(folder: Path, paths: Sequence[Path]) -> None:
    stem, count = Counter(path.stem for path in paths).most_common(1)[0]
    if count > 1:
        raise InputError(
            f"{count} images are named {stem}, so their pictures in {folder} would overwrite each other."
        )
    if folder.resolve() in {path.parent.resolve() for path in paths}:
        raise InputError(f"Pictures in {folder} would overwrite the images there. Choose another folder.")
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot make the folder {folder}: {error.strerror}.") from error


def _mask_png(prediction: Prediction, shape: tuple[int, ...], classes: Sequence[str]) -> bytes:
    if prediction.mask is not None:
        return cv2.imencode(".png", prediction.mask)[1].tobytes()
    mask = np.full(shape[:2], UNINSPECTED_INDEX if prediction.uninspected_reason else 0, np.uint8)
    for defect in reversed(prediction.defects):
        x0, y0, x1, y1 = defect.box
        mask[y0:y1, x0:x1] = 1 + classes.index(defect.flaw_class)
    return cv2.imencode(".png", mask)[1].tobytes()


def _areas(prediction: Prediction, classes: Sequence[str], mm_per_px: float | None) -> Areas | None:
    if (mask := prediction.mask) is None:
        return None
    counts = np.bincount(mask[mask > 0])[1:].tolist()
    px_by_class = {name: px for name, px in zip(classes, counts, strict=False) if px}
    areas = measure(px_by_class, prediction.leather_px or mask.size, mm_per_px, Profile())
    return msgspec.structs.replace(areas, passed=False) if prediction.doubt else areas


def _json_line(path: Path, prediction: Prediction, areas: Areas | None = None) -> str:
    line: dict[str, object] = {
        "image": path.name,
        "path": str(path),
        "score": None if prediction.score is None else round(prediction.score, 5),
        "defective": bool(prediction.defects),
        "label": prediction.label or (prediction.defects[0].flaw_class if prediction.defects else "good"),
        "defects": [
            {"class": defect.flaw_class, "score": round(defect.score, 5), "box": list(defect.box)}
            for defect in prediction.defects
        ],
    }
    if prediction.probabilities:
        line["probabilities"] = {name: round(chance, 5) for name, chance in prediction.probabilities.items()}
    if areas:
        line["areas"] = msgspec.to_builtins(areas)
    if prediction.doubt:
        line["reason"] = prediction.doubt
    if prediction.uninspected_reason:
        line |= {"defective": None, "label": "uninspected", "reason": prediction.uninspected_reason}
    return json.dumps(line)


def run_prediction(
    engine_path: Path,
    given: Sequence[Path],
    sensitivity: Sensitivity,
    mm_per_px: float | None,
    min_score: float | None,
    masks_folder: Path | None,
    heat_folder: Path | None,
    device: Device,
) -> None:
    engine, paths = Engine.load(engine_path).on(device), _image_paths(given)
    if heat_folder and not engine.manifest.classifier:
        raise InputError(f"--grad-cam needs a classifier, and {engine_path} has none.")
    for folder in filter(None, (masks_folder, heat_folder)):
        _prepare_folder(folder, paths)
    predictor = Predictor(engine, sensitivity, mm_per_px, min_score)
    classes = predictor.classes

    def judge(path: Path) -> str:
        try:
            image = read_image(path)
        except ImageError as error:
            return _json_line(path, Prediction(None, uninspected_reason=str(error)))
        prediction = predictor.predict(image)
        if masks_folder:
            (masks_folder / f"{path.stem}.png").write_bytes(_mask_png(prediction, image.shape, classes))
        if heat_folder and prediction.heat is not None:
            shown = heat_overlay(image, prediction.heat)
            (heat_folder / f"{path.stem}.jpg").write_bytes(cv2.imencode(".jpg", shown)[1].tobytes())
        return _json_line(path, prediction, _areas(prediction, classes, predictor.mm_per_px))

    cv2.setNumThreads(1)
    pool = ThreadPoolExecutor(usable_cores())
    try:
        for line in with_progress(pool.map(judge, paths), "Judging images", len(paths)):
            print(line, flush=True)
    finally:
        pool.shutdown(cancel_futures=True)
