"""A roll as CSV and XLSX. `rollsight grade` reads both back."""

import io
from collections.abc import Iterable, Sequence
from typing import Any

from openpyxl import Workbook
from openpyxl.cell import WriteOnlyCell
from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE
from openpyxl.styles import Font
from openpyxl.utils import get_column_letter

from hub.documents.particulars import Particulars, time_text
from hub.reports.defect_list import Cell, as_csv, defect_table


def defects_csv(roll: Particulars) -> str:
    return as_csv(_table_with_total(roll))


def roll_xlsx(roll: Particulars) -> bytes:
    verdict = roll.summary.grade.verdict.upper()
    about = [
        ("Roll", roll.number),
        ("Grade", verdict),
        ("Status", roll.standing),
        *(("Note", caution) for caution in roll.cautions),
        *roll.details.items(),
        ("Inspected", time_text(roll.started_at)),
        *roll.figures.items(),
        ("Saved", time_text(roll.made_at)),
    ]
    workbook = Workbook(write_only=True)
    _add_sheet(workbook, "Roll", about, widths=(24, 70))
    _add_sheet(workbook, "Defects", _table_with_total(roll), widths=(24, *[15] * 6, 8, 70))
    saved = io.BytesIO()
    workbook.save(saved)
    return saved.getvalue()


def _table_with_total(roll: Particulars) -> list[Sequence[Cell]]:
    """The last row gives the grade, so that even a list with no defects says whether it is provisional."""
    header, *rows = defect_table(roll.summary, roll.scale)
    grade = roll.summary.grade
    note = " ".join([f"Roll {roll.number}: {grade.verdict}.", roll.standing, *roll.cautions])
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
