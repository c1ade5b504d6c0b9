"""YOLO folders: a list of class names, and a text file of boxes for each image."""

import logging
from pathlib import Path, PureWindowsPath

import msgspec
import numpy as np

from engines.data.labelled.records import (
    Label,
    LabelledImage,
    LabelledSet,
    Part,
    box_within_image,
    checked_class_names,
    files_under,
    part_named_in,
    spelling,
)
from engines.vision.images import images_among
from protocol.errors import InputError
from protocol.files import read_text

NAME_FILES = ("data.yaml", "data.yml", "dataset.yaml", "obj.names", "_darknet.labels", "classes.txt")
# Tools round, and let boxes hang over the edge; far beyond that, the numbers must be pixels.
LARGEST_SHARE = 1.5
MOST_LISTING_BYTES = 50_000_000

log = logging.getLogger(__name__)


class _Description(msgspec.Struct):
    names: list[str | int] | dict[int, str | int]


def find_names_file(folder: Path) -> Path | None:
    """In the folder; or above it, where it is one part of a set; or in one of its parts."""
    folder = folder.resolve()
    places = [folder]
    while places[-1].name.lower() == "images" or part_named_in([places[-1].name]):
        places.append(places[-1].parent)
    places += sorted(path for path in folder.iterdir() if path.is_dir())
    for place in places:
        files = {path.name.lower(): path for path in place.glob("*.*")}
        if name := next((name for name in NAME_FILES if name in files), None):
            return files[name]
    return None


def read_class_names(path: Path) -> tuple[str, ...]:
    """From the `names` of a YAML file, or from a text file with one name a line."""
    if path.suffix.lower() in (".yaml", ".yml"):
        return class_names_in_yaml(read_text(path), str(path))
    return checked_class_names(read_text(path).strip().splitlines(), str(path))


def class_names_in_yaml(text: str, where: str) -> tuple[str, ...]:
    try:
        names = msgspec.yaml.decode(text, type=_Description, strict=False).names
    except msgspec.DecodeError as error:
        raise InputError(
            f"Cannot read the class names in {where}: {' '.join(str(error).split())}."
        ) from error
    if isinstance(names, dict):
        names = [names.get(index, "") for index in range(len(names))]
    return checked_class_names(map(str, names), where)


def read_yolo(folder: Path, names_file: Path) -> LabelledSet:
    """The paths in `data.yaml` are ignored: exports get them wrong, and the folders say the same."""
    classes = read_class_names(names_file)
    listed_parts = _listed_parts(folder)
    files = files_under(folder)
    texts = _text_files(folder, files)
    label_files = {path: _label_file(path, texts) for path in images_among(files)}
    unlabelled = [path for path, label_file in label_files.items() if label_file is None]
    if len(unlabelled) == len(label_files):
        raise InputError(f"{folder} has no image with a YOLO label file, beside it or under labels/.")
    if unlabelled:
        log.warning(
            "%d images, such as %s, have no label file: taken as flawless.", len(unlabelled), unlabelled[0]
        )
    images = [
        LabelledImage(
            path,
            _read_labels(label_file, classes) if label_file else (),
            part_named_in(path.relative_to(folder).parent.parts) or listed_parts.get(spelling(path.name)),
        )
        for path, label_file in label_files.items()
    ]
    return LabelledSet(classes, tuple(images))


def _listed_parts(folder: Path) -> dict[str, Part]:
    """By image name, from lists such as `train.txt`, which may have been written on Windows."""
    return {
        spelling(PureWindowsPath(line.strip()).name): part
        for listing in sorted(folder.glob("[!.]*.[tT][xX][tT]"))
        if (part := part_named_in([listing.stem]))
        for line in read_text(listing, MOST_LISTING_BYTES).splitlines()
    }


def _text_files(folder: Path, files: list[Path]) -> dict[str, Path]:
    """By their `spelling`. Where the folder is an images/ or is in one, the labels/ beside that count too."""
    for above in (folder.absolute(), *folder.absolute().parents):
        if above.name.lower() == "images":
            beside = [path for path in above.parent.glob("*") if path.name.lower() == "labels"]
            files = files + [file for labels in beside for file in files_under(labels)]
    return {spelling(path.absolute()): path for path in files if path.suffix.lower() == ".txt"}


def _label_file(image: Path, texts: dict[str, Path]) -> Path | None:
    image = Path(spelling(image.absolute()))
    apart = [
        above.with_name("labels") / image.parent.relative_to(above)
        for above in image.parents
        if above.name == "images"
    ]
    # Windows hides the suffix that a file already has.
    names = (f"{image.stem}.txt", f"{image.name}.txt", f"{image.stem}.txt.txt")
    wanted = (str(folder / name) for folder in (*apart, image.parent) for name in names)
    return next((texts[name] for name in wanted if name in texts), None)


def _read_labels(path: Path, classes: tuple[str, ...]) -> tuple[Label, ...]:
    lines = enumerate(read_text(path).splitlines(), start=1)
    return tuple(_label(line, classes, f"{path}, line {number}") for number, line in lines if line.strip())


def _label(line: str, classes: tuple[str, ...], where: str) -> Label:
    """A class's number, then a box's centre and size or an outline's corners, maybe with decimal commas."""
    malformed = InputError(f"{where}: expected `class x y width height`, not {line.strip()[:60]!r}.")
    try:
        index, *values = (float(word) for word in line.replace(",", ".").split())
    except ValueError as error:
        raise malformed from error
    if len(values) < 4 or len(values) % 2:
        raise malformed
    if not (index.is_integer() and 0 <= index < len(classes)):
        raise InputError(f"{where}: class {index:g} is not among the {len(classes)} named, counting from 0.")
    points = np.array(values).reshape(-1, 2)
    if not (np.abs(points) <= LARGEST_SHARE).all():
        raise InputError(f"{where}: positions must be shares of the image from 0 to 1, not pixels.")
    if len(points) == 2:
        edges = np.hstack([points[0] - points[1] / 2, points[0] + points[1] / 2])
    else:
        edges = np.hstack([points.min(axis=0), points.max(axis=0)])
    return Label(classes[int(index)], box_within_image(edges, where))
