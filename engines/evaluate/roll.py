"""Figures for the images laid end to end as one roll, and graded as `inspect` would grade it."""

from collections.abc import Iterable, Sequence

from msgspec import Struct

from engines.evaluate.judged import Judged
from engines.evaluate.statistics import Estimate, Share, rate, share
from protocol.geometry import PixelBox, Placement
from protocol.records import Sighting
from protocol.roll.joining import Defect, join
from protocol.roll.points import award_points
from protocol.roll.profile import Profile


class RollFigures(Struct, frozen=True):
    mm_per_px: float
    # Of inspected cloth.
    area_m2: float
    flaws_found: Share
    false_alarms: int
    false_alarms_per_100_m2: Estimate
    labelled_points: int
    reported_points: int
    # Reported less labelled.
    error_in_points: int


def roll_figures(judged: Sequence[Judged], mm_per_px: float) -> RollFigures | None:
    """From the images whose flaws are all located. None if no such image was inspected."""
    located = [one for one in judged if one.located]
    area_m2 = sum(one.shape[0] * one.cloth_px for one in located if one.inspected) * (mm_per_px / 1000) ** 2
    if not area_m2:
        return None
    labelled: list[Defect] = []
    reported: list[Defect] = []
    length_um = 0
    for one in located:
        placement = Placement(length_um, 0, mm_per_px)
        classes, boxes = one.image.located(*one.shape)
        labelled += _defects(
            zip(classes, (PixelBox(*box) for box in boxes.round().astype(int).tolist()), strict=True),
            placement,
        )
        reported += _defects(((found.flaw_class, found.box) for found in one.prediction.defects), placement)
        length_um += placement.um(one.shape[0])

    given = [found_as for one in located for _, found_as in one.names_given()]
    false_alarms = sum(one.false_alarms for one in located if one.inspected)
    labelled_points, reported_points = (
        sum(award.points for award in award_points(defects, length_um, Profile()))
        for defects in (labelled, reported)
    )
    return RollFigures(
        mm_per_px=mm_per_px,
        area_m2=area_m2,
        flaws_found=share(len(given) - given.count(None), len(given)),
        false_alarms=false_alarms,
        false_alarms_per_100_m2=rate(false_alarms, area_m2 / 100),
        labelled_points=labelled_points,
        reported_points=reported_points,
        error_in_points=reported_points - labelled_points,
    )


def _defects(flaws: Iterable[tuple[str, PixelBox]], placement: Placement) -> list[Defect]:
    """Joined within one image only, since a set's images seldom follow each other on the cloth."""
    return join(Sighting(name, 1.0, "", box, placement.on_web(box)) for name, box in flaws if box.height)
