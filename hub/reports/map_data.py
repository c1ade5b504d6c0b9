"""What the map's script draws. Positions are in micrometres; the script shows them in the units given."""

from collections.abc import Callable, Sequence
from typing import Any

from protocol.records import Sighting
from protocol.roll.joining import Defect
from protocol.roll.points import Award, class_name, points_by_unit
from protocol.roll.review import Flaw, best_sighting
from protocol.roll.summary import RollSummary
from protocol.roll.units import Scale

# The address of the photo with this SHA-256, or None if there is none to be had.
PhotoUrl = Callable[[str], str | None]


def map_data(
    summary: RollSummary, photo_url: PhotoUrl, units: Scale | None = None, set_aside: Sequence[Flaw] = ()
) -> dict[str, Any]:
    """`set_aside` are the flaws that do not stand, and so are not among the summary's defects."""
    units = units or summary.scale
    defects, awards = summary.defects, summary.grade.awards
    scored = [*zip(defects, awards, strict=True), *((flaw, None) for flaw in set_aside)]
    scored.sort(key=lambda pair: pair[0].place.along_um)
    return {
        "long": {"name": units.long_unit, "um": units.long_um},
        "short": {"name": units.short_unit, "um": units.short_um},
        "length": summary.length_um,
        "edges": _edges(summary),
        "shades": summary.shades,
        "scoredPer": {"name": summary.scale.long_unit, "um": summary.scale.long_um},
        "points": sorted(points_by_unit(defects, awards, summary.length_um, summary.profile).items()),
        "uninspected": [
            {"from": s.from_um, "to": s.to_um, "reason": s.description} for s in summary.uninspected
        ],
        "flaws": [_flaw(index, *pair, photo_url) for index, pair in enumerate(scored)],
    }


def _edges(summary: RollSummary) -> list[tuple[int, int, int]]:
    """Rows of along, left and right, each of which holds until the next."""
    if summary.edges is None:
        return []
    edges = summary.edges.thinned(summary.length_um)
    changes_um = sorted({0, *(reading.along_um for reading in (*edges.left, *edges.right))})
    return [(along_um, *edges.at(along_um)) for along_um in changes_um]


def _flaw(index: int, defect: Defect, award: Award | None, photo_url: PhotoUrl) -> dict[str, Any]:
    place = defect.place
    drawn: dict[str, Any] = {
        "id": str(index),
        "name": class_name(defect.flaw_class),
        "from": place.along_um,
        "to": place.along_um + place.length_um,
        "left": place.across_um,
        "right": place.across_um + place.width_um,
        "stands": award is not None,
        "points": award.points if award else 0,
    }
    if award and award.note:
        drawn["note"] = award.note
    if isinstance(defect, Flaw):
        drawn |= {
            "id": defect.id,
            "status": defect.status,
            "origin": defect.origin,
            "was": defect.first_class,
        }
    if shown := best_sighting(defect):
        photo = photo_url(shown.photo_sha256) if shown.photo_sha256 else None
        drawn |= {
            "score": round(shown.score, 2),
            "frame": shown.frame,
            "photo": photo,
            "shows": _shows(shown),
        }
    return drawn


def _shows(sighting: Sighting) -> tuple[int, int, int, int] | None:
    """The cloth in the sighting's photo: from, to, left and right."""
    photo, box, place = sighting.photo_box, sighting.box, sighting.place
    if photo is None or box.width <= 0 or place.width_um <= 0:
        return None
    um_per_px = place.width_um / box.width
    return (
        place.along_um + round((photo.y0 - box.y0) * um_per_px),
        place.along_um + round((photo.y1 - box.y0) * um_per_px),
        place.across_um + round((photo.x0 - box.x0) * um_per_px),
        place.across_um + round((photo.x1 - box.x0) * um_per_px),
    )
