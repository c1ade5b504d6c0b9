"""What the map's script draws. Positions along are in the roll's long unit; across, in its short one."""

from collections.abc import Callable
from typing import Any

from hub.reports.text import points_text
from protocol.roll.joining import Defect
from protocol.roll.points import Award
from protocol.roll.summary import RollSummary
from protocol.roll.units import Scale

# The address of the photo with this SHA-256, or None if there is none to be had.
PhotoUrl = Callable[[str], str | None]

# More points than a screen has pixels would draw the same edge.
MOST_EDGE_POINTS = 1_000


def map_data(summary: RollSummary, photo_url: PhotoUrl) -> dict[str, Any]:
    scale = summary.scale
    return {
        "longUnit": scale.long_unit,
        "shortUnit": scale.short_unit,
        "length": summary.length_um / scale.long_um,
        "edges": _edges(summary),
        "uninspected": [
            {"from": s.from_um / scale.long_um, "to": s.to_um / scale.long_um, "reason": s.description}
            for s in summary.uninspected
        ],
        "defects": [
            _defect(defect, award, scale, photo_url)
            for defect, award in zip(summary.defects, summary.grade.awards, strict=True)
        ],
    }


def _edges(summary: RollSummary) -> list[list[float]]:
    """Rows of along, left and right."""
    if summary.edges is None:
        return []
    readings, scale = summary.edges.left, summary.scale
    thinned = readings[:: len(readings) // MOST_EDGE_POINTS + 1]
    return [
        [along_um / scale.long_um, *(edge_um / scale.short_um for edge_um in summary.edges.at(along_um))]
        for along_um in (0, *(reading.along_um for reading in thinned), summary.length_um)
    ]


def _defect(defect: Defect, award: Award, scale: Scale, photo_url: PhotoUrl) -> dict[str, Any]:
    place = defect.place
    strongest_first = sorted(defect.sightings, key=lambda sighting: -sighting.score)
    photos = (photo_url(s.photo_sha256) for s in strongest_first if s.photo_sha256)
    return {
        "name": defect.flaw_class.replace("_", " "),
        "from": place.along_um / scale.long_um,
        "to": (place.along_um + place.length_um) / scale.long_um,
        "left": place.across_um / scale.short_um,
        "right": (place.across_um + place.width_um) / scale.short_um,
        "photo": next(filter(None, photos), None),
        "points": points_text(award.points),
        "note": award.note,
        "where": f"{scale.along(place.along_um)} along, {scale.across(place.across_um)} across",
        "size": f"{scale.across(place.length_um)} long, {scale.across(place.width_um)} wide",
        "frame": strongest_first[0].frame,
    }
