"""From a roll's reviews to labelled pictures."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import simplejpeg

from hub.jobs.words import Picture
from hub.review.view import RollView
from hub.store.photos import Photos
from protocol.geometry import UM_PER_MM, PixelBox
from protocol.records import Sighting
from protocol.roll.review import Flaw

# A flaw that runs for yards has hundreds, all alike.
MOST_PHOTOS_OF_A_FLAW = 3


def pictures_of(view: RollView, photos: Photos) -> Iterator[Picture]:
    """The photos of its reviewed flaws, each with the boxes of all the reviewed flaws that it shows."""
    in_frame: dict[str, list[tuple[Flaw, Sighting]]] = defaultdict(list)
    for flaw in view.flaws:
        for sighting in flaw.sightings:
            in_frame[sighting.frame].append((flaw, sighting))
    for flaw in (flaw for flaw in view.flaws if flaw.status != "unreviewed"):
        for sighting in sorted(flaw.sightings, key=lambda each: -each.score)[:MOST_PHOTOS_OF_A_FLAW]:
            if not (sighting.photo_sha256 and (shown := sighting.photo_box)):
                continue
            beside = [pair for pair in in_frame[sighting.frame] if _is_in_photo(pair[1], sighting, shown)]
            # Training takes all of a harmless mark's photo to be good cloth.
            if flaw.status == "dismissed" and any(_may_be_a_flaw(other) for other, _ in beside):
                continue
            if not (jpeg := photos.read(sighting.photo_sha256)):
                continue
            rows, columns, *_ = simplejpeg.decode_jpeg_header(jpeg)
            scale = columns / shown.width
            boxes = [
                (other, box)
                for other, whole in _one_box_each(beside)
                if other.status != "unreviewed" and (box := on_photo(whole, shown, scale))
            ]
            if boxes:
                yield Picture(
                    sighting.photo_sha256,
                    view.details.number,
                    columns,
                    rows,
                    round(_um_per_px(sighting) / UM_PER_MM / scale, 4),
                    tuple((other.flaw_class, box) for other, box in boxes if other.status != "dismissed"),
                    tuple(box for other, box in boxes if other.status == "dismissed"),
                )


def _may_be_a_flaw(flaw: Flaw) -> bool:
    return flaw.stands or flaw.status in ("mended", "cut_out")


def _um_per_px(sighting: Sighting) -> float:
    return max(1, sighting.place.width_um) / max(1, sighting.box.width)


def _is_in_photo(other: Sighting, sighting: Sighting, shown: PixelBox) -> bool:
    # Two cameras may give their frames the same names.
    apart_px = (other.place.across_um - sighting.place.across_um) / _um_per_px(sighting)
    return other.box.is_near(shown) and abs(apart_px - (other.box.x0 - sighting.box.x0)) < shown.width


def _one_box_each(seen: Sequence[tuple[Flaw, Sighting]]) -> Iterator[tuple[Flaw, PixelBox]]:
    """A review speaks of a whole flaw. One part of it may be only a harmless mark that lies against it."""
    for flaw in {flaw.id: flaw for flaw, _ in seen}.values():
        x0s, y0s, x1s, y1s = zip(*(_box_of(flaw, each) for other, each in seen if other is flaw), strict=True)
        yield flaw, PixelBox(min(x0s), min(y0s), max(x1s), max(y1s))


def _box_of(flaw: Flaw, sighting: Sighting) -> PixelBox:
    """In the frame. A flaw that was seen once may have been given a better box in review."""
    if len(flaw.sightings) > 1 or flaw.place == sighting.place:
        return sighting.box
    um_per_px, place = _um_per_px(sighting), flaw.place
    x0 = sighting.box.x0 + round((place.across_um - sighting.place.across_um) / um_per_px)
    y0 = sighting.box.y0 + round((place.along_um - sighting.place.along_um) / um_per_px)
    return PixelBox(x0, y0, x0 + round(place.width_um / um_per_px), y0 + round(place.length_um / um_per_px))


def on_photo(box: PixelBox, shown: PixelBox, scale: float) -> PixelBox | None:
    inside = PixelBox(*map(max, box[:2], shown[:2]), *map(min, box[2:], shown[2:]))
    scaled = PixelBox(*(round(edge * scale) for edge in inside.moved(-shown.x0, -shown.y0)))
    return scaled if min(scaled.width, scaled.height) > 0 else None
