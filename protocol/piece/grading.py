"""A hide's grade, and any piece's verdict."""

from collections import Counter
from typing import Literal

from msgspec.structs import asdict

from protocol.piece.areas import Areas, measure
from protocol.piece.judgement import Hide, Judgement
from protocol.piece.shapes import cuttable, shape_of
from protocol.roll.profile import Profile

Verdict = Literal["good", "bad", "uninspected"]
Letter = Literal["A", "B", "C", "D", "E", "F", "reject"]

# The SATRA system. A hide exactly on a limit takes the better grade.
LEAST_CUTTABLE_PERCENT: dict[Letter, int] = {"A": 95, "B": 90, "C": 85, "D": 80, "E": 75, "F": 70}


class HideGrade(Areas, frozen=True):
    """`passed` is by flawed area alone. A good hide has passed, and has a letter from A to F."""

    cuttable_percent: float
    letter: Letter

    @property
    def is_good(self) -> bool:
        return self.passed and self.letter != "reject"


def letter_for(cuttable_percent: float) -> Letter:
    earned = (letter for letter, least in LEAST_CUTTABLE_PERCENT.items() if cuttable_percent >= least)
    return next(earned, "reject")


def grade_hide(hide: Hide, profile: Profile) -> HideGrade:
    px_by_class: Counter[str] = Counter()
    for flaw in hide.flaws:
        px_by_class[flaw.flaw_class] += flaw.area_px
    areas = measure(dict(px_by_class.most_common()), hide.area_px, hide.mm_per_px, profile)
    whole_mm2 = shape_of(hide.outline, hide).area
    # Rounded first, so that the letter agrees with the figure beside it.
    percent = round(100 * cuttable(hide, profile).area / whole_mm2, 2) if whole_mm2 else 0.0
    return HideGrade(**asdict(areas), cuttable_percent=percent, letter=letter_for(percent))


def verdict_of(judgement: Judgement, profile: Profile) -> Verdict:
    """Only a good piece passes the gate."""
    hide, label = judgement.hide, judgement.label
    if judgement.uninspected_reason is not None or (hide is None and label is None):
        return "uninspected"
    is_bad = (label and not label.is_good) or (hide and not grade_hide(hide, profile).is_good)
    return "bad" if is_bad else "good"
