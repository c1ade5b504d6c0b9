"""Pictures with one class each: a folder for each class, or MVTec AD's layout."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from engines.arrays import Image
from engines.data.labelled.folders import GOOD_FOLDERS, MASK_FOLDERS
from engines.data.labelled.records import PART_WORDS, Part, checked_class_names, images_under, spelling
from engines.vision.images import read_image
from protocol.errors import InputError

# With no spaces or hyphens, as `_plain` leaves a name.
_GOOD_NAMES = {*GOOD_FOLDERS, "okay", "pass", "sound", "nondefective", "nondefect", "notdefective"}
_GOOD_NAMES |= {"nodefect", "nodefects", "defectfree", "faultless", "noflaw", "noflaws"}
# What `Examples.as_good_or_not` calls every flaw.
DEFECTIVE = "defective"


@dataclass(frozen=True)
class Example:
    source: Path | Image
    label: str
    # Pictures of one group, such as copies of one photograph, stay on one side of any split. "" is alone.
    group: str = ""
    # None in a set that is not split.
    part: Part | None = None

    def read(self) -> Image:
        return read_image(self.source) if isinstance(self.source, Path) else self.source


@dataclass(frozen=True)
class Examples:
    images: Sequence[Example]
    # None if every class is a kind of flaw.
    good_class: str | None

    @property
    def classes(self) -> tuple[str, ...]:
        return tuple(sorted({image.label for image in self.images}))

    def group_numbers(self) -> list[int]:
        """A picture of no group is a group of its own."""
        numbers: dict[str | int, int] = {}
        names = (image.group or index for index, image in enumerate(self.images))
        return [numbers.setdefault(name, len(numbers)) for name in names]

    def of_parts(self, *parts: Part | None) -> "Examples":
        return replace(self, images=[image for image in self.images if image.part in parts])

    def picked(self, indexes: Iterable[int]) -> "Examples":
        return replace(self, images=[self.images[index] for index in indexes])

    def unsplit(self) -> "Examples":
        return replace(self, images=[replace(image, part=None) for image in self.images])

    def for_training(self) -> "Examples":
        """Without the valid and test parts. MVTec AD has flaws only in its test part, so it is used whole."""
        training = self.of_parts("train", None)
        return self.unsplit() if training.classes == (self.good_class,) else training

    def as_good_or_not(self) -> "Examples":
        if self.good_class is None:
            raise InputError(f"None of the classes {', '.join(self.classes)} is known to be the good one.")
        images = [
            image if image.label == self.good_class else replace(image, label=DEFECTIVE)
            for image in self.images
        ]
        return replace(self, images=images)


def read_classed(
    folders: Sequence[Path], good: str | None = None, group_before: str | None = None
) -> Examples:
    """`good` names the good class. A file's name up to `group_before` is its group.

    Folders whose names differ only in case are one class, and so are all whose names mean good.
    """
    found = {
        path.resolve(): (path, *_class_and_part(path, folder)) for folder in folders for path in _in(folder)
    }
    names = {spelling(name): name for _, name, _ in reversed(found.values())}
    good_names = sorted(name for name in names.values() if _is_good(name, good))
    if good is not None and not good_names:
        raise InputError(f"No folder is named {good!r}. The classes are {', '.join(sorted(names.values()))}.")
    names |= {spelling(name): good_names[0] for name in good_names}
    if group_before and not any(group_before in path.stem for path, _, _ in found.values()):
        raise InputError(f"No file's name holds {group_before!r}, so that cannot tell their groups.")
    images = [
        Example(path, names[spelling(name)], _group(path, group_before), part)
        for path, name, part in found.values()
    ]
    return Examples(images, good_names[0] if good_names else None)


def _in(folder: Path) -> list[Path]:
    if not folder.is_dir():
        raise InputError(f"There is no folder {folder}. Give one that holds a folder for each class.")
    paths = [
        path
        for path in images_under(folder)
        if not {name.lower() for name in path.relative_to(folder).parent.parts}.intersection(MASK_FOLDERS)
    ]
    if not paths:
        raise InputError(f"There are no images under {folder}.")
    loose = [path for path in paths if path.parent == folder]
    if loose and any(each.is_dir() and images_under(each) for each in folder.glob("[!._@$]*")):
        raise _of_no_class(loose[0])
    return paths


def _of_no_class(path: Path) -> InputError:
    return InputError(f"Nothing says what class {path} is. Put each picture in a folder named for its class.")


def _class_and_part(path: Path, folder: Path) -> tuple[str, Part | None]:
    """The class is the folder that the picture lies in."""
    names = [name.lower() for name in path.relative_to(folder).parent.parts]
    name = path.absolute().parent.name
    if name.lower() in (*PART_WORDS, "images") and name.lower() not in GOOD_FOLDERS:
        raise _of_no_class(path)
    part = next((PART_WORDS[each] for each in names if each in PART_WORDS), None)
    return checked_class_names([name], f"The folder {path.parent}")[0], part


def _plain(name: str) -> str:
    return re.sub(r"^\d+[\W_]|[\W_]", "", spelling(name))


def _is_good(name: str, good: str | None) -> bool:
    return _plain(name) in _GOOD_NAMES if good is None else spelling(name) == spelling(good.strip(" /"))


def _group(path: Path, group_before: str | None) -> str:
    # Roboflow's altered copies of one photograph share what comes before ".rf.".
    start, separator, _ = path.stem.partition(group_before or ".rf.")
    return start if separator else ""
