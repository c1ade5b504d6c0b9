"""The report that goes to the buyer: grade, map, photos and every point."""

import io
from collections import Counter
from typing import Literal

from PIL import Image, ImageDraw

from hub.documents.particulars import Particulars, time_text, unit_word
from hub.documents.strips import map_strips
from hub.documents.typesetting import typeset
from hub.reports.folder import ReadPhoto
from hub.reports.text import class_text, points_text
from protocol.records import Sighting

PageSize = Literal["a4", "us-letter"]

MOST_PHOTOS = 36
PHOTO_SIDE_PX = 320
# About a hundred pages. The grade and the classes still count them all.
MOST_LISTED = 5_000


def report_pdf(roll: Particulars, read_photo: ReadPhoto, page_size: PageSize = "a4") -> bytes:
    summary, scale = roll.summary, roll.scale
    photos = _worst_photos(roll, read_photo)
    count = len(summary.defects)
    words = {
        "page_size": page_size,
        "number": roll.number,
        "verdict": summary.grade.verdict,
        "signed": roll.signature is not None,
        "standing": roll.standing,
        "cautions": roll.cautions,
        "made_at": time_text(roll.made_at),
        "details": {**roll.details, "Inspected": time_text(roll.started_at)},
        "figures": roll.figures,
        "defect_count": count,
        "strips": map_strips(roll, photos),
        "uninspected": [
            (scale.along(s.from_um), scale.along(s.to_um), s.description) for s in summary.uninspected
        ],
        "measures": [
            (
                check.name.capitalize(),
                check.text,
                scale.along(check.worst[0]) if check.worst else "",
                check.limit_text,
                check.verdict or "",
            )
            for check in summary.checks
            if check.worst or check.verdict
        ],
        "unmeasured": ", ".join(check.name for check in summary.checks if not check.worst),
        "classes": _classes(roll),
        "photos": [_captioned(roll, index) for index in photos],
        "photos_note": "" if len(photos) == count else f"{len(photos)} of {count} defects, by most points",
        "defects": [_row(roll, index) for index in range(min(count, MOST_LISTED))],
        "defects_note": f"The first {MOST_LISTED:,}. The XLSX file has them all."
        if count > MOST_LISTED
        else "",
        "rules": _rules(roll),
    }
    return typeset("report.typ", words, {f"{index}.jpg": jpeg for index, jpeg in photos.items()})


def _row(roll: Particulars, index: int) -> list[str]:
    defect, award, scale = roll.summary.defects[index], roll.summary.grade.awards[index], roll.scale
    place = defect.place
    return [
        str(index + 1),
        scale.along(place.along_um),
        scale.across(place.across_um),
        class_text(defect.flaw_class),
        scale.across(place.length_um),
        scale.across(place.width_um),
        str(award.points),
        award.note,
    ]


def _captioned(roll: Particulars, index: int) -> dict[str, str]:
    number, along, _, name, *_ = _row(roll, index)
    caption = f"{along} · {points_text(roll.summary.grade.awards[index].points)}"
    return {"file": f"{index}.jpg", "number": number, "name": name, "caption": caption}


def _classes(roll: Particulars) -> list[tuple[str, str, str]]:
    counts = Counter(defect.flaw_class for defect in roll.summary.defects)
    points: Counter[str] = Counter()
    for defect, award in zip(roll.summary.defects, roll.summary.grade.awards, strict=True):
        points[defect.flaw_class] += award.points
    return [(class_text(name), str(counts[name]), str(total)) for name, total in points.most_common()]


def _rules(roll: Particulars) -> str:
    scale = roll.summary.scale
    one, two, three = map(scale.across, scale.point_limits_um)
    holes = f"2 up to {scale.across(scale.small_hole_um)}, else 4"
    return (
        f"Graded by the four-point system (ASTM D5430). A defect scores 1 point up to {one}, 2 up to {two}, "
        f"3 up to {three}, else 4. Holes score {4 if roll.summary.profile.every_hole_scores_4 else holes}. "
        f"No {unit_word(scale)} scores more than 4. A running defect scores 4 in each that it crosses."
    )


def _worst_photos(roll: Particulars, read_photo: ReadPhoto) -> dict[int, bytes]:
    """By the defect's index, in order along the roll."""
    defects, awards = roll.summary.defects, roll.summary.grade.awards
    photos = {}
    for index in sorted(range(len(defects)), key=lambda i: (-awards[i].points, -defects[i].score)):
        strongest_first = sorted(defects[index].sightings, key=lambda sighting: -sighting.score)
        if photo := next(filter(None, (_framed(each, read_photo) for each in strongest_first)), None):
            photos[index] = photo
        if len(photos) == MOST_PHOTOS:
            break
    return dict(sorted(photos.items()))


def _framed(sighting: Sighting, read_photo: ReadPhoto) -> bytes | None:
    """Its photo with a frame around the flaw. None if that is missing or damaged."""
    jpeg = read_photo(sighting.photo_sha256) if sighting.photo_sha256 else None
    if jpeg is None:
        return None
    try:
        photo = Image.open(io.BytesIO(jpeg), formats=["JPEG"]).convert("RGB")
    except (OSError, Image.DecompressionBombError):
        return None
    photo.thumbnail((PHOTO_SIDE_PX, PHOTO_SIDE_PX))
    if (
        (shown := sighting.photo_box)
        and shown.width > 0
        and min(sighting.box.width, sighting.box.height) >= 0
    ):
        x0, y0, x1, y1 = (px * photo.width / shown.width for px in sighting.box.moved(-shown.x0, -shown.y0))
        # Two tones, so that it shows on any cloth.
        for gap_px, colour in ((8, "black"), (7, "yellow")):
            frame = (x0 - gap_px, y0 - gap_px, x1 + gap_px, y1 + gap_px)
            ImageDraw.Draw(photo).rectangle(frame, outline=colour, width=gap_px - 5)
    saved = io.BytesIO()
    photo.save(saved, "JPEG", quality=88)
    return saved.getvalue()
