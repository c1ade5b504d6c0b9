"""COCO JSON: a file of images, categories and boxes for each part of a set."""

from collections import defaultdict
from pathlib import Path, PureWindowsPath

import msgspec
import numpy as np

from engines.arrays import Array
from engines.data.labelled.records import (
    Label,
    LabelledImage,
    LabelledSet,
    Part,
    box_within_image,
    checked_class_names,
    images_under,
    part_named_in,
    spelling,
)
from engines.vision.images import stored_as
from protocol.errors import InputError
from protocol.files import read_text

MOST_BYTES = 200_000_000


class _Image(msgspec.Struct):
    id: int | str
    file_name: str
    width: float
    height: float


class _Category(msgspec.Struct):
    id: int | str
    name: str


class _Annotation(msgspec.Struct):
    image_id: int | str
    category_id: int | str
    # Left, top, width and height, in pixels.
    bbox: tuple[float, float, float, float]


class _Document(msgspec.Struct):
    images: list[_Image]
    categories: list[_Category]
    annotations: list[_Annotation]


def find_coco_files(folder: Path) -> list[Path]:
    candidates = sorted(
        path for depth in ("", "*/") for path in folder.glob(f"{depth}[!.]*.[jJ][sS][oO][nN]")
    )
    return [path for path in candidates if '"annotations"' in read_text(path, MOST_BYTES)]


def read_coco(path: Path, root: Path) -> LabelledSet:
    """One file, whose images lie somewhere under `root`."""
    try:
        document = msgspec.json.decode(read_text(path, MOST_BYTES), type=_Document, strict=False)
    except msgspec.DecodeError as error:
        raise InputError(f"{path} is not COCO JSON: {error}.") from error
    # Roboflow lists the project itself as a category, with no boxes.
    used = {annotation.category_id for annotation in document.annotations}
    names = {
        category.id: checked_class_names([category.name], str(path))[0]
        for category in document.categories
        if category.id in used
    }
    annotations: dict[int | str, list[_Annotation]] = {image.id: [] for image in document.images}
    if len(annotations) < len(document.images):
        raise InputError(f"{path} gives two images the same id.")
    for annotation in document.annotations:
        if annotation.image_id not in annotations or annotation.category_id not in names:
            raise InputError(
                f"{path} has a box with image_id {annotation.image_id!r} and category_id "
                f"{annotation.category_id!r}, but does not list both."
            )
        annotations[annotation.image_id].append(annotation)

    part = part_named_in([path.stem, *path.relative_to(root).parent.parts])
    files_by_name = defaultdict(list)
    for file in images_under(root):
        files_by_name[spelling(file.name)].append(file)
    images = []
    for image in document.images:
        file = _locate(image.file_name, path, part, files_by_name)
        turn = _ignored_turn(image, file) if annotations[image.id] else None
        labels = [
            Label(
                names[each.category_id], box_within_image(_edges(each, image, turn), f"{path}, {file.name}")
            )
            for each in annotations[image.id]
        ]
        images.append(LabelledImage(file, tuple(labels), part))
    return LabelledSet(tuple(names.values()), tuple(images))


def _locate(file_name: str, document: Path, part: Part | None, files_by_name: dict[str, list[Path]]) -> Path:
    """Tools disagree on what `file_name` is relative to, so take the one file that fits it best."""
    wanted = PureWindowsPath(file_name).parts

    def fit(file: Path) -> tuple[bool, ...]:
        in_part = part_named_in(reversed(file.parent.parts)) == part
        return file.parts[-len(wanted) :] == wanted, file.is_relative_to(document.parent), in_part

    files = sorted(files_by_name.get(spelling(PureWindowsPath(file_name).name), []), key=fit, reverse=True)
    if not files:
        raise InputError(f"{document} lists the image {file_name}, which is not there.")
    if len(files) > 1 and fit(files[0]) == fit(files[1]):
        raise InputError(f"{document} lists the image {file_name}, which could be {files[0]} or {files[1]}.")
    return files[0]


def _ignored_turn(image: _Image, file: Path) -> int | None:
    """The EXIF orientation of a quarter turn that the labelling tool ignored, as its sizes show."""
    if min(image.width, image.height) <= 0:
        raise InputError(f"The labels give {file} a size of {image.width:g} x {image.height:g} px.")
    size, orientation = stored_as(file)
    labelled_as_stored = size == (image.width, image.height) and image.width != image.height
    return orientation if labelled_as_stored and orientation in (5, 6, 7, 8) else None


def _edges(annotation: _Annotation, image: _Image, orientation: int | None) -> Array:
    """As shares of the upright image."""
    left, top, width, height = annotation.bbox
    corners = np.array([[left, top], [left + width, top + height]]) / [image.width, image.height]
    if orientation:
        mirrored = [orientation in (6, 7), orientation in (7, 8)]
        corners = np.sort(np.where(mirrored, 1 - corners[:, ::-1], corners[:, ::-1]), axis=0)
    return np.ravel(corners)
