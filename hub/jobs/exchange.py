"""Data sets as zip files: in YOLO or COCO form, or for pieces in the folders that `rollsight train` reads.

No form can say that a mark is harmless, so those pictures have no boxes, and a side file keeps that and
each picture's roll and pixel size.
"""

import zipfile
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path, PureWindowsPath
from typing import IO, Literal

import msgspec
from msgspec.structs import replace
from PIL import Image
from sqlalchemy import select

from engines.archive import open_zip, read_member
from engines.data.labelled import LabelledImage, read_labelled
from engines.data.masked import NAMES_FILE, SOUND_NAMES
from hub.articles.catalogue import article_named
from hub.changes import Who, record_change
from hub.jobs.pictures import (
    LARGEST_PICTURE_BYTES,
    Imported,
    as_exported,
    described,
    note_samples,
    picture_path,
    settle_part,
    store_file,
)
from hub.jobs.piece_sets import check_room, class_folder, class_mask_png, read_pieces
from hub.jobs.tether import scratch_folder
from hub.jobs.words import Picture
from hub.office import Office
from hub.recipes import find_engine
from hub.store.files import need_room
from hub.store.tables.jobs import PictureRow
from protocol.errors import InputError
from protocol.geometry import PixelBox
from protocol.recipe import Material
from protocol.roll.points import class_name

Form = Literal["yolo", "coco", "masks", "classes"]
FORMS_OF: dict[Material, tuple[Form, ...]] = {
    "cloth": ("yolo", "coco"),
    "leather": ("masks", "yolo", "coco"),
    "zipper": ("classes",),
}

LARGEST_ARCHIVE_BYTES = 500_000_000
MOST_FILES = 20_000
MOST_LISTING_BYTES = 8 << 20
SIDE_FILE = "pictures.jsonl"
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, ValueError, RuntimeError)


def export(office: Office, pictures: Sequence[Picture], form: Form, file: IO[bytes]) -> None:
    classes = sorted({name for picture in pictures for name, _ in picture.flaws})
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr(SIDE_FILE, msgspec.json.Encoder().encode_lines(pictures))
        for part, is_held_out in (("train", False), ("valid", True)):
            named = {}
            for picture in (each for each in pictures if each.is_held_out == is_held_out):
                path = picture_path(office, picture.sha256)
                try:
                    with Image.open(path) as image:
                        name = f"{picture.sha256}.{str(image.format).lower()}"
                except OSError as error:
                    raise InputError(
                        f"The hub has lost picture {picture.sha256[:12]} of {picture.roll}."
                    ) from error
                folder = class_folder(picture) if form == "classes" else "images"
                archive.write(path, f"{part}/{folder}/{name}")
                named[f"images/{name}"] = picture
            if form == "coco":
                archive.writestr(f"{part}/_annotations.coco.json", _coco(named, classes))
            for picture in named.values():
                if form == "yolo":
                    archive.writestr(f"{part}/labels/{picture.sha256}.txt", "".join(_yolo(picture, classes)))
                elif form == "masks":
                    archive.writestr(f"{part}/masks/{picture.sha256}.png", class_mask_png(picture, classes))
        if form == "masks":
            archive.writestr(NAMES_FILE, "\n".join((SOUND_NAMES[0], *classes, "")))
        if form == "yolo":
            # YOLO wants a class even where there is no box.
            about = {"train": "train/images", "val": "valid/images", "names": classes or ["flaw"]}
            archive.writestr("data.yaml", msgspec.yaml.encode(about))


def _yolo(picture: Picture, classes: Sequence[str]) -> Iterator[str]:
    for name, box in picture.flaws:
        across = ((box.x0 + box.x1) / 2 / picture.width_px, box.width / picture.width_px)
        down = ((box.y0 + box.y1) / 2 / picture.height_px, box.height / picture.height_px)
        yield f"{classes.index(name)} {across[0]:.6f} {down[0]:.6f} {across[1]:.6f} {down[1]:.6f}\n"


def _coco(named: dict[str, Picture], classes: Sequence[str]) -> bytes:
    images = [
        {"id": number, "file_name": name, "width": picture.width_px, "height": picture.height_px}
        for number, (name, picture) in enumerate(named.items(), 1)
    ]
    boxes = ((number, *flaw) for number, picture in enumerate(named.values(), 1) for flaw in picture.flaws)
    annotations = [
        {
            "id": number,
            "image_id": image_id,
            "category_id": classes.index(name) + 1,
            "bbox": [box.x0, box.y0, box.width, box.height],
            "area": box.width * box.height,
            "iscrowd": 0,
        }
        for number, (image_id, name, box) in enumerate(boxes, 1)
    ]
    categories = [{"id": number, "name": name} for number, name in enumerate(classes, 1)]
    return msgspec.json.encode({"images": images, "annotations": annotations, "categories": categories})


