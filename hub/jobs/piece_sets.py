"""Sets of leather and of zippers in the folders that `rollsight train` reads, as pictures and back."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import cv2
import numpy as np
from msgspec.structs import replace
from PIL import Image as Pillow

from engines.arrays import Image
from engines.data.classed import read_classed
from engines.data.labelled.records import images_under
from engines.data.masked import GROUND_TRUTH, MASKS, read_masked
from engines.pieces.numbered import by_class
from hub.jobs.pictures import Imported, as_exported, described
from hub.jobs.words import Picture
from hub.lots.reviewing import GOOD
from protocol.errors import InputError
from protocol.geometry import PixelBox
from protocol.recipe import Material
from protocol.roll.points import class_name

# All of it stands for one lot, which is never held out: the article's engine may have been trained on it.
IMPORTED_LOT = "(imported)"
# For each article. A runner holds it all in memory.
MOST_IMPORTED_MEGAPIXELS = 500


def read_pieces(
    folder: Path,
    material: Material,
    good_class: str | None,
    known: Mapping[str, Picture],
    mm_per_px: float | None,
) -> list[Imported]:
    """`known` are the pictures of an export's side file, which keep their lots and their parts."""
    _refuse_over(sum(_stated_pixels(folder)))
    read = _of_leather(folder, mm_per_px) if material == "leather" else _of_zippers(folder, good_class)
    return [
        Imported(path, as_exported(each, known), each.sha256 in known and known[each.sha256].is_held_out)
        for path, each in read
    ]


def check_room(pictures: Iterable[Picture]) -> None:
    _refuse_over(sum({each.sha256: each.width_px * each.height_px for each in pictures}.values()))


def _refuse_over(pixels: int) -> None:
    if pixels > MOST_IMPORTED_MEGAPIXELS * 1e6:
        raise InputError(f"An article can have {MOST_IMPORTED_MEGAPIXELS} megapixels of imported pictures.")


def _stated_pixels(folder: Path) -> Iterator[int]:
    """From their headers, before any is decoded. The set's reader names one that has none."""
    for path in images_under(folder):
        if {MASKS, GROUND_TRUTH}.isdisjoint(name.lower() for name in path.relative_to(folder).parts):
            with suppress(OSError, ValueError, Pillow.DecompressionBombError), Pillow.open(path) as image:
                yield image.width * image.height


def _unlabelled(path: Path, mm_per_px: float | None) -> Picture:
    return replace(described(path.read_bytes(), str(path), IMPORTED_LOT, mm_per_px), name=path.name[-100:])


def _of_leather(folder: Path, mm_per_px: float | None) -> Iterator[tuple[Path, Picture]]:
    """All the pixels of one class are one flaw."""
    masked = read_masked([folder])
    for each in masked.images:
        numbers, flaws = np.zeros_like(each.mask), []
        for index in np.unique(each.mask[each.mask > 0]):
            own = each.mask == index
            x, y, width, height = cv2.boundingRect(own.view(np.uint8))
            flaws.append((class_name(masked.classes[index - 1]), PixelBox(x, y, x + width, y + height)))
            numbers[own] = len(flaws)
        path = Path(each.name)
        mask_png = png_of(numbers) if flaws else b""
        yield path, replace(_unlabelled(path, mm_per_px), flaws=tuple(flaws), mask_png=mask_png)


def _of_zippers(folder: Path, good_class: str | None) -> Iterator[tuple[Path, Picture]]:
    examples = read_classed([folder])
    good = {class_name(name) for name in (examples.good_class, good_class) if name}
    for example in examples.images:
        assert isinstance(example.source, Path)
        picture, name = _unlabelled(example.source, None), class_name(example.label)
        whole = PixelBox(0, 0, picture.width_px, picture.height_px)
        yield example.source, picture if name in good else replace(picture, flaws=((name, whole),))


def png_of(mask: Image) -> bytes:
    return cv2.imencode(".png", mask)[1].tobytes()


def flaw_numbers_of(picture: Picture) -> Image:
    """Which of its flaws each pixel is part of, from 1."""
    if not picture.mask_png:
        return np.zeros((picture.height_px, picture.width_px), np.uint8)
    return np.asarray(cv2.imdecode(np.frombuffer(picture.mask_png, np.uint8), cv2.IMREAD_GRAYSCALE), np.uint8)


def class_mask_png(picture: Picture, classes: Sequence[str]) -> bytes:
    return png_of(by_class(flaw_numbers_of(picture), [name for name, _ in picture.flaws], classes))


def class_folder(picture: Picture) -> str:
    return re.sub(r"[^\w ]|^$", "_", picture.flaws[0][0])[:100] if picture.flaws else GOOD
