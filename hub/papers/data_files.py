"""A roll for spreadsheets and programs: CSV, XLSX and JSON. `rollsight grade` reads the first two back."""

import io
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Any, Literal

from openpyxl import Workbook
from openpyxl.cell import WriteOnlyCell
from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE
from openpyxl.styles import Font
from openpyxl.utils import get_column_letter
from pydantic import BaseModel, Field

from hub.papers.paper import Paper, time_text
from hub.reports.defect_list import Cell, as_csv, defect_table
from protocol.geometry import UM_PER_M, UM_PER_MM
from protocol.roll.grading import Verdict, grade_json


class GradeDocument(BaseModel):
    points: int
    per_100_yd2: float | None
    per_100_m2: float | None
    verdict: Verdict
    reasons: list[str]


class StretchDocument(BaseModel):
    from_m: float
    to_m: float
    reason: str


class DefectDocument(BaseModel):
    flaw_class: str = Field(serialization_alias="class")
    along_m: float
    across_mm: float
    length_mm: float
    width_mm: float
    points: int
    note: str


class RollHeading(BaseModel):
    """A roll and its grade. Lengths are always metric."""

    number: str
    details: dict[str, str]
    simulated: bool
    status: Literal["provisional", "signed"]
    signed_by: str | None
    signed_at: datetime | None
    length_m: float
    width_mm: float | None
    grade: GradeDocument
    uninspected: list[StretchDocument]


class RollDocument(RollHeading):
    defects: list[DefectDocument]


def roll_heading(paper: Paper) -> RollHeading:
    summary, signature, grade = paper.summary, paper.signature, paper.summary.grade
    return RollHeading(
        number=paper.number,
        details={name.lower(): value for name, value in paper.details.items()},
        simulated=summary.started.simulated,
        status="signed" if signature else "provisional",
        signed_by=signature.name if signature else None,
        signed_at=signature.at if signature else None,
        length_m=summary.length_um / UM_PER_M,
        width_mm=grade.width_um / UM_PER_MM if grade.width_um else None,
        grade=GradeDocument(**grade_json(grade), reasons=list(grade.reasons)),
        uninspected=[
            StretchDocument(from_m=s.from_um / UM_PER_M, to_m=s.to_um / UM_PER_M, reason=s.description)
            for s in summary.uninspected
        ],
    )


def roll_document(paper: Paper) -> RollDocument:
    defects = [
        DefectDocument(
            flaw_class=defect.flaw_class,
            along_m=defect.place.along_um / UM_PER_M,
            across_mm=defect.place.across_um / UM_PER_MM,
            length_mm=defect.place.length_um / UM_PER_MM,
            width_mm=defect.place.width_um / UM_PER_MM,
            points=award.points,
            note=award.note,
        )
        for defect, award in zip(paper.summary.defects, paper.summary.grade.awards, strict=True)
    ]
    return RollDocument(**dict(roll_heading(paper)), defects=defects)


def defects_csv(paper: Paper) -> str:
    return as_csv(_table_with_total(paper))


def roll_xlsx(paper: Paper) -> bytes:
    verdict = paper.summary.grade.verdict.upper()
    about = [
        ("Roll", paper.number),
        ("Grade", verdict),
        ("Status", paper.standing),
        *(("Note", caution) for caution in paper.cautions),
        *paper.details.items(),
        *paper.figures.items(),
        ("Saved", time_text(paper.made_at)),
    ]
    workbook = Workbook(write_only=True)
    _add_sheet(workbook, "Roll", about, widths=(24, 70))
    _add_sheet(workbook, "Defects", _table_with_total(paper), widths=(24, *[15] * 6, 8, 70))
    saved = io.BytesIO()
    workbook.save(saved)
    return saved.getvalue()


def _table_with_total(paper: Paper) -> list[Sequence[Cell]]:
    """The last row gives the grade, so that even a list with no defects says whether it is provisional."""
    header, *rows = defect_table(paper.summary, paper.scale)
    grade = paper.summary.grade
    note = " ".join([f"Roll {paper.number}: {grade.verdict}.", paper.standing, *paper.cautions])
    return [header, *rows, ["Total", *[None] * (len(header) - 3), grade.points, note]]


def _add_sheet(workbook: Workbook, title: str, rows: Iterable[Sequence[Cell]], widths: Sequence[int]) -> None:
    sheet = workbook.create_sheet(title)
    sheet.freeze_panes = "A2"
    for column, width in enumerate(widths, start=1):
        sheet.column_dimensions[get_column_letter(column)].width = width

    def cell(value: Cell, is_header: bool) -> Any:
        if not isinstance(value, str):
            return value
        text = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub("\ufffd", value))
        # Or text that starts with `=` would be saved as a formula.
        text.data_type = "s"
        if is_header:
            text.font = Font(name="Calibri", size=11, bold=True)
        return text

    for number, row in enumerate(rows):
        sheet.append([cell(value, number == 0) for value in row])