def import_archive(
    office: Office, who: Who, article: str, file: IO[bytes], name: str, mm_per_px: float | None
) -> tuple[int, int]:
    """Keeps all of its pictures or none. Returns how many it has, and how many of those are new."""
    with office.database.reading() as session:
        recipe = article_named(session, article).current.recipe
        engine = find_engine(session, recipe.engine_id)
        held = session.scalars(select(PictureRow.picture).filter_by(article=article)).all()
    with scratch_folder() as scratch:
        folder = _unpacked(file, name, scratch)
        try:
            known = _side_file(folder)
            if recipe.material == "cloth":
                read = [_of_cloth(image, known, mm_per_px) for image in read_labelled([folder]).images]
            else:
                good_class = engine.good_class if engine else None
                read = read_pieces(folder, recipe.material, good_class, known, mm_per_px)
                check_room([*held, *(each.picture for each in read)])
        except InputError as error:
            raise InputError(str(error).replace(str(scratch), name)) from error
        for path, picture, _ in read:
            store_file(office, picture, path.read_bytes())
    pictures = [each.picture for each in read]
    with office.database.writing() as session:
        for _, picture, is_held_out in read:
            if is_held_out is not None:
                settle_part(session, article, picture.roll, is_held_out=is_held_out)
        new = note_samples(session, article, pictures)
        record_change(
            session, who, "imported pictures of", f"article {article}", f"{len(pictures)} from {name}"
        )
    return len(pictures), new


def _unpacked(file: IO[bytes], name: str, scratch: Path) -> Path:
    """The folder that holds the set. Only plain files are written, and only inside `scratch`."""
    try:
        archive = open_zip(file, MOST_FILES, MOST_LISTING_BYTES)
        need_room(scratch, sum(member.file_size for member in archive.infolist()), 0)
        for member in archive.infolist():
            # Windows' own zip tool once parted folders with backslashes.
            path = PureWindowsPath(member.filename)
            if path.anchor or ".." in path.parts:
                raise ValueError(f"{member.filename[:100]!r} leads out of its folder")
            is_clutter = any(part.startswith((".", "__MACOSX")) for part in path.parts)
            if not (is_clutter or member.filename.endswith(("/", "\\"))):
                target = scratch.joinpath(*path.parts)
                target.parent.mkdir(parents=True, exist_ok=True)
                target.write_bytes(read_member(archive, member, LARGEST_PICTURE_BYTES))
    except _DAMAGE as error:
        raise InputError(f"{name} is not a zip file that can be used: {str(error)[:200]}.") from error
    except OSError as error:
        raise InputError(f"Cannot unpack {name}: {error.strerror}.") from error
    # People zip the folder as often as what is in it.
    inside = list(scratch.iterdir())
    return inside[0] if len(inside) == 1 and inside[0].is_dir() else scratch


def _side_file(folder: Path) -> dict[str, Picture]:
    if not (folder / SIDE_FILE).is_file():
        return {}
    try:
        pictures = msgspec.json.Decoder(Picture).decode_lines((folder / SIDE_FILE).read_bytes())
    except (msgspec.DecodeError, ValueError) as error:
        raise InputError(f"{folder / SIDE_FILE} is damaged: {error}.") from error
    return {picture.sha256: picture for picture in pictures}


def _of_cloth(image: LabelledImage, known: dict[str, Picture], mm_per_px: float | None) -> Imported:
    if any(label.box is None for label in image.labels):
        raise InputError(f"{image.path} is flawed, but no box says where.")
    picture = described(image.path.read_bytes(), str(image.path), "", mm_per_px)
    # With no roll to go by, altered copies of one photograph at least stay together.
    source = image.photograph if ".rf." in image.path.name else picture.sha256[:16]
    picture = replace(picture, roll=f"(imported {source[:80]})", name=image.path.name[-100:])
    names, boxes = image.located(picture.height_px, picture.width_px)
    flaws = zip(
        map(class_name, names), (PixelBox(*box) for box in boxes.round().astype(int).tolist()), strict=True
    )
    picture = as_exported(replace(picture, flaws=tuple(flaws)), known)
    return Imported(image.path, picture, image.part != "train" if image.part else None)
