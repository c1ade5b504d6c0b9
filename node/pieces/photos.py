"""A piece's photos: all of it, each flaw at full resolution, and where the classifier looked."""

from msgspec.structs import replace

from engines.arrays import Floats, Image
from engines.bundle import sha256
from engines.vision.heat_map import heat_overlay
from node.photos import as_jpeg, photo_box
from protocol.limits import MOST_PHOTO_BYTES, MOST_PHOTO_SIDE_PX
from protocol.piece.judgement import Flaw
from protocol.records import Piece

# The largest flaws of a hide. The photo of all of it shows the rest.
MOST_FLAW_PHOTOS = 48


def photographed(piece: Piece, image: Image, heat: Floats | None) -> tuple[Piece, dict[str, bytes]]:
    """The piece with its photos' names, and the JPEGs by those names."""
    photos = {}

    def kept(jpeg: bytes) -> str:
        photos[name := sha256(jpeg)] = jpeg
        return name

    def with_photo(flaw: Flaw) -> Flaw:
        box = photo_box(image.shape, flaw.box)
        return replace(
            flaw, photo_sha256=kept(as_jpeg(image[box.y0 : box.y1, box.x0 : box.x1])), photo_box=box
        )

    judgement = piece.judgement
    if hide := judgement.hide:
        flaws = (*map(with_photo, hide.flaws[:MOST_FLAW_PHOTOS]), *hide.flaws[MOST_FLAW_PHOTOS:])
        judgement = replace(judgement, hide=replace(hide, flaws=flaws))
    heat_name = None if heat is None else kept(as_jpeg(heat_overlay(image, heat)))
    return replace(
        piece, judgement=judgement, photo_sha256=kept(_whole(image)), heat_sha256=heat_name
    ), photos


def _whole(image: Image) -> bytes:
    side_px = MOST_PHOTO_SIDE_PX
    while len(jpeg := as_jpeg(image, side_px)) > MOST_PHOTO_BYTES:
        side_px = side_px * 2 // 3
    return jpeg
