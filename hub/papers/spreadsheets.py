"""A roll as CSV and XLSX. `rollsight grade` reads both back."""

import io
from collections.abc import Iterable, Sequence
from typing import Any

from openpyxl import Workbook
from openpyxl.cell import WriteOnlyCell
from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE
from openpyxl.styles import Font
from openpyxl.utils import get_column_letter

from hub.papers.paper import Paper, time_text
from hub.reports.defect_list import Cell, as_csv, defect_table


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
        ("Inspected", time_text(paper.started_at)),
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
