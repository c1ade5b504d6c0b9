"""Images with a class for every pixel: images/ and masks/ with classes.txt, or the MVTec AD layout."""

import logging
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np

from engines.arrays import Image
from engines.data.labelled.folders import GOOD_FOLDERS
from engines.data.labelled.records import Part, checked_class_names, images_under, part_named_in
from engines.models.segmenter.spec import MOST_CLASSES
from engines.vision.health import SMALLEST_SIDE_PX
from engines.vision.images import read_image, read_indexes
from protocol.errors import InputError
from protocol.files import read_text
from protocol.progress import with_progress

NAMES_FILE, IMAGES, MASKS, GROUND_TRUTH = "classes.txt", "images", "masks", "ground_truth"
# A set is held in memory, at four bytes a pixel.
MOST_PIXELS = 1_500_000_000
# What the first line of classes.txt may call index 0.
SOUND_NAMES = ("background", "bg", "leather", "sound", "none", "unlabeled", "unlabelled", *GOOD_FOLDERS)
# A mask that was drawn before its image was resized may differ this much in shape. More is another picture.
MOST_STRETCH = 1.15

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class MaskedImage:
    name: str
    image: Image
    # 0 for sound leather, else 1 + the index of the flaw's class.
    mask: Image
    # None in a set that is not split.
    part: Part | None = None


@dataclass(frozen=True)
class MaskedSet:
    # The flaws' names.
    classes: tuple[str, ...]
    images: tuple[MaskedImage, ...]

    def of_parts(self, *parts: Part | None) -> "MaskedSet":
        return replace(self, images=tuple(each for each in self.images if each.part in parts))

    def for_training(self) -> "MaskedSet":
        """All but the valid and test parts."""
        training = self.of_parts("train", None)
        if not any(each.mask.any() for each in training.images):
            raise InputError("No mask outside the valid and test parts shows a flaw.")
        return training

    def numbered_as(self, classes: Sequence[str]) -> "MaskedSet":
        """The same, with these classes first, in their order."""
        names = tuple(dict.fromkeys((*classes, *self.classes)))
        if len(names) > MOST_CLASSES:
            raise InputError(f"There are {len(names)} classes, and a mask holds at most {MOST_CLASSES}.")
        indexes = np.array([0, *(1 + names.index(name) for name in self.classes)], np.uint8)
        return MaskedSet(names, tuple(replace(each, mask=indexes[each.mask]) for each in self.images))


def read_masked(sources: Sequence[Path]) -> MaskedSet:
    """One set from several, with their classes matched by name."""
    whole = MaskedSet((), ())
    for source in sources:
        if not source.is_dir():
            raise InputError(f"There is no folder {source}.")
        room_px = MOST_PIXELS - sum(each.mask.size for each in whole.images)
        read = _read_by_folder if (source / GROUND_TRUTH).is_dir() else _read_by_index
        added = read(source, room_px).numbered_as(whole.classes)
        whole = MaskedSet(added.classes, whole.images + added.images)
    return whole


def has_masks(folder: Path) -> bool:
    return (folder / GROUND_TRUTH).is_dir() or (folder / NAMES_FILE).is_file()


def write_masked(folder: Path, classes: Sequence[str], images: Iterable[MaskedImage]) -> None:
    try:
        for kind in (IMAGES, MASKS):
            (folder / kind).mkdir(parents=True, exist_ok=True)
        (folder / NAMES_FILE).write_text("\n".join((SOUND_NAMES[0], *classes, "")), encoding="utf-8")
        for each in images:
            for kind, pixels in ((IMAGES, each.image), (MASKS, each.mask)):
                (folder / kind / f"{each.name}.png").write_bytes(cv2.imencode(".png", pixels)[1].tobytes())
    except OSError as error:
        raise InputError(f"Cannot write to the folder {folder}: {error.strerror}.") from error


def _read_by_index(folder: Path, room_px: int) -> MaskedSet:
    paths: dict[str, dict[tuple[str, ...], list[Path]]] = {
        IMAGES: defaultdict(list),
        MASKS: defaultdict(list),
    }
    for path in images_under(folder):
        names = [name.lower() for name in path.relative_to(folder).parent.parts]
        if kind := next((name for name in names if name in paths), None):
            names.remove(kind)
            paths[kind][(*names, _stem(path))].append(path)
    if not (paths[IMAGES] and (folder / NAMES_FILE).is_file()):
        raise InputError(
            f"{folder} needs {IMAGES}/, {MASKS}/ and {NAMES_FILE}, or MVTec AD's {GROUND_TRUTH}/."
        )
    pairs = []
    for key, (image, *namesakes) in paths[IMAGES].items():
        masks = paths[MASKS][key]
        if namesakes or len(masks) > 1:
            raise InputError(f"More than one image or mask is named like {image}, so they cannot be paired.")
        if not masks:
            raise InputError(f"{image} has no mask. For flawless leather, give one that is all 0.")
        pairs.append((image, masks[0], part_named_in(key[:-1])))
    return _with_names(folder / NAMES_FILE, list(_loaded(pairs, room_px)))


