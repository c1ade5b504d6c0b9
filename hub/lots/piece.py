"""What reviews make of a piece, and the verdict and grade that follow."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal

from msgspec.structs import replace

from hub.store.tables.pieces import CLASS_SEPARATOR, PieceReview, PieceRow
from protocol.piece.grading import HideGrade, grade_hide
from protocol.piece.judgement import Flaw, Hide, Label
from protocol.records import Piece
from protocol.roll.points import class_name
from protocol.roll.profile import Profile

log = logging.getLogger(__name__)

Status = Literal["unreviewed", "confirmed", "dismissed"]


@dataclass(frozen=True)
class ReviewedFlaw:
    # Its place in the hide's record, from 1.
    number: int
    flaw: Flaw
    status: Status
    machine_class: str


@dataclass(frozen=True)
class ReviewedPiece:
    piece: Piece
    flaws: tuple[ReviewedFlaw, ...]
    label: Label | None
    label_status: Status

    @property
    def hide(self) -> Hide | None:
        """With the flaws that stand."""
        standing = tuple(each.flaw for each in self.flaws if each.status != "dismissed")
        hide = self.piece.judgement.hide
        return hide and replace(hide, flaws=standing)

    @property
    def awaits_review(self) -> bool:
        is_labelled_bad = self.label is not None and not self.label.is_good
        return (is_labelled_bad and self.label_status == "unreviewed") or any(
            each.status == "unreviewed" for each in self.flaws
        )


def after_reviews(piece: Piece, reviews: Iterable[PieceReview]) -> ReviewedPiece:
    """Give the reviews oldest first, without those that were undone. Classes are spelt by `class_name`."""
    hide, label = piece.judgement.hide, piece.judgement.label
    found = [replace(flaw, flaw_class=class_name(flaw.flaw_class)) for flaw in (hide.flaws if hide else ())]
    flaws = [ReviewedFlaw(at, flaw, "unreviewed", flaw.flaw_class) for at, flaw in enumerate(found, 1)]
    label = label and replace(label, name=class_name(label.name))
    label_status: Status = "unreviewed"
    for review in reviews:
        status: Status = "dismissed" if review.action == "dismiss" else "confirmed"
        for number in review.flaws:
            was = flaws[number - 1]
            flaw = replace(was.flaw, flaw_class=review.new_class or was.flaw.flaw_class)
            flaws[number - 1] = ReviewedFlaw(number, flaw, status, was.machine_class)
        if label and not review.flaws:
            label_status = status
            if review.new_class:
                label = replace(label, name=review.new_class, is_good=review.action == "dismiss")
    return ReviewedPiece(piece, tuple(flaws), label, label_status)


def figures_of(row: PieceRow, reviews: list[PieceReview], profile: Profile) -> dict[str, Any]:
    """The row's derived columns. No review makes a piece good that was not judged."""
    reviewed = after_reviews(row.piece, reviews)
    hide, label = reviewed.hide, reviewed.label
    unjudged, grade = _why_unjudged(row), None
    if hide and not unjudged:
        try:
            grade = grade_hide(hide, profile)
        except Exception:
            # One impossible outline must not hold up its lot.
            log.exception("Cannot grade piece %d of the lot with id %d", row.number, row.roll_id)
            unjudged = "the hub cannot measure its outline"
    is_good = (grade is None or grade.is_good) and (label is None or label.is_good)
    # Until a person has looked, what the line rejected stays bad.
    is_good &= bool(reviews) or row.piece.verdict == "good"
    classes = {flaw.flaw_class for flaw in hide.flaws} if hide else set()
    classes |= {label.name} if label and not label.is_good else set()
    return {
        "verdict": "uninspected" if unjudged else "good" if is_good else "bad",
        "reason": unjudged or "; ".join(_faults(grade, label, profile)),
        "letter": grade and grade.letter,
        "classes": CLASS_SEPARATOR.join(["", *sorted(classes), ""]),
        "label": label.name if label and not unjudged else None,
        "awaits_review": reviewed.awaits_review and not unjudged,
        "is_reviewed": bool(reviews),
        "grade": grade,
    }


def _why_unjudged(row: PieceRow) -> str | None:
    judgement = row.piece.judgement
    if row.is_disputed:
        return "two different pieces came with this number"
    is_empty = judgement.hide is None and judgement.label is None
    if judgement.uninspected_reason is not None or is_empty or row.piece.verdict == "uninspected":
        return judgement.uninspected_reason or "the line did not judge it"
    return None


def _faults(grade: HideGrade | None, label: Label | None, profile: Profile) -> list[str]:
    faults = [label.name] if label and not label.is_good else []
    if grade and not grade.passed:
        faults.append(
            f"{grade.flawed.percent:.2f}% is flawed, and the limit is {profile.most_flawed_percent:g}%"
        )
    if grade and grade.letter == "reject":
        faults.append(f"only {grade.cuttable_percent:g}% is cuttable")
    return faults
