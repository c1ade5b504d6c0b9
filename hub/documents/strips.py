"""The report's map: the roll as a few strips, one under another. Places are shares of a strip's size."""

import math
from collections.abc import Collection
from typing import Any

from hub.documents.particulars import Particulars
from hub.reports.axes import round_step
from protocol.roll.joining import Defect

MOST_STRIPS = 4
DEFECTS_PER_STRIP = 10
TICKS_PER_STRIP = 10


def map_strips(roll: Particulars, numbered: Collection[int]) -> list[dict[str, Any]]:
    """`numbered` holds the indexes of the defects whose numbers are shown."""
    summary, scale = roll.summary, roll.scale
    wanted = min(1 + len(summary.defects) // DEFECTS_PER_STRIP, MOST_STRIPS)
    tick = round_step(max(summary.length_um / scale.long_um, 1) / (wanted * TICKS_PER_STRIP))
    strip_um = round(tick * TICKS_PER_STRIP * scale.long_um)
    strips: list[dict[str, Any]] = []
    for first_um in range(0, max(summary.length_um, 1), strip_um):
        cloth = min((summary.length_um - first_um) / strip_um, 1)
        ticks = [
            (index / TICKS_PER_STRIP, f"{(len(strips) * TICKS_PER_STRIP + index) * tick:g} {scale.long_unit}")
            for index in range(math.floor(cloth * TICKS_PER_STRIP) + 1)
        ]
        strips.append({"cloth": cloth, "ticks": ticks, "uninspected": [], "marks": []})

    def shares(from_um: int, to_um: int) -> list[tuple[dict[str, Any], float, float]]:
        first, last = (min(um // strip_um, len(strips) - 1) for um in (from_um, max(from_um, to_um - 1)))
        return [
            (strips[index], max(from_um / strip_um - index, 0), min(to_um / strip_um - index, 1))
            for index in range(first, last + 1)
        ]

    for stretch in summary.uninspected:
        for strip, start, end in shares(stretch.from_um, stretch.to_um):
            strip["uninspected"].append((start, end))
    for index, (defect, award) in enumerate(zip(summary.defects, summary.grade.awards, strict=True)):
        left, right = _across(defect, summary.grade.width_um)
        mark = {"left": left, "right": right, "points": award.points}
        label = str(index + 1) if index in numbered else None
        for strip, start, end in shares(
            defect.place.along_um, defect.place.along_um + defect.place.length_um
        ):
            strip["marks"].append(mark | {"from": start, "to": end, "label": label})
    return strips


def _across(defect: Defect, width_um: int | None) -> tuple[float, float]:
    place = defect.place
    left_um, right_um = defect.edges_um or (0, width_um or 2 * place.across_um + place.width_um)
    near, far = (
        min(max((um - left_um) / max(right_um - left_um, 1), 0), 1)
        for um in (place.across_um, place.across_um + place.width_um)
    )
    return near, far
