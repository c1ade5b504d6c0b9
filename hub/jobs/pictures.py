"""The pictures that the hub keeps for retraining, besides the photos of reviews."""

import hashlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace
from sqlalchemy import select
from sqlalchemy.orm import Session

from engines.vision.images import decode_image
from hub.jobs.words import Picture
from hub.office import Office
from hub.store.files import need_room
from hub.store.tables.jobs import PictureRow, RollPartRow
from protocol.drafts import draft_in
from protocol.errors import InputError

LARGEST_PICTURE_BYTES = 50_000_000
MOST_PICTURE_PIXELS = 50_000_000
# For each article, of those that no data set names.
MOST_SPARE_MEGAPIXELS = 48.0


class Imported(NamedTuple):
    path: Path
    picture: Picture
    # None if its set does not say.
    is_held_out: bool | None


def as_exported(picture: Picture, known: Mapping[str, Picture]) -> Picture:
    """With what an export's side file says of it, which no form of labels can."""
    if (exported := known.get(picture.sha256)) is None:
        return picture
    return replace(
        picture, roll=exported.roll[:200], mm_per_px=exported.mm_per_px, harmless=exported.harmless
    )


def picture_path(office: Office, sha256: str) -> Path:
    """A sample, or else a review's photo."""
    sample = _sample_path(office, sha256)
    return sample if sample.exists() else office.photos.path(sha256)


def _sample_path(office: Office, sha256: str) -> Path:
    return office.settings.folder / "pictures" / sha256


def described(content: bytes, name: str, roll: str, mm_per_px: float | None) -> Picture:
    """Refuses what is no whole image."""
    if len(content) > LARGEST_PICTURE_BYTES:
        raise InputError(f"{name} is over the limit of {LARGEST_PICTURE_BYTES / 1e6:g} MB.")
    rows, columns = decode_image(content, name, MOST_PICTURE_PIXELS).shape[:2]
    return Picture(hashlib.sha256(content).hexdigest(), roll, columns, rows, mm_per_px, name=name[-100:])


def store_file(office: Office, picture: Picture, content: bytes) -> None:
    path = _sample_path(office, picture.sha256)
    try:
        path.parent.mkdir(mode=0o700, exist_ok=True)
        need_room(path.parent, len(content), office.settings.keep_free_bytes)
        with draft_in(path.parent) as draft:
            draft.file.write(content)
            draft.keep_as(path)
    except OSError as error:
        raise InputError(f"Cannot keep a picture in {path.parent}: {error.strerror}.") from error


def note_samples(session: Session, article: str, pictures: Sequence[Picture], *, keep: bool = True) -> int:
    """Their files must be stored. One that the article has takes the new labels. Returns how many are new."""
    known = {row.sha256: row for row in session.scalars(select(PictureRow).filter_by(article=article))}
    before = len(known)
    for picture in pictures:
        if row := known.get(picture.sha256):
            # It stays with its roll, which may have been trained on.
            row.picture, row.is_kept = replace(picture, roll=row.roll), row.is_kept or keep
        else:
            known[picture.sha256] = row = PictureRow(
                article=article, sha256=picture.sha256, roll=picture.roll, picture=picture, is_kept=keep
            )
            session.add(row)
    return len(known) - before


def settle_part(session: Session, article: str, roll: str, *, is_held_out: bool) -> None:
    """A roll that has a part already keeps it."""
    if session.get(RollPartRow, (article, roll)) is None:
        session.add(RollPartRow(article=article, roll=roll, is_held_out=is_held_out))


def add_clean_frames(
    office: Office,
    article: str,
    roll: str,
    files: Sequence[tuple[str, bytes]],
    mm_per_px: float | None,
    *,
    keep: bool = True,
) -> list[Picture]:
    """Takes the names and contents of image files, and keeps all or none."""
    pictures = [described(content, name, roll, mm_per_px) for name, content in files]
    for picture, (_, content) in zip(pictures, files, strict=True):
        store_file(office, picture, content)
    with office.database.writing() as session:
        note_samples(session, article, pictures, keep=keep)
        spare = select(PictureRow).filter_by(article=article, is_kept=False).order_by(PictureRow.id.desc())
        unused, room_px = [], MOST_SPARE_MEGAPIXELS * 1e6
        for row in session.scalars(spare).all():
            if room_px > 0:
                room_px -= row.picture.width_px * row.picture.height_px
                continue
            session.delete(row)
            if session.scalar(select(PictureRow.id).filter_by(sha256=row.sha256).limit(1)) is None:
                unused.append(row.sha256)
    for sha256 in unused:
        _sample_path(office, sha256).unlink(missing_ok=True)
    return pictures
