"""Folders of good and of flawed images, with optional masks that say where the flaws are."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from engines.data.labelled.records import (
    PART_WORDS,
    Label,
    LabelledImage,
    LabelledSet,
    images_under,
    spelling,
)
from engines.vision.images import read_samples
from protocol.errors import InputError
from protocol.progress import with_progress
from protocol.records import UNCLASSIFIED

GOOD_FOLDERS = ("good", "clean", "ok", "normal", "flawless", "learn")
# These say that an image is flawed, but not how. Any other folder is named after its class.
FLAWED_FOLDERS = ("flawed", "defective", "bad")
MASK_FOLDERS = ("masks", "ground_truth")
# Marks closer than this in one mask are one flaw.
SAME_FLAW_PX = 32


def read_folders(folder: Path) -> LabelledSet:
    masks: dict[str, list[Path]] = defaultdict(list)
    pictures = []
    for path in images_under(folder):
        names = [name.lower() for name in path.relative_to(folder).parent.parts]
        if set(names) & set(MASK_FOLDERS):
            masks[re.sub(r"_mask\d*$", "", spelling(path.stem))].append(path)
        else:
            pictures.append((path, names))

    images = []
    for path, names in with_progress(pictures, "Reading labels", len(pictures)):
        part = next((PART_WORDS[name] for name in names if name in PART_WORDS), None)
        kind = path.absolute().parent.name
        if kind.lower() in GOOD_FOLDERS:
            images.append(LabelledImage(path, (), part))
            continue
        if kind.lower() in (*PART_WORDS, "images") or not (names or kind.lower() in FLAWED_FOLDERS):
            raise InputError(
                f"Nothing says whether {path} is flawed: give YOLO labels with data.yaml, COCO JSON, "
                "or folders named good/ and flawed/."
            )
        flaw_class = UNCLASSIFIED if kind.lower() in FLAWED_FOLDERS else kind
        own_masks = [mask for mask in masks[spelling(path.stem)] if _belongs(mask, path)]
        labels = [Label(flaw_class, box) for mask in own_masks for box in _boxes(mask)]
        images.append(LabelledImage(path, tuple(labels) or (Label(flaw_class, None),), part))
    classes = sorted({label.flaw_class for image in images for label in image.labels})
    return LabelledSet(tuple(classes), tuple(images))


def _belongs(mask: Path, image: Path) -> bool:
    """Names may repeat between classes, so a mask is under masks/CLASS/, or in a masks/ above its image."""
    if mask.parent.name.lower() in MASK_FOLDERS:
        return image.is_relative_to(mask.parent.parent)
    return spelling(mask.parent.name) == spelling(image.parent.name)


def _boxes(mask_path: Path) -> Iterator[tuple[float, float, float, float]]:
    mask = np.atleast_3d(read_samples(mask_path)).max(axis=2)
    marked = (mask > mask.max() // 2 if mask.max() > 127 else mask > 0).astype(np.uint8)
    grown = cv2.dilate(marked, np.ones((SAME_FLAW_PX,) * 2, np.uint8))
    _, flaw_numbers, statistics, _ = cv2.connectedComponentsWithStats(grown)
    rows, columns = mask.shape
    for number, (x, y, grown_width, grown_height, _) in enumerate(statistics[1:].tolist(), start=1):
        around = np.s_[y : y + grown_height, x : x + grown_width]
        left, top, width, height = cv2.boundingRect(marked[around] * (flaw_numbers[around] == number))
        left, top = x + left, y + top
        yield left / columns, top / rows, (left + width) / columns, (top + height) / rows
