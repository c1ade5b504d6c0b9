"""Which of the sightings that showed stitches are a seam between pieces."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import chain

from msgspec.structs import replace

from protocol.geometry import UM_PER_M, UM_PER_MM, WebBox
from protocol.records import SEAM, UNCLASSIFIED, Sighting
from protocol.roll.joining import Defect, bounds, join

LEAST_WIDTH_SHARE = 0.8
# With room for one that lies askew.
LONGEST_SEAM_UM = 200 * UM_PER_MM
# A frame that shows only a seam's first rows sights them as a flaw, this near to it.
_BESIDE_UM = 10 * UM_PER_MM


def join_with_seams(sightings: Sequence[Sighting], cloth_width_um: int | None) -> list[Defect]:
    """Stitches that do not cross the whole cloth are a flaw. So is a hole or a streak that meets a seam."""
    # By the metre that they start in, so that a seam looks only at those near it.
    others: dict[int, list[Sighting]] = defaultdict(list)

    def set_apart(flaws: Iterable[Sighting]) -> None:
        for each in flaws:
            others[each.place.along_um // UM_PER_M].append(each)

    set_apart(each for each in sightings if each.flaw_class != SEAM)
    seams = []
    for stitched in join(each for each in sightings if each.flaw_class == SEAM):
        place = stitched.place
        if (
            cloth_width_um
            and place.width_um >= LEAST_WIDTH_SHARE * cloth_width_um
            and place.length_um <= LONGEST_SEAM_UM
        ):
            own, (from_um, to_um) = stitched.sightings, _reach_um(place)
            for metre in range(from_um // UM_PER_M, to_um // UM_PER_M + 1):
                own += tuple(each for each in others[metre] if _lies_along(each.place, place))
                others[metre] = [each for each in others[metre] if not _lies_along(each.place, place)]
            seams.append(Defect(SEAM, bounds(own), own))
        else:
            set_apart(replace(each, flaw_class=UNCLASSIFIED) for each in stitched.sightings)
    defects = join(chain.from_iterable(others.values()))
    return sorted(defects + seams, key=lambda defect: defect.place.along_um) if seams else defects


def _reach_um(seam: WebBox) -> tuple[int, int]:
    return seam.along_um - _BESIDE_UM, seam.along_um + seam.length_um + _BESIDE_UM


def _lies_along(place: WebBox, seam: WebBox) -> bool:
    from_um, to_um = _reach_um(seam)
    return place.width_um > 2 * place.length_um and from_um <= place.along_um <= to_um - place.length_um
