"""What every reader of labelled images returns."""

import glob
import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from engines.arrays import Array
from engines.vision.images import images_among
from protocol.errors import InputError

Part = Literal["train", "valid", "test"]

PART_WORDS: dict[str, Part] = {
    "train": "train",
    "training": "train",
    "learn": "train",
    "val": "valid",
    "valid": "valid",
    "validation": "valid",
    "test": "test",
}
# Where a Mac, a Synology share and Windows keep copies and thumbnails.
_CLUTTER = {"__MACOSX", "@eaDir", "$RECYCLE.BIN"}
# Unprintable, but part of how Persian and Hindi are spelt.
_JOINERS = re.compile("[\u200c\u200d]")


class Label(NamedTuple):
    flaw_class: str
    # x0, y0, x1, y1 as shares of the upright image's width and height. None if only the image is labelled.
    box: tuple[float, float, float, float] | None


@dataclass(frozen=True)
class LabelledImage:
    path: Path
    # Empty for flawless material.
    labels: tuple[Label, ...]
    # None in a set that is not split.
    part: Part | None

    @property
    def photograph(self) -> str:
        """The same for all of Roboflow's altered copies of one photograph."""
        return self.path.name.partition(".rf.")[0] if ".rf." in self.path.name else str(self.path)

    def located(self, rows: int, columns: int) -> tuple[list[str], Array]:
        """The classes of the flaws that have a box, and those boxes (n, 4) in pixels."""
        boxed = [label for label in self.labels if label.box is not None]
        shares = np.array([label.box for label in boxed], float).reshape(-1, 4)
        return [label.flaw_class for label in boxed], shares * [columns, rows, columns, rows]


@dataclass(frozen=True)
class LabelledSet:
    classes: tuple[str, ...]
    images: tuple[LabelledImage, ...]

    def of_parts(self, *parts: Part | None) -> tuple[LabelledImage, ...]:
        return tuple(image for image in self.images if image.part in parts)


def part_named_in(names: Iterable[str]) -> Part | None:
    """The part that the first of these names to name one does, as `obj_train_data` and `val2017` do."""
    words = (word for name in names for word in re.findall("[a-z]+", name.lower()))
    return next((PART_WORDS[word] for word in words if word in PART_WORDS), None)


def files_under(folder: Path) -> list[Path]:
    """All at any depth, through links too, but for what is hidden or clutter."""
    # pathlib's own glob does not follow links.
    names = map(Path, glob.glob("**/*.*", root_dir=folder, recursive=True))  # noqa: PTH207
    return sorted(folder / name for name in names if not _CLUTTER.intersection(name.parts))


def images_under(folder: Path) -> list[Path]:
    return images_among(files_under(folder))


def spelling(name: Path | str) -> str:
    """Names that Windows or a Mac takes for the same file are equal in this form."""
    return unicodedata.normalize("NFC", str(name)).casefold()


def checked_class_names(names: Iterable[str], where: str) -> tuple[str, ...]:
    classes = tuple(unicodedata.normalize("NFC", name.strip()) for name in names)
    if (
        not classes
        or len(set(classes)) < len(classes)
        or not all(name and _JOINERS.sub("", name).isprintable() for name in classes)
    ):
        raise InputError(
            f"{where} must give each class, from 0 up, a name of its own; it gives {list(classes)}."
        )
    return classes


def box_within_image(edges: Array, where: str) -> tuple[float, float, float, float]:
    """x0, y0, x1, y1 as shares, trimmed to the image, since labelling tools let a box hang over its edge."""
    x0, y0, x1, y1 = (float(edge) for edge in edges.clip(0, 1))
    if not (x0 < x1 and y0 < y1):
        raise InputError(f"{where}: the box is empty, or lies outside the image.")
    return x0, y0, x1, y1
