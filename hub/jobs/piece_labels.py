"""From a lot's reviews to labelled pictures."""

from collections.abc import Iterator, Sequence

import numpy as np
import shapely
import simplejpeg
from sqlalchemy.orm import Session

from engines.pieces.hides import HOLE
from hub.jobs.labels import on_photo
from hub.jobs.pictures import picture_path, store_file
from hub.jobs.piece_sets import png_of
from hub.jobs.words import Picture
from hub.lots.listing import Choice
from hub.lots.lot import Lot
from hub.lots.piece import ReviewedFlaw, ReviewedPiece
from hub.lots.reviewing import reviewed_piece
from hub.office import Office
from hub.store.tables.pieces import PieceRow
from protocol.geometry import PixelBox
from protocol.records import UNCLASSIFIED

# Reviews are mostly of rejects. Without pieces that passed, nothing would show how the line's good ones look.
PASSED_PIECES_OF_A_LOT = 30
MOST_PASSED_LOOKED_AT = 2_000
# A mask holds a flaw's number in a byte.
MOST_FLAWS_IN_A_PHOTO = 255
# A hole is told by its outline, not by the segmenter.
_NOT_THE_SEGMENTERS = (UNCLASSIFIED, HOLE)


def pictures_of_lot(office: Office, session: Session, lot: Lot) -> Iterator[Picture]:
    reviewed = Choice(review="done").of(lot).where(PieceRow.verdict != "uninspected")
    for row in session.scalars(reviewed.order_by(PieceRow.number.desc())):
        piece = reviewed_piece(session, row)
        if lot.material == "leather":
            yield from _of_a_hide(office, lot, piece)
        elif piece.label and piece.label.name != UNCLASSIFIED:
            was_good = row.piece.verdict == "good"
            yield from _whole(office, lot, row, None if piece.label.is_good else piece.label.name, was_good)
    if lot.material == "zipper":
        yield from _passed(office, session, lot)


def _passed(office: Office, session: Session, lot: Lot) -> Iterator[Picture]:
    """The first that have a photo. It is copied, since no review keeps it from retention."""
    passed = Choice("good").of(lot).filter_by(is_reviewed=False).order_by(PieceRow.number)
    rows = [row for row in session.scalars(passed.limit(MOST_PASSED_LOOKED_AT)) if row.piece.photo_sha256]
    for row in rows[:PASSED_PIECES_OF_A_LOT]:
        for picture in _whole(office, lot, row, None, True):
            if (path := picture_path(office, picture.sha256)) == office.photos.path(picture.sha256):
                store_file(office, picture, path.read_bytes())
            yield picture


def _size_of(office: Office, sha256: str | None) -> tuple[int, int] | None:
    """Width and height. None if the hub has no such photo."""
    try:
        jpeg = picture_path(office, sha256).read_bytes() if sha256 and sha256.isalnum() else None
    except FileNotFoundError:
        return None
    return simplejpeg.decode_jpeg_header(jpeg)[1::-1] if jpeg else None


def _whole(office: Office, lot: Lot, row: PieceRow, flaw: str | None, was_good: bool) -> Iterator[Picture]:
    if size := _size_of(office, sha256 := row.piece.photo_sha256):
        box = PixelBox(0, 0, *size)
        yield Picture(
            str(sha256),
            lot.details.number,
            *size,
            flaws=((flaw, box),) if flaw else (),
            harmless=() if flaw or was_good else (box,),
            name=f"piece {row.number} of lot {lot.details.number}",
        )


def _of_a_hide(office: Office, lot: Lot, piece: ReviewedPiece) -> Iterator[Picture]:
    """The photo of each reviewed flaw, unless it shows one that cannot be labelled, or any belt."""
    if (hide := piece.hide) is None:
        return
    leather = shapely.make_valid(shapely.Polygon(hide.outline)).buffer(1)
    for flaw in (each.flaw for each in piece.flaws if each.status != "unreviewed"):
        shown, size = flaw.photo_box, _size_of(office, flaw.photo_sha256)
        if not (shown and shown.width > 0 and size and leather.covers(shapely.box(*shown))):
            continue
        scale = size[0] / shown.width
        seen = [(each, box) for each in piece.flaws if (box := on_photo(each.flaw.box, shown, scale))]
        standing = [(each, box) for each, box in seen if each.status != "dismissed"]
        if len(standing) <= MOST_FLAWS_IN_A_PHOTO and all(_can_be_taught(each) for each, _ in standing):
            yield Picture(
                str(flaw.photo_sha256),
                lot.details.number,
                *size,
                round(hide.mm_per_px / scale, 4),
                tuple((each.flaw.flaw_class, box) for each, box in standing),
                tuple(box for each, box in seen if each.status == "dismissed"),
                name=f"a photo of hide {piece.piece.number} of lot {lot.details.number}",
                mask_png=_mask_png([each for each, _ in standing], shown, size),
            )


def _can_be_taught(flaw: ReviewedFlaw) -> bool:
    return flaw.status == "confirmed" and flaw.flaw.flaw_class not in _NOT_THE_SEGMENTERS


def _mask_png(flaws: Sequence[ReviewedFlaw], shown: PixelBox, size: tuple[int, int]) -> bytes:
    """The largest come first, so that one which lies within another is drawn over it."""
    if not flaws:
        return b""
    mask = np.zeros(size[::-1], np.uint8)
    rows, columns = (np.indices(mask.shape) + 0.5) * shown.width / size[0]
    for number, each in enumerate(flaws, 1):
        # By pixels' middles. OpenCV would paint the outline too, and fatten a cut at each retraining.
        mask[shapely.contains_xy(shapely.Polygon(each.flaw.outline), columns + shown.x0, rows + shown.y0)] = (
            number
        )
    return png_of(mask)
