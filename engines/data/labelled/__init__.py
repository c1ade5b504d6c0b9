"""Labelled images, in the forms that people have them: YOLO, COCO, or folders by class."""

from collections.abc import Sequence
from pathlib import Path

from engines.data.labelled.coco import find_coco_files, read_coco
from engines.data.labelled.folders import read_folders
from engines.data.labelled.records import Label, LabelledImage, LabelledSet
from engines.data.labelled.yolo import find_names_file, read_yolo
from protocol.errors import InputError

__all__ = ["Label", "LabelledImage", "LabelledSet", "read_labelled"]


def read_labelled(sources: Sequence[Path]) -> LabelledSet:
    """One set from several, with their classes matched by name."""
    sets = [each for source in sources for each in _read(source)]
    return LabelledSet(
        tuple(dict.fromkeys(name for each in sets for name in each.classes)),
        tuple({image.path.resolve(): image for each in sets for image in each.images}.values()),
    )


def _read(source: Path) -> list[LabelledSet]:
    if not source.exists():
        raise InputError(f"There is no file or folder {source}.")
    if source.is_file():
        if source.suffix.lower() == ".json":
            folder = source.absolute().parent
            return [read_coco(source.absolute(), folder.parent if folder.name == "annotations" else folder)]
        if source.suffix.lower() in (".yaml", ".yml"):
            return [read_yolo(source.parent, source)]
        raise InputError(
            f"{source} is not a folder, a data.yaml or COCO JSON. If it is an archive, unpack it."
        )
    if coco_files := find_coco_files(source):
        return [read_coco(path, source) for path in coco_files]
    if names_file := find_names_file(source):
        return [read_yolo(source, names_file)]
    labelled = read_folders(source)
    if not labelled.images:
        raise InputError(f"There are no images under {source}.")
    return [labelled]
