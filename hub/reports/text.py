"""A grade in words, for a terminal."""

from collections.abc import Sequence

from protocol.roll.grading import Grade
from protocol.roll.joining import Defect
from protocol.roll.units import Scale


def describe_grade(grade: Grade, scale: Scale) -> list[str]:
    rate = grade.per_100(scale)
    per_area = "" if rate is None else f", {rate:.3f} per 100 {scale.long_unit}²"
    return [f"{grade.verdict.upper()}: {points_text(grade.points)}{per_area}", *map(sentence, grade.reasons)]


def describe_defects(defects: Sequence[Defect], grade: Grade, scale: Scale) -> list[str]:
    """A line for each defect, so that every point can be traced."""
    class_width = max((len(defect.flaw_class) for defect in defects), default=0)
    return [
        f"{scale.along(defect.place.along_um):>11}  {defect.flaw_class:<{class_width}}  "
        f"{scale.across(defect.extent_um):>9}  {points_text(award.points):<9}  {award.note}".rstrip()
        for defect, award in zip(defects, grade.awards, strict=True)
    ]


def class_text(flaw_class: str) -> str:
    return flaw_class.replace("_", " ")


def points_text(points: int) -> str:
    return "1 point" if points == 1 else f"{points} points"


def sentence(clause: str) -> str:
    return f"{clause[:1].upper()}{clause[1:].rstrip('.')}."
