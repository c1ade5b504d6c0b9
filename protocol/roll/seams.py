"""Which of the sightings that showed stitches are a seam between pieces."""

from collections.abc import Sequence

from msgspec.structs import replace

from protocol.geometry import UM_PER_MM, WebBox
from protocol.records import SEAM, UNCLASSIFIED, Sighting
from protocol.roll.joining import Defect, bounds, join

LEAST_WIDTH_SHARE = 0.8
# With room for one that lies askew.
LONGEST_SEAM_UM = 200 * UM_PER_MM
# A frame that shows only a seam's first rows sights them as a flaw, this near to it.
_BESIDE_UM = 10 * UM_PER_MM


def join_with_seams(sightings: Sequence[Sighting], cloth_width_um: int | None) -> list[Defect]:
    """Stitches that do not cross the whole cloth are a flaw. So is a hole or a streak that meets a seam."""
    others = [each for each in sightings if each.flaw_class != SEAM]
    seams = []
    for stitched in join(each for each in sightings if each.flaw_class == SEAM):
        place = stitched.place
        if (
            cloth_width_um
            and place.width_um >= LEAST_WIDTH_SHARE * cloth_width_um
            and place.length_um <= LONGEST_SEAM_UM
        ):
            own = (*stitched.sightings, *(each for each in others if _lies_along(each.place, place)))
            others = [each for each in others if not _lies_along(each.place, place)]
            seams.append(Defect(SEAM, bounds(own), own))
        else:
            others += [replace(each, flaw_class=UNCLASSIFIED) for each in stitched.sightings]
    defects = join(others)
    return sorted(defects + seams, key=lambda defect: defect.place.along_um) if seams else defects


def _lies_along(place: WebBox, seam: WebBox) -> bool:
    return (
        place.width_um > 2 * place.length_um
        and place.along_um >= seam.along_um - _BESIDE_UM
        and place.along_um + place.length_um <= seam.along_um + seam.length_um + _BESIDE_UM
    )
