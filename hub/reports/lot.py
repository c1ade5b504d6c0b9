"""A lot's result where there is no hub: in words, as JSON and as a table."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import msgspec

from hub.reports.defect_list import Cell
from protocol.piece.areas import Area, counts
from protocol.piece.grading import HideGrade, grade_hide
from protocol.piece.lot import LotSummary, summarise_lot
from protocol.recipe import Recipe
from protocol.records import Piece
from protocol.shares import Share

COLUMNS = ("piece", "frame", "verdict", "reason")
HIDE_COLUMNS = ("grade", "cuttable_percent", "flawed_percent", "leather_mm2")


@dataclass(frozen=True)
class Listed:
    piece: Piece
    # Only for a hide that was inspected. Any other would be graded on what happened to be seen.
    grade: HideGrade | None
    # The names of its map, SVG and DXF, by those words.
    files: Mapping[str, str]

    @property
    def finding(self) -> str:
        grade, label = self.grade, self.piece.judgement.label
        if self.piece.verdict == "uninspected":
            return self.piece.judgement.uninspected_reason or ""
        parts = [f"{label.name}, score {label.score:.2f}"] if label else []
        if grade:
            classes = ", ".join(f"{name} {area.mm2:,.0f} mm²" for name, area in grade.by_class.items())
            parts.append(
                f"grade {grade.letter}, {grade.cuttable_percent:.1f}% cuttable, "
                f"{grade.flawed.percent:.2f}% flawed{classes and f' ({classes})'}"
            )
        return "; ".join(parts)


class LotReport:
    def __init__(self, recipe: Recipe) -> None:
        self.recipe = recipe
        self.pieces: list[Listed] = []

    def add(self, piece: Piece, files: Mapping[str, str]) -> None:
        hide = piece.judgement.hide if piece.verdict != "uninspected" else None
        self.pieces.append(Listed(piece, grade_hide(hide, self.recipe.profile) if hide else None, files))

    @property
    def summary(self) -> LotSummary:
        verdicts = Counter(each.piece.verdict for each in self.pieces)
        return summarise_lot(verdicts["good"], verdicts["bad"], verdicts["uninspected"])

    @property
    def totals(self) -> list[str]:
        lot = self.summary
        grades = Counter(each.grade.letter for each in self.pieces if each.grade)
        return [
            f"Good: {lot.good}, bad: {lot.bad}, uninspected: {lot.uninspected}",
            *(
                [f"Grades: {', '.join(f'{n} {letter}' for letter, n in sorted(grades.items()))}"]
                if grades
                else []
            ),
            f"Reject rate: {_in_words(lot.reject_rate)}",
        ]

    def in_words(self, number: str) -> list[str]:
        """Every hide is listed, and of other pieces those that are not good."""
        listed = [each for each in self.pieces if each.grade or each.piece.verdict != "good"]
        return [
            f"{number}: {len(self.pieces)} {'piece' if len(self.pieces) == 1 else 'pieces'}",
            *(
                f"{each.piece.number:>6}  {each.piece.verdict:<11}  {each.piece.frame}  {each.finding}"
                for each in listed
            ),
            *self.totals,
        ]

    def as_json(self, number: str) -> dict[str, Any]:
        about = {"number": number, "article": self.recipe.article, "material": self.recipe.material}
        return {**about, **msgspec.to_builtins(self.summary), "pieces": [*map(self._json_of, self.pieces)]}

    def as_table(self) -> list[Sequence[Cell]]:
        classes = sorted({name for each in self.pieces if each.grade for name in each.grade.by_class})
        is_leather = self.recipe.material == "leather"
        own = (*HIDE_COLUMNS, *(f"{name} mm2" for name in classes)) if is_leather else ("label", "score")
        table: list[Sequence[Cell]] = [(*COLUMNS, *own)]
        for each in self.pieces:
            piece, grade, label = each.piece, each.grade, each.piece.judgement.label
            cells: list[Cell] = [
                piece.number,
                piece.frame,
                piece.verdict,
                piece.judgement.uninspected_reason or "",
            ]
            if grade:
                areas = [grade.leather.mm2, *(grade.by_class.get(name, _NONE).mm2 for name in classes)]
                cells += [grade.letter, _cell(grade.cuttable_percent, 2), _cell(grade.flawed.percent, 3)]
                cells += [_cell(mm2 or 0, 1) for mm2 in areas]
            elif label and not is_leather and piece.verdict != "uninspected":
                cells += [label.name, _cell(label.score, 4)]
            table.append(cells + [""] * (len(table[0]) - len(cells)))
        return table

    def _json_of(self, listed: Listed) -> dict[str, Any]:
        piece, grade = listed.piece, listed.grade
        hide, label = piece.judgement.hide, piece.judgement.label
        fields: dict[str, Any] = {"number": piece.number, "frame": piece.frame, "verdict": piece.verdict}
        if piece.verdict == "uninspected":
            fields["reason"] = piece.judgement.uninspected_reason
        elif label:
            fields |= {"label": label.name, "score": round(label.score, 4)}
        if grade:
            fields |= {
                "grade": grade.letter,
                "cuttable_percent": grade.cuttable_percent,
                "leather": _area_json(grade.leather),
                "flawed": _area_json(grade.flawed),
                "by_class": {name: _area_json(area) for name, area in grade.by_class.items()},
            }
        if hide:
            fields["defects"] = [
                {
                    "class": flaw.flaw_class,
                    "score": round(flaw.score, 4),
                    "box": flaw.box,
                    "area_px": flaw.area_px,
                    "counts": counts(flaw.flaw_class, self.recipe.profile),
                }
                for flaw in hide.flaws
            ]
        return fields | ({"files": listed.files} if listed.files else {})


_NONE = Area(0, 0, 0)


def _cell(number: float, digits: int) -> Decimal:
    return Decimal(f"{number:.{digits}f}")


def _area_json(area: Area) -> dict[str, float]:
    return {"px": area.px, "percent": round(area.percent, 4), "mm2": round(area.mm2 or 0, 2)}


def _in_words(rate: Share) -> str:
    return f"{rate.value or 0:.1%} (95% interval {rate.low:.1%} to {rate.high:.1%})"