def _with_names(names_file: Path, images: list[MaskedImage]) -> MaskedSet:
    lines = read_text(names_file).rstrip().splitlines()
    names = checked_class_names(lines, str(names_file))
    names_index_0 = names[0].lower().strip("_") in SOUND_NAMES
    classes = names[1:] if names_index_0 else names
    if not classes:
        raise InputError(f"{names_file} names no flaw.")
    if len(classes) == 1:
        return MaskedSet(classes, tuple(replace(each, mask=_marked(each.mask)) for each in images))
    highest = max(images, key=lambda each: each.mask.max())
    if (index := int(highest.mask.max())) > len(classes):
        raise InputError(
            f"The mask of {highest.name} holds {index}, but {names_file} names only {len(classes)} flaws. "
            "A mask holds class indexes, not colours, and is saved as PNG."
        )
    if not names_index_0 and index < len(classes):
        raise InputError(
            f"It is not clear whether {names[0]!r}, the first line of {names_file}, is index 0 or 1. "
            "Name index 0 `background`, on the first line."
        )
    return MaskedSet(classes, tuple(images))


def _read_by_folder(folder: Path, room_px: int) -> MaskedSet:
    """This layout keeps every flawed image in test/, so its parts mean nothing to a segmenter."""
    masks = {(path.parent.name, _stem(path)): path for path in images_under(folder / GROUND_TRUTH)}
    pictures = [path for path in images_under(folder) if not path.is_relative_to(folder / GROUND_TRUTH)]
    pairs: list[tuple[Path, Path | None, Part | None]] = []
    for path in pictures:
        mask = masks.get((path.parent.name, _stem(path)))
        if mask is None and path.parent.name.lower() not in GOOD_FOLDERS:
            raise InputError(f"{path} has no mask in {folder / GROUND_TRUTH / path.parent.name}.")
        pairs.append((path, mask, None))
    kinds = sorted({mask.parent.name for _, mask, _ in pairs if mask})
    if not kinds:
        raise InputError(f"No image under {folder} has a mask in {GROUND_TRUTH}/.")
    indexes = (1 + kinds.index(mask.parent.name) if mask else 0 for _, mask, _ in pairs)
    images = (
        replace(each, mask=_marked(each.mask) * np.uint8(index))
        for each, index in zip(_loaded(pairs, room_px), indexes, strict=True)
    )
    return MaskedSet(checked_class_names(kinds, str(folder / GROUND_TRUTH)), tuple(images))


def _stem(path: Path) -> str:
    return re.sub("_mask$", "", path.stem.lower())


def _marked(mask: Image) -> Image:
    """1 where a black-and-white mask is white, though it be softened by resizing."""
    return np.asarray(mask > (127 if mask.max() > 127 else 0), np.uint8)


def _loaded(pairs: Sequence[tuple[Path, Path | None, Part | None]], room_px: int) -> Iterator[MaskedImage]:
    for path, mask_path, part in with_progress(pairs, "Reading images and masks", len(pairs)):
        image = read_image(path)
        shape = image.shape[:2]
        if min(shape) < SMALLEST_SIDE_PX:
            raise InputError(f"{path} is {shape[1]} x {shape[0]} px, under {SMALLEST_SIDE_PX} a side.")
        room_px -= shape[0] * shape[1]
        if room_px < 0:
            raise InputError(f"The images come to more than the limit of {MOST_PIXELS // 10**6} megapixels.")
        mask = read_indexes(mask_path) if mask_path else np.zeros(shape, np.uint8)
        if mask.shape != shape:
            sizes = f"{mask_path} is {mask.shape[1]} x {mask.shape[0]} px, its image {shape[1]} x {shape[0]}"
            if not 1 / MOST_STRETCH < mask.shape[0] / mask.shape[1] * shape[1] / shape[0] < MOST_STRETCH:
                raise InputError(f"{sizes}.")
            log.warning("%s. It is stretched to fit.", sizes)
            mask = np.asarray(cv2.resize(mask, shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT), np.uint8)
        yield MaskedImage(str(path), image, mask, part)
